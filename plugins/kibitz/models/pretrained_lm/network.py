"""This is the network of `pretrained_lm`, with its settings."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Optional

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.dataclass import FairseqDataclass
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, Dimensions, Draw, ModelOutput, Rows
from kibitz.core.precision import opens_in_int8
from kibitz.core.rows import Shared, to_device
from kibitz.core.word_loss import WordLogits
from kibitz.errors import InputError, KibitzError
from kibitz.layers.steering import WordSentiments
from kibitz.layers.terms import pace_terms, sentiment_terms
from kibitz.models.pretrained_lm.backbone import Backbone, with_lora
from kibitz.models.pretrained_lm.quantization import in_int8, train_in_int8
from kibitz.models.pretrained_lm.transcript import Transcript
from kibitz.models.pretrained_lm.tree import (
    ROOT,
    Branch,
    Continuation,
    Reading,
    read,
    reads_trees,
    shared_length,
)
from kibitz.options import option

_STEERING_GAIN = 4.0  # a short run at a low rate leaves the sentiment classifier's weights small
_KIND_AUDIENCE = (0.1, 0.4, 0.5)  # the shares of negative, neutral and positive comments
_SLICE = 4  # rows of logits that are normalized at once, so that they stay in the cache


@dataclass
class PretrainedLMConfig(FairseqDataclass):
    """These are the settings of `pretrained_lm`."""

    backbone: str = option("", "a Hugging Face causal language model: its name, or a folder")
    backbone_revision: Optional[str] = option(None, "its commit; by default the latest")  # noqa: UP045
    lora_rank: int = option(16, "rank of the LoRA updates; 0 trains every weight", 0)
    int8_training: bool = option(False, "multiply by the frozen weights in int8; for a CPU")
    opening: str = option("", "the transcript's first line; by default a made-up example")
    shortest_pause: int = option(3, "seconds of quiet that the transcript notes; 0 notes none", 0)
    marker_dropout: float = option(
        0.3, "share of training comments whose sentiment is hidden", 0, 1
    )


@dataclass(frozen=True)
class State(Rows):
    """This record holds what each row has read, and what decoding carries from step to step."""

    branches: Shared[list[Branch]]
    forecast: Tensor  # [rows, sentiments + 1], the logits of the sentiment, and then the pace
    votes: Tensor  # [rows, sentiments], the sum of `WordSentiments.votes` of the tokens read
    draw: Draw | None = None
    length: int = 0  # the steps taken
    ended: Tensor | None = None  # [rows, marks], see `_split_line_breaks`

    def branch_of_each_row(self) -> list[Branch]:
        owners, branches = self.branches.owners, self.branches.value
        return branches if owners is None else [branches[owner] for owner in owners]


@register_model("pretrained_lm", dataclass=PretrainedLMConfig)
class PretrainedLM(CommentModel):
    """This model has a pretrained backbone go on with a transcript of the moment or the post."""

    config_class = PretrainedLMConfig
    steers = True
    takes_speech, is_pretrained = True, True
    has_latents, samples_words, takes_sentiment, sentiment_is_optional = False, True, True, True

    @classmethod
    def pin_backbone(cls, cfg: Any) -> bytes:
        if not cfg.backbone:
            raise KibitzError("--arch pretrained_lm needs --backbone NAME_OR_FOLDER")
        backbone = Backbone.find(cfg.backbone, cfg.backbone_revision)
        cfg.backbone, cfg.backbone_revision = backbone.name, backbone.revision
        return backbone.tokenizer().backend_tokenizer.to_str().encode()

    def __init__(self, config: PretrainedLMConfig, dimensions: Dimensions) -> None:
        super().__init__()
        if dimensions.frames:
            raise KibitzError("pretrained_lm reads no pictures; leave --frames and --images out")
        backbone = Backbone.find(config.backbone, config.backbone_revision)
        self._dimensions, self._marker_dropout = dimensions, config.marker_dropout
        self._tokenizer = backbone.tokenizer()
        self.transcript = Transcript(
            self._tokenizer, dimensions, config.opening, config.shortest_pause
        )
        self._awaits_int8 = config.int8_training
        model, self._name = backbone.model(), backbone.name
        self.is_int8 = opens_in_int8(model.num_parameters())
        if not self.is_int8:
            self._check(model.float())
        self.backbone = (with_lora(model, config.lora_rank) if config.lora_rank else model).train()
        classes = dimensions.required_sentiments()
        self.predictor = nn.Linear(model.get_output_embeddings().in_features, classes + 1)
        with torch.no_grad():  # untrained, it finds every class about as likely, and neutral most
            self.predictor.weight.zero_()
            self.predictor.bias.copy_(torch.arange(classes + 1).eq(classes // 2) * 0.01)
        self.word_sentiments = WordSentiments(dimensions)

    def for_data(self, dimensions: Dimensions, opening: str = "") -> "PretrainedLM":
        """Return a model with these very weights that reads other data, and notes no pauses."""
        other = copy(self)
        other._dimensions = dimensions
        other.transcript = Transcript(self._tokenizer, dimensions, opening, shortest_pause=0)
        return other

    def assume_kind_audience(self) -> None:
        """Draw sentiments in fixed shares, for want of a trained predictor, and forecast none."""
        self.forecasts = False
        self.predictor.bias.data[:-1] = torch.tensor(_KIND_AUDIENCE).log()

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Return only the weights that are trained. The others come from the backbone."""
        state = super().state_dict(*args, **kwargs)
        for name in self._frozen():
            del state[kwargs.get("prefix", "") + name]
        return state

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        if not (frozen := self._frozen()):
            self.backbone.float()  # every weight was trained, and none is left to its files
        return super().load_state_dict(frozen | dict(state_dict), *args, **kwargs)

    def finish_training(self) -> None:
        """Add LoRA's updates into the backbone's weights, which is faster to run."""
        if self.is_int8:
            self.backbone = in_int8(self.backbone)
            self._check(self.backbone)
        elif hasattr(self.backbone, "merge_and_unload"):
            self.backbone = self.backbone.merge_and_unload()

    def _check(self, model: Any) -> None:
        if not reads_trees(model):
            raise InputError(
                self._name,
                "does not take an attention mask with positions, as a model with ALiBi or with a "
                "recurrent state cannot; choose another backbone",
            )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """torch calls this to move or convert a model. The backbone's buffers are only moved.

        They hold the rates of rotary positions, which half precision would put far out of phase.
        """
        exact = dict(self.backbone.named_buffers())
        super()._apply(fn, recurse)
        for name, converted in self.backbone.named_buffers():
            converted.data = exact[name].to(converted.device)
        return self

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.comment_lengths is not None
        rows = zip(batch.tokens_on_host()[1], batch.comment_lengths, strict=True)
        comments = [self.transcript.line(row[:length]) for row, length in rows]
        sentiments = _classes(batch.sentiment, len(comments))
        if self.training and self._awaits_int8:
            train_in_int8(self.backbone)
            self._awaits_int8 = False
        if self.training:
            is_hidden = (torch.rand(len(comments)) < self._marker_dropout).tolist()
            sentiments = [None if h else s for h, s in zip(is_hidden, sentiments, strict=True)]
        asked = [
            Continuation(
                ROOT,
                context + self.transcript.marker(sentiment) + comment[:-1],
                predicted=len(comment),
                probed=len(context) - 1,
            )
            for context, sentiment, comment in zip(
                self.contexts(batch), sentiments, comments, strict=True
            )
        ]
        readings = list(read(self.backbone, asked, keep=False))
        sizes = np.array(list(map(len, comments)))
        logits, targets = _logits(readings, sizes), np.concatenate(comments)
        if len(joined := sizes.cumsum()[sizes < batch.comment_lengths]):
            # Two of our tokens are one of the backbone's, so the second has no loss of its own.
            logits = logits[to_device(np.insert(np.arange(len(targets)), joined, 0), logits.device)]
            targets = np.insert(targets, joined, WordLogits.NO_TARGET)
        forecast = self._forecast(readings)
        terms = sentiment_terms(
            batch, sentiment=forecast[:, :-1], comment_sentiment=self.word_sentiments(batch.comment)
        ) | pace_terms(batch, forecast[:, -1] if self._dimensions.timed else None)
        words = WordLogits(logits, to_device(targets, logits.device))
        return ModelOutput(words, latents={}, terms=terms)

    def encode(self, batch: Batch) -> State:
        """Read each context. A track's cache saves reading what the last moment began with."""
        contexts = self.contexts(batch)
        users = Counter(batch.caches or ())  # the moments of one track share a tree instead
        caches = {row: c for row, c in enumerate(batch.caches or ()) if c and users[c] == 1}
        asked = [Continuation(ROOT, context) for context in contexts]
        for row, cache in caches.items():
            for earlier, branch in cache.states.get(self, {}).items():
                known = shared_length(earlier, tuple(contexts[row][:-1]))
                asked[row] = Continuation(branch.prefix(known), contexts[row][known:])
        readings = list(read(self.backbone, asked))
        branches, forecast = _branches(readings), self._forecast(readings)
        for row, cache in caches.items():
            cache.states[self] = {tuple(contexts[row]): branches.value[row]}
        return State(branches, forecast, votes=forecast.new_zeros(len(contexts), 1))

    def predict_sentiment(self, encoded: State) -> Tensor:
        return encoded.forecast[:, :-1]

    def predict_pace(self, encoded: State) -> Tensor | None:
        return encoded.forecast[:, -1] if self._dimensions.timed else None

    def draw(self, encoded: State, draw: Draw) -> State:
        steering = draw.steering and draw.steering * _STEERING_GAIN
        return replace(encoded, draw=replace(draw, steering=steering))

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        words = [[word] for word in self.transcript.words(tokens.tolist())]
        pairs = zip(state.branch_of_each_row(), words if state.length else self._markers(state))  # noqa: B905
        readings = list(read(self.backbone, [Continuation(*pair, predicted=1) for pair in pairs]))
        logits, ended = self._split_line_breaks(_logits(readings), words, state.ended)
        branches, length = _branches(readings), state.length + 1
        logits, votes = self.word_sentiments.steer(
            self._in_our_vocabulary(logits), state.votes, tokens, length, state.draw
        )
        return logits, replace(state, branches=branches, votes=votes, length=length, ended=ended)

    def score(self, state: State, comments: Sequence[np.ndarray], rows: np.ndarray) -> Tensor:
        branches, markers = state.branch_of_each_row(), self._markers(state)
        words = list(map(self.transcript.line, comments))
        asked = [
            Continuation(branches[row], markers[row] + comment[:-1], predicted=len(comment))
            for row, comment in zip(rows, words, strict=True)
        ]
        totals = state.forecast.new_zeros(len(comments), dtype=torch.float32)
        for reading in read(self.backbone, asked, keep=False):
            targets = [word for row in reading.rows for word in words[row]]
            owners = [row for row in reading.rows for _ in words[row]]
            logits, places = reading.logits, reading.places
            normalizers = torch.cat([rows.float().logsumexp(1) for rows in logits.split(_SLICE)])
            log_probs = logits[places, to_device(targets, places.device)] - normalizers[places]
            totals.index_add_(0, to_device(owners, places.device), log_probs)
        return totals

    def contexts(self, batch: Batch) -> list[list[int]]:
        """Return each row's transcript up to its marker, in the backbone's ids."""
        ages, is_speech = (t.cpu().numpy() for t in (batch.context_ages(), batch.speech_mask()))
        tokens, prefaces = batch.tokens_on_host()[0], batch.prefaces or [()] * len(ages)
        return list(map(self.transcript.context, tokens, ages, is_speech, prefaces))

    def _markers(self, state: State) -> list[list[int]]:
        sentiment = state.draw.sentiment if state.draw else None
        return list(map(self.transcript.marker, _classes(sentiment, len(state.forecast))))

    def _forecast(self, readings: list[Reading]) -> Tensor:
        probes = torch.cat([each.probes for each in readings])
        probes = probes[to_device(_order(readings), probes.device)]
        return self.predictor(F.normalize(probes) * 4)  # backbones differ widely in scale

    def _split_line_breaks(
        self, logits: Tensor, last_words: list[list[int]], ended: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Write a token that joins a mark and a line break in two steps: the mark, then the break.

        The mark gets the probability of both tokens. `ended` is the joined token's share of that,
        which the next step gives to the line break.
        """
        if not (with_break := self.transcript.with_break):
            return logits, None
        marks, joined = to_device(list(with_break.items()), logits.device).T
        log_probs, line_break = logits.float().log_softmax(-1), self.transcript.line_break
        if ended is not None:
            share = (
                (ended * (to_device(last_words, logits.device) == marks)).sum(1).clamp(max=0.999)
            )
            log_probs += (-share).log1p().unsqueeze(1)
            log_probs[:, line_break] = torch.logaddexp(log_probs[:, line_break], share.log())
        log_probs[:, marks] = either = torch.logaddexp(log_probs[:, marks], log_probs[:, joined])
        ended = (log_probs[:, joined] - either).exp()
        return log_probs.index_fill_(1, joined, -torch.inf), ended

    def _in_our_vocabulary(self, logits: Tensor) -> Tensor:
        """Put our special tokens first, and let the end token stand for the line break."""
        sizes, first = self._dimensions, self.transcript.first_word
        ours = F.pad(logits[:, : sizes.vocabulary - first], (first, 0), value=-torch.inf)
        ours[:, sizes.eos] = logits[:, self.transcript.line_break]
        ours[:, first + self.transcript.line_break] = -torch.inf
        return ours

    def _frozen(self) -> dict[str, Tensor]:
        named = self.named_parameters(remove_duplicate=False)
        return {name: weight.detach() for name, weight in named if not weight.requires_grad}


def _classes(sentiment: Tensor | None, rows: int) -> list[int | None]:
    return [None] * rows if sentiment is None else sentiment.tolist()


def _logits(readings: list[Reading], lengths: np.ndarray | None = None) -> Tensor:
    logits = torch.cat([each.logits[each.places] for each in readings])
    return logits[to_device(_order(readings, lengths), logits.device)]


def _order(readings: list[Reading], lengths: np.ndarray | None = None) -> np.ndarray:
    """Return the index that puts the readings' joined rows, or their tokens, in the asked order."""
    rows = np.concatenate([each.rows for each in readings])
    owners = rows if lengths is None else np.repeat(rows, lengths[rows])
    return owners.argsort(kind="stable")


def _branches(readings: list[Reading]) -> Shared[list[Branch]]:
    joined = [branch for each in readings for branch in each.branches]
    return Shared([joined[at] for at in _order(readings).tolist()], len(joined))
