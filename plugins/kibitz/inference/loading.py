"""This module builds a model's whole pipeline from what its files hold."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from kibitz import STARTER
from kibitz.core.precision import default_device, opening_in, placed
from kibitz.core.recipes import RECIPES
from kibitz.core.task import PostTask, VideoTask
from kibitz.corpus.profile import Profile
from kibitz.decoding.options import Connection
from kibitz.errors import InputError, KibitzError
from kibitz.inference.assembly import build_pipeline, choosing_apt, standard_filters
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier
from kibitz.inference.starter import Starter
from kibitz.inference.starter_parts import Parts
from kibitz.models.pretrained_lm import PretrainedLM
from kibitz.models.pretrained_lm.transcript import UNTRAINED_OPENING
from kibitz.pipeline import Filter, Proposer, Scorer
from kibitz.pipeline.abilities import Engine
from kibitz.pipeline.flow import Flow
from kibitz.pipeline.remote.client import ChatClient
from kibitz.pipeline.remote.model import RemoteModel, RemoteWriter
from kibitz.pipeline.reranker.network import Reranker
from kibitz.pipeline.scorers import SentimentCheck
from kibitz.pipeline.selection import Selection
from kibitz.process import host_left_alone
from kibitz.sentiment import class_names, load_labeller
from kibitz.storage.additions import find_index
from kibitz.storage.checkpoints import UNTRAINED, build_saved, read_saved
from kibitz.storage.exported import SavedModel, locate
from kibitz.text import Vocabulary

logger = logging.getLogger(__name__)

REMOTE = "openai:"
_TRACK_DRAWS = 6  # at each moment, from an untrained backbone
# No flag sets this, and an English tokenizer spends up to three tokens on a Chinese character.
_UNTRAINED_INPUTS = RECIPES["pretrained_lm"] | {"max_comment_tokens": 64, "images": 4}


@host_left_alone()
def load(
    model: str | Path,
    device: str | None,
    precision: str,
    replies: bool,
    connection: Connection,
    **stages: Any,
) -> Commenter | Replier:
    """Open any model that `kibitz.load` takes, as the class that suits its task."""
    if (name := Path(model).as_posix()).startswith(REMOTE):
        return _load_remote(name.removeprefix(REMOTE), connection, replies, **stages)
    if connection != Connection():
        raise KibitzError("--base-url, --timeout and --no-pictures are for a model openai:NAME")
    device = device or default_device(precision)
    if model == STARTER:
        return _load_starter(device, precision, replies, **stages)
    if str(path := Path(model)).startswith(UNTRAINED):
        name = path.as_posix().removeprefix(UNTRAINED)
        return _load_untrained(name, device, precision, replies, **stages)
    saved = read_saved(path := locate(path))
    with opening_in(precision, device):
        task, network = build_saved(saved, path)
    reranker = Reranker.read(path, saved, task.dimensions.speech) if saved.reranker else None
    network, index = placed(network, device, precision), _usable_index(path, saved)
    pipeline = build_pipeline(task, network, precision, reranker, index, **stages)
    return Replier(pipeline) if task.dimensions.posts else Commenter(pipeline)


def _load_starter(device: str, precision: str, replies: bool, **stages: Any) -> Commenter | Replier:
    """Open the default model. Its backbones are opened later, when a text needs one."""
    parts = Parts(device, precision, stages)
    replier = Replier(Starter(parts, posts=True))
    return replier if replies else UntrainedCommenter(Starter(parts, posts=False), replier)


def _usable_index(path: Path, saved: SavedModel) -> Path | None:
    """Return the model's index. If it or the reranker is missing, say how to mend that."""
    index, problem = None, saved.reranker and f"{path}: has a reranker, but no index"
    try:
        index = find_index(path, saved)
    except InputError as error:
        problem = str(error)
    if index and not saved.reranker:
        logger.warning(
            "%s: has an index, but no reranker, so it chooses worse comments. Training drops a "
            "reranker; `kibitz fit-reranker DATA CHECKPOINT` fits one.",
            path,
        )
    elif problem and not index:
        mend = "export --with-index` keeps" if path.is_dir() else "index DATA CHECKPOINT` makes"
        logger.warning("%s, so no real comments are retrieved. `kibitz %s one.", problem, mend)
    return index and index.resolve()


class UntrainedCommenter(Commenter):
    """This Commenter also replies to posts, since a backbone was trained for neither task."""

    def __init__(self, pipeline: Engine, replier: Replier) -> None:
        super().__init__(pipeline)
        self.reply, self.reply_all = replier.reply, replier.reply_all


def _load_remote(
    name: str,
    connection: Connection,
    replies: bool,
    proposers: Sequence[Proposer],
    filters: Sequence[Filter],
    scorers: Sequence[Scorer],
) -> Commenter | Replier:
    """Open a model behind a server. Nothing is sent until it is asked to write."""
    if not (name and connection.base_url):
        raise KibitzError(
            "a model behind a server needs its name and the server's address, as in "
            "`kibitz comment openai:NAME --base-url http://localhost:11434/v1`"
        )
    client = ChatClient(name, connection)

    def flow(posts: bool) -> Flow:
        model = RemoteModel(client, posts)
        return Flow(
            model,
            RemoteWriter(client, posts),
            None,
            tuple(proposers),
            (*standard_filters(model.abilities), *filters),
            (SentimentCheck(load_labeller(None), model.abilities.sentiments), *scorers),
            Selection(scores_hold_relevance=True),
        )

    replier = Replier(flow(posts=True))
    return replier if replies else UntrainedCommenter(flow(posts=False), replier)


def _load_untrained(
    name: str, device: str, precision: str, replies: bool, scorers: Sequence[Scorer], **stages: Any
) -> Commenter | Replier:
    """Open a backbone that is only prompted. A labeller helps it to give the asked sentiment."""
    if not name:
        raise KibitzError("name a model after hf:, as in hf:OWNER/NAME or hf:./folder")
    settings = {"backbone": name, "backbone_revision": None, "lora_rank": 0}
    config = OmegaConf.create({"_name": "pretrained_lm", **settings})
    vocabulary = Vocabulary.of_backbone(PretrainedLM.pin_backbone(config))
    profile = Profile(PostTask.name, vocabulary, class_names(3))
    profile = profile.with_encoder(PretrainedLM.backbone_encoder(config))
    posts = PostTask(_UNTRAINED_INPUTS, profile)
    videos = VideoTask(_UNTRAINED_INPUTS, replace(profile, task=VideoTask.name, has_speech=True))
    with opening_in(precision, device):
        network = posts.build_model(config).eval()
    network.finish_training()
    network.assume_kind_audience()
    network = placed(network, device, precision)
    stages["scorers"] = (SentimentCheck(load_labeller(None), profile.sentiments), *scorers)
    replier = Replier(build_pipeline(posts, network, precision, **stages))
    if replies:
        return replier
    network = network.for_data(videos.dimensions, UNTRAINED_OPENING)
    pipeline = build_pipeline(videos, network, precision, **stages)
    sees = pipeline.model.abilities.pictures  # only `pmi` ties a comment to the picture
    return UntrainedCommenter(pipeline if sees else choosing_apt(pipeline, _TRACK_DRAWS), replier)
