"""This package holds every change that Kibitz makes to fairseq, each with its reason.

commands.py        default and checked flags, the results' files, and a command's process
train_command.py   resuming a run whole, and the metrics of a whole validation split
hydra_train.py     the same defaults under fairseq-hydra-train
stored_models.py   saving and loading checkpoints
uncompiled.py      batching and BLEU, without fairseq's compiled parts
"""

from kibitz.training.patches import commands, hydra_train, stored_models, train_command, uncompiled
from kibitz.training.patches.commands import report_errors_plainly

__all__ = ["apply", "report_errors_plainly"]


def apply() -> None:
    for module in (commands, train_command, hydra_train, stored_models, uncompiled):
        module.apply()
