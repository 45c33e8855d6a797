"""Importing this module registers our models, tasks, criterions and optimizers with fairseq."""

import pkgutil
from importlib import import_module

from kibitz import models
from kibitz.training import elbo, optimization, patches, post_commenting, video_commenting  # noqa: F401

for module in pkgutil.walk_packages(models.__path__, f"{models.__name__}."):
    import_module(module.name)
patches.apply()
