"""This module opens a pretrained causal language model, without running code that comes with it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from kibitz.errors import InputError, import_extra
from kibitz.media.tower import is_vision_language, load_processor

EXTRA = "pretrained"
MOVED_TO = "KIBITZ_BACKBONE"  # this environment variable says where a backbone's folder is now
_IDENTIFYING = ("config.json", "tokenizer.json", "*.safetensors", "pytorch_model*.bin")
_BLOCK = 2**20


@dataclass(frozen=True)
class Backbone:
    """A Backbone names one exact model: a hub name and a commit, or a folder and its hash."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str, revision: str | None) -> "Backbone":
        """Find the backbone at `revision`, or else as it is now."""
        is_folder = Path(name).is_absolute() or name.startswith(".") or Path(name).is_dir()
        if is_folder:
            is_gone = revision and not Path(name).exists()
            folder = Path(os.environ.get(MOVED_TO, name) if is_gone else name).resolve()
            if not (folder / "config.json").is_file():
                moved = f"; if it has moved, set {MOVED_TO} to its new place" if revision else ""
                raise InputError(folder, f"is no folder of a pretrained model{moved}")
            if revision not in (None, found := _hash_of(folder)):
                raise InputError(folder, "has changed since this model was trained on it")
            return cls(str(folder), found)
        with _explained(name):
            hub = import_extra("huggingface_hub", EXTRA)
            config = Path(hub.hf_hub_download(name, "config.json", revision=revision))
        return cls(name, config.parent.name)  # the cache names a snapshot's folder by its commit

    @lru_cache(1)  # noqa: B019 (the task asks for it, and then the model)
    def tokenizer(self) -> Any:
        tokenizer = self._load("AutoTokenizer")
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise InputError(self.name, "has no tokenizer.json; save its tokenizer in its folder")
        if tokenizer.decode(tokenizer.encode("a\n", add_special_tokens=False)[-1:]) != "\n":
            raise InputError(
                self.name, "has no token for a line break, which ends a comment; choose another"
            )
        return tokenizer

    def sees(self) -> bool:
        return is_vision_language(self._load("AutoConfig"))

    def processor(self) -> Any:
        """Return what prepares a chat with pictures, or None if the backbone reads only text."""
        return load_processor(self.name, self._hub_revision) if self.sees() else None

    def model(self) -> Any:
        """Return the model, with plain linear layers that precision and LoRA can find.

        Its weights keep the files' precision, so they are only mapped, and not yet read.
        """
        model, report = self._load(
            "AutoModelForImageTextToText" if (sees := self.sees()) else "AutoModelForCausalLM",
            dtype="auto",
            attn_implementation="eager",  # under a tree's mask, the fused kernel is slower on a CPU
            weights_only=True,
            output_loading_info=True,
        )
        if missing := report["missing_keys"]:
            raise InputError(self.name, f"is no causal language model: it lacks {min(missing)}")
        if sees:
            with _explained(self.name):
                model = _language_model(model)
        for name, layer in list(model.named_modules()):
            if type(layer).__name__ == "Conv1D":  # GPT-2's linear layer, which is transposed
                linear = nn.Linear(layer.nx, layer.nf, device="meta")
                linear.weight, linear.bias = nn.Parameter(layer.weight.T.contiguous()), layer.bias
                model.set_submodule(name, linear)
        return model

    @property
    def _hub_revision(self) -> str | None:
        return None if Path(self.name).is_absolute() else self.revision

    def _load(self, auto_class: str, **options: Any) -> Any:
        loader = getattr(import_extra("transformers", EXTRA), auto_class)
        with _explained(self.name):
            return loader.from_pretrained(
                self.name, revision=self._hub_revision, trust_remote_code=False, **options
            )


def _language_model(whole: Any) -> Any:
    """Return a vision-language model's decoder and output layer, as a plain causal model."""
    decoder = whole.get_decoder()
    with torch.device("meta"):
        model = import_extra("transformers", EXTRA).AutoModelForCausalLM.from_config(decoder.config)
    setattr(model, model.base_model_prefix, decoder)
    model.set_output_embeddings(whole.get_output_embeddings())
    return model.eval()


def with_lora(model: Any, rank: int) -> Any:
    """Freeze the model, and add a low-rank update (Hu et al., 2022) to its linear layers."""
    peft = import_extra("peft", EXTRA)
    settings = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear")
    return peft.get_peft_model(model, settings)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Say in one line why a backbone cannot be had. Each library raises its own types."""
    errors = import_extra("huggingface_hub.errors", EXTRA)
    problems = {
        errors.GatedRepoError: "is gated; accept its terms on its page, then run `hf auth login`",
        errors.RevisionNotFoundError: "no longer has the revision that was asked for or trained on",
        errors.RepositoryNotFoundError: "is not a folder, nor a model on the Hugging Face hub",
        errors.LocalEntryNotFoundError: "is not a folder, is not in the cache, and cannot be "
        "downloaded; check its name and the connection",
    }
    try:
        yield
    except Exception as error:
        causes = (error, error.__cause__)
        known = [
            text for kind, text in problems.items() if any(isinstance(c, kind) for c in causes)
        ]
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        unusable = f"is not a usable causal language model ({reason})"
        raise InputError(name, known[0] if known else unusable) from error


def _hash_of(folder: Path) -> str:
    files = (path for pattern in _IDENTIFYING for path in sorted(folder.glob(pattern)))
    return _hash_of_files(*((path, path.stat().st_ctime_ns) for path in files))


@lru_cache(1)  # files are read again only if one has changed since
def _hash_of_files(*files: tuple[Path, int]) -> str:
    digest = hashlib.sha256()
    for path, _ in files:
        with path.open("rb") as file:
            while block := file.read(_BLOCK):
                digest.update(block)
    return digest.hexdigest()
