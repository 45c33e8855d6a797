"""This module describes a prepared folder, in the record that its checkpoints also carry."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kibitz.corpus.speech import holds_speech
from kibitz.errors import InputError, KibitzError
from kibitz.text import Vocabulary
from kibitz.text.pretrained import BackboneTokenizer
from kibitz.text.tokenizers import CORPUS_TOKENIZERS

if TYPE_CHECKING:
    from kibitz.media import FrameEncoder

FORMAT_VERSION = 2  # of the prepared folder; one with no encoder's fingerprint is still version 1
CHECKPOINT_VERSION = 3  # of a checkpoint, which stores it in its profile
_TOKENIZERS = CORPUS_TOKENIZERS | {BackboneTokenizer.name: BackboneTokenizer}
_FINGERPRINT_TOLERANCE = 0.01  # of its length; another processor or a GPU rounds differently


@dataclass(frozen=True)
class Profile:
    """A Profile says how data was prepared, so that a model can work without the data's folder."""

    task: str
    vocabulary: Vocabulary
    sentiments: tuple[str, ...]  # the class names, from the most negative
    frame_encoder: str | None = None  # None also for ready-made features: a user's or a benchmark's
    frame_dim: int = 0
    timed: bool = False  # whether it has whole timelines, to learn the rate of comments from
    has_speech: bool = False
    encoder_fingerprint: tuple[float, ...] = ()  # empty for `pixels`, and in format version 1

    def load_encoder(self, instead: str | None = None) -> "FrameEncoder":
        """Load the encoder that made this data's features. `instead` says where it has moved."""
        from kibitz.media import load_encoder

        if not (name := instead or self.frame_encoder):
            raise KibitzError(
                "this model was trained on ready-made features, and Kibitz does not have the "
                "encoder that made them, so it cannot look at a video or an image; leave that "
                f"out, or give such features, {self.frame_dim} to a row"
            )
        # Before there were fingerprints, every picture was squeezed to a square.
        encoder = load_encoder(name, squeeze_resnet=not self.encoder_fingerprint)
        loaded = replace(
            self,
            frame_encoder=self.frame_encoder and encoder.name,
            frame_dim=encoder.width,
            encoder_fingerprint=self.encoder_fingerprint and encoder.fingerprint,
        )
        if loaded.has_other_encoder(self):
            raise KibitzError(
                f"{name} is not the frame encoder that the model was trained with: its weights or "
                f"its preprocessing differ. The model takes {self.describe_features()}"
            )
        return encoder

    def with_encoder(self, encoder: "FrameEncoder | None") -> "Profile":
        """Return the profile of the same data with this encoder's features, or with none."""
        return replace(
            self,
            frame_encoder=encoder.name if encoder else None,
            frame_dim=encoder.width if encoder else 0,
            encoder_fingerprint=encoder.fingerprint if encoder else (),
        )

    def describe_features(self) -> str:
        return f"{self.frame_dim} features, " + (
            f"made by {self.frame_encoder}" if self.frame_encoder else "ready-made"
        )

    def has_other_encoder(self, trained: "Profile") -> bool:
        """Return whether both profiles have features, and different encoders made them."""
        if not (self.frame_dim and trained.frame_dim):
            return False
        own, other = self.encoder_fingerprint, trained.encoder_fingerprint
        if self.frame_dim != trained.frame_dim or len(own) != len(other):
            return True
        if own:
            return math.dist(own, other) > _FINGERPRINT_TOLERANCE * math.hypot(*other)
        names = [self.frame_encoder or "", trained.frame_encoder or ""]
        may_have_moved = all(names) and any(Path(name).is_absolute() for name in names)
        return names[0] != names[1] and not may_have_moved

    def difference_from(self, trained: "Profile") -> str | None:
        """Name what stops a model with the profile `trained` from reading this data, or None."""
        reads_any = trained.vocabulary.is_pretrained and not self.vocabulary.is_pretrained
        if self.vocabulary.symbols != trained.vocabulary.symbols and not reads_any:
            return "vocabulary"
        if self.sentiments != trained.sentiments:
            return "sentiment classes"
        if self.has_other_encoder(trained):
            return "frame encoder"
        return None

    def _meta(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION if self.encoder_fingerprint else 1,
            "task": self.task,
            "tokenizer": self.vocabulary.tokenizer.name,
            "sentiments": list(self.sentiments),
            "frame_encoder": self.frame_encoder,
            "frame_dim": self.frame_dim,
            "encoder_fingerprint": list(self.encoder_fingerprint),
        }

    def state(self) -> dict[str, Any]:
        """Return the profile as plain values, which torch's safe loader can read back."""
        return self._meta() | {
            "format_version": CHECKPOINT_VERSION,
            "timed": self.timed,
            "has_speech": self.has_speech,
            "dictionary": self.vocabulary.listing(),
            "tokenizer_model": self.vocabulary.tokenizer.model.hex(),
        }

    @classmethod
    def from_state(
        cls, state: Mapping[str, Any], origin: Path | str, newest: int = CHECKPOINT_VERSION
    ) -> "Profile":
        try:
            if state["format_version"] > newest:
                raise InputError(
                    origin,
                    f"has format version {state['format_version']}, and this Kibitz reads up to "
                    f"{newest}; upgrade Kibitz",
                )
            model = bytes.fromhex(state["tokenizer_model"])
            tokenizer = _TOKENIZERS[state["tokenizer"]](model)
            return cls(
                task=state["task"],
                vocabulary=Vocabulary.from_listing(tokenizer, state["dictionary"]),
                sentiments=tuple(state["sentiments"]),
                frame_encoder=state["frame_encoder"],
                frame_dim=state["frame_dim"],
                timed=state["timed"],
                has_speech=state.get("has_speech", False),
                encoder_fingerprint=tuple(map(float, state.get("encoder_fingerprint", ()))),
            )
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(origin, f"is damaged ({type(error).__name__}: {error})") from error

    def write(self, folder: Path, made_with: Mapping[str, Any]) -> None:
        (folder / "dict.txt").write_bytes(self.vocabulary.listing().encode())
        (folder / "tokenizer.model").write_bytes(self.vocabulary.tokenizer.model)
        meta = self._meta() | {"made_with": made_with}
        (folder / "meta.json").write_text(json.dumps(meta, indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Profile":
        meta = read_meta(folder)
        if meta is None:
            raise InputError(folder, "is not a prepared folder; make one with `kibitz prepare`")
        files = {
            "timed": (folder / "times.npy").exists(),
            "has_speech": holds_speech(folder),
            "dictionary": (folder / "dict.txt").read_text(encoding="utf-8"),
            "tokenizer_model": (folder / "tokenizer.model").read_bytes().hex(),
        }
        return cls.from_state(meta | files, folder, FORMAT_VERSION)


def read_meta(folder: Path) -> dict[str, Any] | None:
    """Return a prepared folder's `meta.json`, or None for any other path."""
    try:
        meta = json.loads((folder / "meta.json").read_bytes())
    except (OSError, ValueError):
        return None
    return meta if isinstance(meta, dict) and {"format_version", "task"} <= meta.keys() else None


def list_own_files(folder: Path) -> None:
    """Record the names of a finished folder's files in its `meta.json`."""
    meta = (read_meta(folder) or {}) | {"files": sorted(path.name for path in folder.iterdir())}
    (folder / "meta.json").write_text(json.dumps(meta, indent=2) + "\n")


def is_prepared_file(path: Path) -> bool:
    """Return whether `kibitz prepare` wrote this file, so that preparing again may remove it."""
    meta = read_meta(path.parent)
    return meta is not None and path.name in (meta.get("files") or _unlisted_files(meta))


def _unlisted_files(meta: Mapping[str, Any]) -> list[str]:
    """Return the names that the first release wrote for this kind of corpus. It kept no list."""
    plain, ragged = ["labels", "splits"], ["comments.text", "comments.tokens", "frames"]
    if meta["task"] == "post_commenting":
        plain += ["owners", "borrowed"]
        ragged += ["posts.text", "posts.tokens"]
    elif "benchmark" in meta.get("made_with", ()):
        plain += ["owners", "records", "distances", "places"]
        ragged += ["videos.text", "contexts", "candidates", "others.text", "others.tokens"]
    else:
        ragged += ["videos.text", "times"]
    arrays = [*plain, *ragged, *(f"{name}.offsets" for name in ragged)]
    return ["meta.json", "dict.txt", "tokenizer.model", *(f"{name}.npy" for name in arrays)]
