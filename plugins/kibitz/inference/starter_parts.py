"""This module downloads the starter's backbones, and opens each with its adapter, once."""

import logging
from dataclasses import replace
from typing import Any

import torch
from omegaconf import OmegaConf

from kibitz import starter
from kibitz.core.precision import AUTO, BF16, INT8, is_native, opening_in, placed, resolve
from kibitz.core.recipes import RECIPES
from kibitz.core.task import VideoTask
from kibitz.corpus.profile import Profile
from kibitz.errors import InputError, KibitzError, import_extra
from kibitz.hub import fetch_weights
from kibitz.inference.assembly import build_pipeline, choosing_apt, standard_filters
from kibitz.inference.starter_reactions import NearestReactions
from kibitz.media.transcription import whisper_name
from kibitz.models.pretrained_lm import PretrainedLM
from kibitz.models.pretrained_lm.backbone import Backbone
from kibitz.pipeline import Pipeline
from kibitz.pipeline.abilities import Abilities
from kibitz.process import host_left_alone
from kibitz.sentiment import class_names
from kibitz.text import Vocabulary

logger = logging.getLogger(__name__)

COMMENTS, LINES = 6, 10  # the latest that it reads
_INPUTS = RECIPES["pretrained_lm"] | {"context_comments": COMMENTS, "speech_lines": LINES}
_FILES = ["*.json", "*.safetensors", "merges.txt"]  # these repositories also hold large ONNX files


class Parts:
    """Parts keeps the starter's open backbones, which serve videos and posts alike."""

    def __init__(self, device: str, precision: str, stages: dict[str, Any]) -> None:
        self._device, self._precision, self._stages = device, precision, stages
        self._opened: dict[starter.Part, Pipeline] = {}
        self._nearest: dict[tuple[str, bool], NearestReactions] = {}
        resolve(precision, torch.device(device))
        if precision == AUTO and torch.device(device).type == "cuda":
            self._precision = BF16  # as the backbones are stored; fp32 would fill a small GPU
        elif precision == AUTO and not is_native(INT8):
            logger.warning("With no AVX2, the starter needs about 8 GB for English, and is slow.")
        for module in ("transformers", "peft"):
            import_extra(module, "starter")
        if not any(map(_can_be_had, starter.PARTS.values())):
            raise KibitzError(_what_to_download())

    def pipeline(self, language: str, abilities: Abilities) -> Pipeline:
        if (part := starter.PARTS[language]) not in self._opened:
            self._opened[part] = self._open(part)
        filters = (*standard_filters(abilities), *self._stages["filters"])
        nearest = None
        if language in starter.CHOSEN_FROM_CORPUS:
            if (key := (language, abilities.posts)) not in self._nearest:
                self._nearest[key] = NearestReactions(*key)
            nearest = self._nearest[key]
        return replace(self._opened[part], filters=filters, retriever=nearest)

    @host_left_alone()
    def _open(self, part: starter.Part) -> Pipeline:
        if not fetch_weights(part.backbone, part.revision):
            raise KibitzError(_what_to_download())
        logger.info("Opening %s.", part.backbone)
        config = OmegaConf.create({"_name": "pretrained_lm", **part.settings})
        vocabulary = Vocabulary.of_backbone(PretrainedLM.pin_backbone(config))
        profile = Profile(VideoTask.name, vocabulary, class_names(3), has_speech=True)
        task = VideoTask(_INPUTS, profile)
        with opening_in(self._precision, self._device):
            network = task.build_model(config).eval()
        network.load_adapter(part.adapter)
        network.finish_training()
        network.assume_kind_audience()
        network = placed(network, self._device, self._precision)
        plain = build_pipeline(task, network, self._precision, **self._stages)
        return choosing_apt(plain, part.draws)


def _can_be_had(part: starter.Part) -> bool:
    try:
        return bool(Backbone.find(part.backbone, part.revision))
    except InputError:
        return False


def _what_to_download() -> str:
    english, other = starter.PARTS["en"], starter.PARTS["zh"]
    needs = {
        f"English ({english.size})": f"{english.backbone} --revision {english.revision}",
        f"Chinese and Japanese ({other.size})": f"{other.backbone} --revision {other.revision}",
        "those two as well": starter.ENCODER,
        "a video with no subtitles": whisper_name(starter.RECOGNIZER),
        "a video with no speech": "{} --revision {}".format(*starter.DESCRIBER),
    }
    files = " ".join(f"--include '{each}'" for each in _FILES)
    return "\n".join(
        [
            "the starter's models are not in the cache, and cannot be downloaded. "
            "With a connection, run this again, or download what you need:",
            *(f"  hf download {what} {files}  # for {use}" for use, what in needs.items()),
        ]
    )
