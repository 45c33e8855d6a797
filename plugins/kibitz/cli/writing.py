"""The flags of the commands that generate."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kibitz.decoding.blocklist import read_block_words

Sentiment = Annotated[
    str,
    Option(
        help="A class such as positive; predicted, the likeliest; mixed, drawn from the model's "
        "prediction; or all, each class."
    ),
]
Seed = Annotated[int | None, Option(help="Makes the result repeatable.")]
BlockWords = Annotated[Path | None, Option(help="Words to keep out, one on a line.")]
LatentTemperature = Annotated[float, Option(help="Below 1 is safer, above 1 more varied.")]
Beam = Annotated[int, Option(help="Beam width under each latent.")]
TopP = Annotated[float | None, Option(help="Sample each word from this nucleus.")]
NoRepeatNgram = Annotated[int, Option(help="No run of so many tokens comes twice; 0 allows any.")]


def blocked(file: Path | None) -> list[str]:
    return read_block_words(file) if file else []
