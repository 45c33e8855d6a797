"""This is the network of `pretrained_lm`, with its settings."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Optional

import numpy as np
import safetensors.torch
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
from kibitz.media import FrameEncoder, load_encoder
from kibitz.models.pretrained_lm.backbone import Backbone, with_lora
from kibitz.models.pretrained_lm.cache import Cache, reads_trees
from kibitz.models.pretrained_lm.quantization import in_int8, train_in_int8
from kibitz.models.pretrained_lm.sight import Chat
from kibitz.models.pretrained_lm.transcript import Transcript
from kibitz.models.pretrained_lm.tree import Query, logits_of, read, shared_length
from kibitz.options import option
from kibitz.starter import part_named

_STEERING_GAIN = 4.0  # a short run at a low rate leaves the sentiment classifier's weights small
_KIND_AUDIENCE = (0.1, 0.4, 0.5)  # the shares of negative, neutral and positive comments
_LOGITS_AT_ONCE = 2**22  # in scoring, so that a large vocabulary does not fill the memory
_DRAW_TOKENS, _MOMENT_TOKENS = 10, 128  # about so many are cached for a draw, and for a moment


@dataclass
class PretrainedLMConfig(FairseqDataclass):
    """These are the settings of `pretrained_lm`."""

    backbone: str = option("", "a Hugging Face language model: its name, a folder, or starter")
    backbone_revision: Optional[str] = option(None, "its commit; by default the latest")  # noqa: UP045
    lora_rank: int = option(16, "rank of the LoRA updates; 0 trains every weight", 0)
    int8_training: bool = option(False, "multiply by the frozen weights in int8; for a CPU")
    opening: str = option("", "a text model's first line; by default a made-up example")
    shortest_pause: int = option(3, "seconds of quiet that the transcript notes; 0 notes none", 0)
    marker_dropout: float = option(
        0.3, "share of training comments whose sentiment is hidden", 0, 1
    )


@dataclass(frozen=True)
class State(Rows):
    """This record holds what each row has read, and what decoding carries from step to step."""

    sequences: Shared[list[tuple[int, ...]]]  # in the backbone's ids; the cache has their states
    votes: Tensor  # [rows, sentiments], the sum of `WordSentiments.votes` of the tokens read
    draw: Draw | None = None
    length: int = 0  # the steps taken
    ended: Tensor | None = None  # [rows, marks], see `_split_line_breaks`

    def of_each_row(self) -> list[tuple[int, ...]]:
        owners, sequences = self.sequences.owners, self.sequences.value
        return sequences if owners is None else [sequences[owner] for owner in owners]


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
        if part := part_named(cfg.backbone):
            for name, value in part.settings.items():
                setattr(cfg, name, value)
        backbone = Backbone.find(cfg.backbone, cfg.backbone_revision)
        cfg.backbone, cfg.backbone_revision = backbone.name, backbone.revision
        return backbone.tokenizer().backend_tokenizer.to_str().encode()

    @classmethod
    def backbone_encoder(cls, cfg: Any) -> FrameEncoder | None:
        backbone = Backbone.find(cfg.backbone, cfg.backbone_revision)
        return load_encoder(backbone.name) if backbone.sees() else None

    def __init__(self, config: PretrainedLMConfig, dimensions: Dimensions) -> None:
        super().__init__()
        backbone = Backbone.find(config.backbone, config.backbone_revision)
        self._dimensions, self._marker_dropout = dimensions, config.marker_dropout
        self._tokenizer, self._processor = backbone.tokenizer(), backbone.processor()
        self.transcript = self._transcript(config.opening, config.shortest_pause)
        self._awaits_int8 = config.int8_training
        model, self._name = backbone.model(), backbone.name
        self.is_int8 = opens_in_int8(model.num_parameters())
        if not self.is_int8:
            self._check(model.float())
        self._cache = Cache(halves=self.is_int8)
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
        other.transcript = other._transcript(opening, shortest_pause=0)
        return other

    def _transcript(self, opening: str, shortest_pause: int) -> Transcript:
        if self._processor:
            return Chat(self._processor, self._dimensions, shortest_pause)
        return Transcript(self._tokenizer, self._dimensions, opening, shortest_pause)

    def load_adapter(self, path: Path) -> None:
        """Replace LoRA's weights with those of a safetensors file."""
        self.load_state_dict(self.state_dict() | safetensors.torch.load_file(path))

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
        self._cache.clear()
        if not (frozen := self._frozen()):
            self.backbone.float()  # every weight was trained, and none is left to its files
        return super().load_state_dict(frozen | dict(state_dict), *args, **kwargs)

    def train(self, mode: bool = True) -> Any:
        """Empty the cache when a validation begins or ends, since the weights change between."""
        if mode or self.training:
            self._cache.clear()
        return super().train(mode)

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
        self._cache.clear()
        exact = dict(self.backbone.named_buffers(remove_duplicate=False))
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
        queries = []  # of the context's end, for the forecast, and of each token's predecessor
        for context, sentiment, comment in zip(
            self.contexts(batch), sentiments, comments, strict=True
        ):
            query = Query.last(
                context + self.transcript.marker(sentiment) + comment[:-1], len(comment)
            )
            queries.append(query._replace(places=[len(context) - 1, *query.places]))
        states, found = read(self.backbone, queries)
        sizes, targets = np.array(list(map(len, comments))), np.concatenate(comments)
        logits = self._logits(states, np.concatenate([own[1:] for own in found]))
        if len(joined := sizes.cumsum()[sizes < batch.comment_lengths]):
            # Two of our tokens are one of the backbone's, so the second has no loss of its own.
            logits = logits[to_device(np.insert(np.arange(len(targets)), joined, 0), logits.device)]
            targets = np.insert(targets, joined, WordLogits.NO_TARGET)
        forecast = self._forecast(states, found)
        terms = sentiment_terms(
            batch, sentiment=forecast[:, :-1], comment_sentiment=self.word_sentiments(batch.comment)
        ) | pace_terms(batch, forecast[:, -1] if self._dimensions.timed else None)
        words = WordLogits(logits, to_device(targets, logits.device))
        return ModelOutput(words, latents={}, terms=terms)

    def encode(self, batch: Batch) -> State:
        """Write out each context. It is read when it is first needed, unless the cache has it."""
        contexts = list(map(tuple, self.contexts(batch)))
        votes = torch.zeros(len(contexts), 1, device=batch.context.device)
        return State(Shared(contexts, len(contexts)), votes)

    def predict_sentiment(self, encoded: State) -> Tensor:
        return self._forecast_of(encoded)[:, :-1]

    def predict_pace(self, encoded: State) -> Tensor | None:
        return self._forecast_of(encoded)[:, -1] if self._dimensions.timed else None

    @property
    def contexts_at_once(self) -> int:
        return min(self._cache.capacity(self.backbone) // _MOMENT_TOKENS, super().contexts_at_once)

    def rows_at_once(self, encoded: State, rows: int) -> int:
        """Cut the rows into as few even parts as each fit the cache."""
        contexts, capacity = sorted(encoded.of_each_row()), self._cache.capacity(self.backbone)
        opening = shared_length(contexts[0], contexts[-1])
        tokens = sum(len(b) - shared_length(a, b) for a, b in pairwise([(), *contexts])) - opening
        parts = math.ceil((tokens + rows * _DRAW_TOKENS) / max(capacity - opening, capacity // 2))
        return math.ceil(rows / parts)

    def draw(self, encoded: State, draw: Draw) -> State:
        steering = draw.steering and draw.steering * _STEERING_GAIN
        return replace(encoded, draw=replace(draw, steering=steering))

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        words = [[word] for word in self.transcript.words(tokens.tolist())]
        pairs = zip(state.of_each_row(), words if state.length else self._markers(state))  # noqa: B905
        sequences = [(*earlier, *new) for earlier, new in pairs]
        states, found = self._cache.read(self.backbone, list(map(Query.last, sequences)), True)
        logits = self._logits(states, np.concatenate(found))
        logits, ended = self._split_line_breaks(logits, words, state.ended)
        read_so_far, length = Shared(sequences, len(sequences)), state.length + 1
        logits, votes = self.word_sentiments.steer(
            self._in_our_vocabulary(logits), state.votes, tokens, length, state.draw
        )
        return logits, State(read_so_far, votes, state.draw, length, ended)

    def score(self, state: State, comments: Sequence[np.ndarray], rows: np.ndarray) -> Tensor:
        contexts, markers = state.of_each_row(), self._markers(state)
        words = list(map(self.transcript.line, comments))
        queries = [
            Query.last((*contexts[row], *markers[row], *comment[:-1]), len(comment))
            for row, comment in zip(rows, words, strict=True)
        ]
        states, found = self._cache.read(self.backbone, queries)
        owners = np.repeat(np.arange(len(words)), list(map(len, words)))
        terms = np.stack([np.concatenate(found), np.concatenate(words), owners])
        totals = states.new_zeros(len(comments), dtype=torch.float32)
        size = max(_LOGITS_AT_ONCE // self._dimensions.vocabulary, 32)
        for part, own in enumerate(states.split(size)):
            places, targets, owner = to_device(terms[:, terms[0] // size == part], own.device)
            log_probs = logits_of(self.backbone, own).log_softmax(-1, dtype=torch.float32)
            totals.index_add_(0, owner, log_probs[places % size, targets])
        return totals

    def contexts(self, batch: Batch) -> list[list[int]]:
        """Return each row's transcript up to its marker, in the backbone's ids."""
        return self.transcript.contexts(batch)

    def _markers(self, state: State) -> list[list[int]]:
        sentiment = state.draw.sentiment if state.draw else None
        return list(map(self.transcript.marker, _classes(sentiment, len(state.votes))))

    def _logits(self, states: Tensor, rows: np.ndarray) -> Tensor:
        """Return the logits after these rows of `states`. A repeated row is computed once."""
        different, places = (
            to_device(a, states.device) for a in np.unique(rows, return_inverse=True)
        )
        logits = logits_of(self.backbone, states[different])[places]
        # A tokenizer may have more tokens than its model, as Gemma 3's has one for pictures.
        lacking = self._dimensions.vocabulary - self.transcript.first_word - logits.shape[1]
        return F.pad(logits, (0, lacking), value=-torch.inf) if lacking > 0 else logits

    def _forecast_of(self, encoded: State) -> Tensor:
        queries = list(map(Query.last, encoded.of_each_row()))
        return self._forecast(*self._cache.read(self.backbone, queries))

    def _forecast(self, states: Tensor, rows: list[np.ndarray]) -> Tensor:
        """Return the sentiment's logits and then the pace, from the first state of each row."""
        probes = states[to_device(np.array([own[0] for own in rows]), states.device)]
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
