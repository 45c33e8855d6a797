"""This module holds what the two tasks share: checking, training, storing and generating."""

import io
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Optional

import numpy as np
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.data import Dictionary
from fairseq.dataclass import FairseqDataclass
from fairseq.dataclass.configs import GenerationConfig
from fairseq.models import ARCH_MODEL_REGISTRY, FairseqEncoderDecoderModel
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor

from kibitz.core import CommentModel, Dimensions
from kibitz.core.criterion import TermsCriterion
from kibitz.core.model import has_variety
from kibitz.core.precision import AUTO, BF16, FP32, INT8, bfloat16_autocast, reduced, resolve
from kibitz.core.stock import StockModel
from kibitz.corpus.examples import Example, Examples
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import SPLITS, TRAIN
from kibitz.corpus.threads import with_eos
from kibitz.corpus.tokens import as_target
from kibitz.decoding.blocklist import read_block_words
from kibitz.decoding.generator import (
    ALL,
    MAX_LATENTS,
    PREDICTED,
    STEERING,
    Generator,
    LatentSampling,
    build_generator,
)
from kibitz.errors import InputError, KibitzError
from kibitz.options import checked, option
from kibitz.text import Tokenizer, Vocabulary
from kibitz.training.checkpoints import EARLIER_INPUTS, fill_in_settings, read_saved, refuse_code
from kibitz.training.dataset import CommentDataset, ExampleList
from kibitz.training.validation import log_previews
from kibitz.training.word_vectors import init_from_counts

logger = logging.getLogger(__name__)

# These flags shape the input, so a checkpoint's values override the command line's.
_INPUT_FLAGS = ("max_context_tokens", "max_comment_tokens", "context_dropout", "end_cut_candidates")


@dataclass
class CommentingConfig(FairseqDataclass):
    """Both tasks have these settings."""

    data: str = option("", "a folder from `kibitz prepare`")
    eval_limit: int = option(0, "use a fixed sample of this size of each held-out split; 0: all", 0)
    context_dropout: float = option(
        0.0, "share of training examples with no input at all, which `pmi` scoring needs", 0, 1
    )
    end_cut_candidates: bool = option(
        False, "score a cut comment with an end token, as the first release trained it"
    )
    run_length: int = option(1, "consecutive comments that training keeps in one batch", 1)
    sampling_latents: int = option(1, "latents to draw for each input", 1, MAX_LATENTS)
    sentiment: str = option(PREDICTED, "a class, or predicted, mixed, all or reference")
    latent_temperature: float = option(1.0, "scales the prior's standard deviation", 0, 100)
    steering: float = option(STEERING, "how hard sotvae_plus steers to the sentiment", 0, 20)
    hold_latent: Optional[str] = option(None, "SARN's level to keep fixed: discourse or word")
    block_words: Optional[str] = option(None, "a file of words to keep out")
    precision: str = option(
        AUTO,
        "fp32, bf16, or auto, which trains in bf16 on a CPU that has it; "
        "for inference also fp16 or int8",
    )
    tensorboard_logdir: Optional[str] = II("common.tensorboard_logdir")
    seed: int = II("common.seed")
    finetune_from_model: Optional[str] = II("checkpoint.finetune_from_model")


class CommentingTask(FairseqTask):
    """This base task loads a prepared folder, builds a model for it, and runs generation."""

    cfg: Any
    name: ClassVar[str]
    config_class: ClassVar[type[CommentingConfig]]
    input_flags: ClassVar[tuple[str, ...]] = _INPUT_FLAGS

    def __init__(self, cfg: Any, profile: Profile) -> None:
        super().__init__(checked(self.config_class, cfg))
        self.profile = profile

    def __getstate__(self) -> dict[str, Any]:
        """Leave out fairseq's `state`, which these tasks do not use and pickle cannot rebuild."""
        return vars(self) | {"state": None}

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> "CommentingTask":
        profile = Profile.read(Path(cfg.data))
        if profile.task != cls.name:
            raise InputError(cfg.data, f"was prepared for {profile.task}, not for {cls.name}")
        task = cls(cfg, profile)
        if cfg.finetune_from_model:  # fairseq would load it without checking its vocabulary
            task._adopt(read_saved(Path(cfg.finetune_from_model)).profile)
        return task

    @property
    def dimensions(self) -> Dimensions:
        words = self.profile.vocabulary
        return Dimensions(len(words), len(self.profile.sentiments), pad=words.pad, eos=words.eos)

    def examples(self, split: str, every_comment: bool) -> Examples:
        raise NotImplementedError

    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        if not self.cfg.data:
            raise KibitzError("a checkpoint does not say where its data is; name a prepared folder")
        # The commands that compute a loss name an epoch. Generation wants each input only once.
        every_comment = "epoch" in kwargs
        training = every_comment and split == SPLITS[TRAIN]
        self.datasets[split] = CommentDataset(
            self.examples(split, every_comment),
            self.dimensions,
            shuffle_seed=self.cfg.seed if training else None,
            limit=0 if training else self.cfg.eval_limit,
            run_length=self.cfg.run_length,
            **(self.input_dropouts() if training else {}),
        )

    def input_dropouts(self) -> dict[str, float]:
        """Return the shares of training examples that lose each input, for `CommentDataset`."""
        return {"context_dropout": self.cfg.context_dropout}

    def candidate(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return a comment to score, cut and ended as this model's training comments were."""
        ending = with_eos if self.cfg.end_cut_candidates else as_target
        return ending(tokens, self.cfg.max_comment_tokens)

    def has_sharded_data(self, split: str) -> bool:
        return False  # a colon in a folder's name is only a colon

    @cached_property
    def target_dictionary(self) -> Dictionary:
        return Dictionary.load(io.StringIO(self.profile.vocabulary.listing()))

    @property
    def source_dictionary(self) -> Dictionary:
        return self.target_dictionary

    def state_dict(self) -> dict[str, Any]:
        return {
            "profile": self.profile.state(),
            "inputs": {flag: getattr(self.cfg, flag) for flag in self.input_flags},
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a checkpoint's settings, after fairseq-generate has built the task."""
        if "profile" not in state_dict:
            raise KibitzError(f"the checkpoint was not trained on the task {self.name}")
        data_has_speech = self.profile.has_speech
        self._adopt(Profile.from_state(state_dict["profile"], "the checkpoint"))
        self.cfg = replace(self.cfg, **EARLIER_INPUTS | state_dict["inputs"])
        if data_has_speech and not self.dimensions.speech:
            logger.warning("The model was trained without speech, so it does not read this data's.")

    def _adopt(self, trained: Profile) -> None:
        if difference := self.profile.difference_from(trained):
            raise InputError(
                self.cfg.data,
                f"differs from the model's data in its {difference}; prepare it with --like MODEL",
            )
        if self.profile.frame_dim and not trained.frame_dim:
            logger.warning("The model was trained without frames, so it does not look at these.")
        elif self.profile.frame_encoder not in (None, trained.frame_encoder):
            logger.warning(
                "The model's frames came from another encoder, %s.", trained.frame_encoder
            )
        self._set_profile(replace(trained, task=self.name))

    def _set_profile(self, profile: Profile) -> None:
        """Also change the dictionary in place, since fairseq-generate has already taken it."""
        self.profile = profile
        if profile.vocabulary.is_pretrained and (
            held := self.__dict__.pop("target_dictionary", None)
        ):
            vars(held).update(vars(self.target_dictionary))

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if from_checkpoint:
            refuse_code(cfg)
        if model_class := ARCH_MODEL_REGISTRY.get(cfg._name):
            check_model(model_class, cfg._name)
        is_ours = model_class and issubclass(model_class, CommentModel)
        if is_ours and not from_checkpoint and (tokenizer := model_class.pin_backbone(cfg)):
            if self.profile.frame_dim:
                logger.warning("The data has frames or images, which this model does not look at.")
            self._set_profile(replace(self.profile, vocabulary=Vocabulary.of_backbone(tokenizer)))
        fill_in_settings(cfg, stored=from_checkpoint)
        self._model = super().build_model(cfg, from_checkpoint)
        is_new = not (from_checkpoint or self.cfg.finetune_from_model)
        if is_new and str(getattr(cfg, "word_vectors", None)) == "fitted":
            init_from_counts(self._model.word_layers(), self.examples(SPLITS[TRAIN], True))
        return self._model

    def build_criterion(self, cfg: Any, **kwargs: Any) -> Any:
        check_criterion(CRITERION_REGISTRY[cfg._name], cfg._name, self._model)
        return super().build_criterion(cfg, **kwargs)

    def train_step(self, sample: Any, model: Any, criterion: Any, *args: Any, **kwargs: Any) -> Any:
        """Train on one batch. Only the forward pass is under autocast, as torch advises."""
        if self._training_precision == BF16:
            criterion = bfloat16_autocast(next(model.parameters()).device)(criterion)
        return super().train_step(sample, model, criterion, *args, **kwargs)

    @cached_property
    def _training_precision(self) -> str:
        if self.cfg.precision == INT8:
            raise KibitzError("--precision int8 is for inference; train in auto, bf16 or fp32")
        if self.cfg.precision == "fp16":
            raise KibitzError("to train in fp16, give --fp16, which also scales the loss")
        # Not all of fairseq's layers work under autocast, so `auto` means fp32 for its models.
        stock = isinstance(self._model, StockModel) or not isinstance(self._model, CommentModel)
        asked = FP32 if stock and self.cfg.precision == AUTO else self.cfg.precision
        precision = resolve(asked, next(self._model.parameters()).device)
        logger.info("--precision %s trains in %s here", self.cfg.precision, precision)
        return precision

    def build_generator(self, models: Sequence[Any], args: Any, **kwargs: Any) -> Generator:
        cfg = self.cfg
        if args.score_reference and not isinstance(models[0], CommentModel):
            return super().build_generator(models, args, **kwargs)
        sampling = LatentSampling(
            cfg.sampling_latents,
            cfg.sentiment,
            cfg.latent_temperature,
            cfg.seed,
            cfg.hold_latent,
            steering=cfg.steering,
        )
        block_words = read_block_words(Path(cfg.block_words)) if cfg.block_words else ()
        if cfg.precision != AUTO:
            models = [reduced(model, cfg.precision) for model in models]
        generator = self.generator(models, args, sampling, block_words, **kwargs)
        args.nbest = generator.hypotheses  # fairseq prints no more than this many
        return generator

    def generator(
        self,
        models: Sequence[Any],
        options: GenerationConfig,
        sampling: LatentSampling,
        block_words: Collection[str] = (),
        **kwargs: Any,
    ) -> Generator:
        search = partial(super().build_generator, args=options, **kwargs)
        longest = self.cfg.max_comment_tokens
        return build_generator(
            search, models, self.profile, longest, options, sampling, block_words
        )

    def post_validate(self, model: Any, stats: Mapping[str, Any], aggregator: Any) -> None:
        """Log a few sample comments. fairseq-train calls this after each validation."""
        if not getattr(model, "writes", True):
            return
        if getattr(model, "takes_sentiment", False):
            sampling = LatentSampling(sentiment=ALL)
        else:
            sampling = LatentSampling(latents=3 if has_variety(model) else 1)
        generator = self.generator([model], GenerationConfig(beam=1), sampling)
        validation = next(iter(self.datasets.values()))  # it is loaded before the training split
        log_previews(generator, model, validation, self.profile, self.cfg.tensorboard_logdir, stats)

    def build_bpe(self, args: Any) -> Any:
        return super().build_bpe(args) or _Detokenizer(self.profile.vocabulary.tokenizer)

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Sequence[int], **kwargs: Any
    ) -> CommentDataset:
        examples = [Example(np.asarray(tokens)) for tokens in src_tokens]
        return CommentDataset(ExampleList(examples), self.dimensions)


@dataclass(frozen=True)
class _Detokenizer:
    """This makes fairseq's `D-` lines plain text. The task tokenizes its input itself."""

    tokenizer: Tokenizer

    def encode(self, text: str) -> str:
        return text

    def decode(self, tokens: str) -> str:
        return self.tokenizer.decode(tokens.split(" "))


def check_model(model: type, arch: str) -> None:
    stock = issubclass(model, FairseqEncoderDecoderModel)
    # Non-autoregressive and speech models are encoder-decoders that take other batches.
    foreign = model.__module__.startswith(("fairseq.models.nat", "fairseq.models.speech"))
    if not issubclass(model, CommentModel) and (foreign or not stock):
        raise KibitzError(
            f"--arch {arch} is not an encoder-decoder that reads text and writes word by word, "
            "so it cannot turn a context into a comment"
        )
    if model.__module__.startswith("fairseq.models.fconv"):
        raise KibitzError(f"--arch {arch} takes flags that only its own task, translation, has")


def check_criterion(criterion_class: type, name: str, model: Any) -> None:
    """Refuse a criterion that cannot read the model's output. A third party's is trusted."""
    if not isinstance(model, CommentModel):
        if issubclass(criterion_class, TermsCriterion):
            raise KibitzError(
                f"--criterion {name} needs a model of Kibitz's; use cross_entropy, or give this "
                "model a latent with --arch latent_seq2seq --base-arch ARCH"
            )
    elif name != model.criterion and criterion_class.__module__.startswith(("fairseq.", "kibitz.")):
        raise KibitzError(
            f"--criterion {name} cannot read this model's output; use {model.criterion}"
        )
