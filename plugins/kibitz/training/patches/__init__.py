"""This package holds every change that Kibitz makes to fairseq, each with its reason.

commands.py        default flags, and the process that a command runs in
hydra_train.py     the same defaults under fairseq-hydra-train
uncompiled.py      batching and BLEU, without fairseq's compiled parts
stored_models.py   saving, resuming and loading checkpoints
validating.py      metrics of a whole validation split
"""

from kibitz.training.patches import commands, hydra_train, stored_models, uncompiled
from kibitz.training.patches.commands import report_errors_plainly
from kibitz.training.patches.validating import extend_validation

__all__ = ["apply", "extend_validation", "report_errors_plainly"]


def apply() -> None:
    for module in (commands, hydra_train, stored_models, uncompiled):
        module.apply()
