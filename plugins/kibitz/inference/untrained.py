"""This module opens `hf:NAME`: a pretrained language model that is prompted, with no training."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from kibitz.core.precision import placed
from kibitz.core.recipes import RECIPES
from kibitz.core.stock import pin_backbone
from kibitz.core.task import TASKS
from kibitz.corpus import moments, threads
from kibitz.corpus.profile import Profile
from kibitz.errors import KibitzError
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier
from kibitz.inference.suggestion import Suggestion
from kibitz.process import host_left_alone
from kibitz.sentiment import class_names, load_labeller
from kibitz.text import Vocabulary

PREFIX = "hf:"
_ARCHITECTURE = "pretrained_lm"
# No flag sets this, and an English tokenizer spends up to three tokens on a Chinese character.
_LIMITS = {"max_comment_tokens": 64}


class UntrainedCommenter(Commenter):
    """This Commenter also replies to posts, since a backbone was trained for neither task."""

    name: str

    @cached_property
    def replier(self) -> Any:
        return load_untrained(self.name, threads.TASK, str(self.device), self.precision)

    def reply(self, post: str, n: int = 5, **options: Any) -> list[Suggestion]:
        return self.replier.reply(post, n, **options)

    def reply_all(self, posts: Sequence[str], n: int = 5, **options: Any) -> list[list[Suggestion]]:
        return self.replier.reply_all(posts, n, **options)


def backbone_name(model: Path) -> str | None:
    """Return the NAME of `hf:NAME`, or None for the path of a trained model."""
    return model.as_posix().removeprefix(PREFIX) if str(model).startswith(PREFIX) else None


@host_left_alone()
def load_untrained(name: str, task_name: str, device: str, precision: str) -> Commenter | Replier:
    """Open a backbone for one task. A labeller helps its prompt to give the asked sentiment."""
    if not name:
        raise KibitzError(
            f"name a model after {PREFIX}, as in {PREFIX}OWNER/NAME or {PREFIX}./folder"
        )
    settings = {"_name": _ARCHITECTURE, "backbone": name, "backbone_revision": None, "lora_rank": 0}
    config = OmegaConf.create(settings)
    vocabulary = Vocabulary.of_backbone(pin_backbone(config))
    profile = Profile(task_name, vocabulary, class_names(3), has_speech=task_name == moments.TASK)
    task = TASKS[task_name](RECIPES[_ARCHITECTURE] | _LIMITS, profile)
    model = placed(task.build_model(config).eval(), device, precision)
    writer = (Replier if task_name == threads.TASK else UntrainedCommenter)(task, model, precision)
    writer.labeller = load_labeller(None)
    if isinstance(writer, UntrainedCommenter):
        writer.name = name
    return writer
