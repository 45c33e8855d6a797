"""Importing this module registers our models, tasks, criterions and optimizers with fairseq."""

import kibitz.models  # noqa: F401
from kibitz.training import criterions, optimization, patches, post_commenting, video_commenting  # noqa: F401

patches.apply()
