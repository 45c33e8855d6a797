"""This package defines what a model is: what it is given, what it returns, and how it is named."""

from kibitz.core.batch import Batch, Dimensions
from kibitz.core.latents import Gaussian, Latent
from kibitz.core.model import CommentModel, LossTerm, ModelOutput
from kibitz.core.noise import Draw
from kibitz.core.recipes import register_architecture
from kibitz.core.rows import Rows
from kibitz.core.word_loss import WordScores

__all__ = [
    "Batch",
    "CommentModel",
    "Dimensions",
    "Draw",
    "Gaussian",
    "Latent",
    "LossTerm",
    "ModelOutput",
    "Rows",
    "WordScores",
    "register_architecture",
]
