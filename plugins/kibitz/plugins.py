"""Importing this module registers Kibitz with fairseq."""

import pkgutil
from importlib import import_module

from kibitz import criterions, fairseq_patches, models, optimizers, schedulers, tasks  # noqa: F401

for package in (models, criterions, tasks):
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")

fairseq_patches.apply()
