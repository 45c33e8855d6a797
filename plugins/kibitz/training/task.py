"""This module holds what the two tasks share: checking, training, storing and generating."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

import numpy as np
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.dataclass import FairseqDataclass
from fairseq.dataclass.configs import GenerationConfig
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.utils import set_torch_seed
from omegaconf import II
from torch import Tensor

from kibitz.core import Batch, CommentModel, Dimensions
from kibitz.core.precision import AUTO, BF16, FP32, INT8, bfloat16_autocast, reduced, resolve
from kibitz.core.stock import as_comment_model, pin_backbone
from kibitz.core.task import ModelTask
from kibitz.corpus.examples import Example, Examples
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import SPLITS, TRAIN
from kibitz.decoding.blocklist import read_block_words
from kibitz.decoding.generator import Generator, LatentSampling, build_generator, context_noise
from kibitz.decoding.likeliest import LikeliestGenerator
from kibitz.decoding.moderated import ModeratedGenerator
from kibitz.decoding.options import ALL, MAX_LATENTS, PREDICTED, STEERING
from kibitz.errors import InputError, KibitzError
from kibitz.media import FrameEncoder
from kibitz.moderation import Moderator
from kibitz.options import checked, option
from kibitz.starter import part_named
from kibitz.storage.checkpoints import corpus_digest, read_saved, refuse_code
from kibitz.storage.versions import EARLIER_INPUTS, earlier_oversample, fill_in_settings
from kibitz.text import Tokenizer, Vocabulary
from kibitz.training.criterions import TermsCriterion
from kibitz.training.dataset import CommentDataset, ExampleList
from kibitz.training.flag_rules import dashed
from kibitz.training.validation import log_previews
from kibitz.training.word_vectors import init_from_counts

logger = logging.getLogger(__name__)

_NO_SPEECH = {"speech": 0, "speech_lines": 0}


@dataclass
class CommentingConfig(FairseqDataclass):
    """Both tasks have these settings."""

    data: str = option("", "a folder from `kibitz prepare`")
    eval_limit: int = option(0, "use a fixed sample of this size of each held-out split; 0: all", 0)
    run_length: int = option(1, "consecutive comments that training keeps in one batch", 1)
    comments_per_context: int = option(1, "comments in a batch that share a context's encoding", 1)
    sampling_latents: int = option(1, "latents to draw for each input", 1, MAX_LATENTS)
    oversample: int = option(
        0, "latents to draw for each one that is kept; 0: the model's own number", 0, 100
    )
    sentiment: str = option(PREDICTED, "a class, or predicted, mixed, all or reference")
    latent_temperature: float = option(1.0, "scales the prior's standard deviation", 0, 100)
    steering: float = option(STEERING, "how hard sotvae_plus steers to the sentiment", 0, 20)
    hold_latent: Optional[str] = option(None, "SARN's level to keep fixed: discourse or word")
    block_words: Optional[str] = option(None, "a file of words to keep out")
    allow: str = option("", "categories that moderation lets through: offensive, personal")
    precision: str = option(
        AUTO,
        "fp32, bf16, or auto, which trains in bf16 on a CPU that has it; "
        "for inference also fp16 or int8",
    )
    num_shards: int = option(1, "fairseq-generate's flag, which the task carries out")
    shard_id: int = option(0, "fairseq-generate's flag, which the task carries out")
    tensorboard_logdir: Optional[str] = II("common.tensorboard_logdir")
    seed: int = II("common.seed")
    finetune_from_model: Optional[str] = II("checkpoint.finetune_from_model")


class CommentingTask(ModelTask):
    """This base task loads a prepared folder, builds a model for it, and runs generation."""

    _trained_dimensions: Dimensions | None = None  # set once the inputs' flags have been changed
    _sampled: Counter[int] | None = None  # with --sampling, how often each input has come

    @property
    def dimensions(self) -> Dimensions:
        return self._trained_dimensions or super().dimensions

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> "CommentingTask":
        profile = Profile.read(Path(cfg.data))
        if profile.task != cls.name:
            raise InputError(cfg.data, f"was prepared for {profile.task}, not for {cls.name}")
        task = cls(cfg, profile)
        if cfg.finetune_from_model:  # fairseq would load it without checking its vocabulary
            task._adopt(read_saved(Path(cfg.finetune_from_model)).profile)
        return task

    def examples(self, split: str, every_comment: bool) -> Examples:
        raise NotImplementedError

    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        if not self.cfg.data:
            raise KibitzError("a checkpoint does not say where its data is; name a prepared folder")
        # The commands that compute a loss name an epoch. Generation wants each input only once.
        every_comment = "epoch" in kwargs
        if "task_cfg" not in kwargs:  # only the trainer has a `data_selector`
            training = every_comment and (split == SPLITS[TRAIN] or "data_selector" in kwargs)
        else:  # a checkpoint is being evaluated, and fairseq-validate sets no seed for its latents
            training = False
            set_torch_seed(self.cfg.seed)
        self.datasets[split] = dataset = CommentDataset(
            self.examples(split, every_comment),
            self.dimensions,
            shuffle_seed=self.cfg.seed if training else None,
            limit=0 if training else self.cfg.eval_limit,
            run_length=self.cfg.run_length,
            comments_per_context=self.cfg.comments_per_context if training else 1,
            **(self.input_dropouts() if training else {}),
        )
        if not every_comment and (shards := self.cfg.num_shards) > 1:
            if shards > len(dataset.served):
                raise KibitzError(f"--num-shards is more than the {len(dataset.served)} inputs")
            dataset.served = dataset.served[self.cfg.shard_id :: shards]

    def input_dropouts(self) -> dict[str, float]:
        """Return the shares of training examples that lose each input, for `CommentDataset`."""
        return {"context_dropout": self.cfg.context_dropout}

    def has_sharded_data(self, split: str) -> bool:
        return False  # a colon in a folder's name is only a colon

    def state_dict(self) -> dict[str, Any]:
        return {
            "profile": self.profile.state(),
            "inputs": {flag: getattr(self.cfg, flag) for flag in self.input_flags},
            "corpus": corpus_digest(Path(self.cfg.data)),  # an index of it serves every checkpoint
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a checkpoint's settings, after fairseq-generate has built the task."""
        if "profile" not in state_dict:
            raise KibitzError(f"the checkpoint was not trained on the task {self.name}")
        data_has_speech, self._trained_dimensions = self.profile.has_speech, None
        self._adopt(Profile.from_state(state_dict["profile"], "the checkpoint"))
        inputs = self.inputs_class(**EARLIER_INPUTS | state_dict["inputs"])
        self.cfg = replace(self.cfg, **{flag: getattr(inputs, flag) for flag in self.input_flags})
        self.cfg.oversample = self.cfg.oversample or earlier_oversample(
            state_dict["profile"]["format_version"]
        )
        if data_has_speech and not self.dimensions.speech:
            logger.warning("The model was trained without speech, so it does not read this data's.")

    def change_inputs(self, flags: Mapping[str, Any]) -> None:
        """Give a trained model more or less of each input. It keeps its slots for frames."""
        trained, settings = self.dimensions, vars(self.cfg)
        changed = {
            f: flags[f] for f in self.input_flags if flags.get(f, settings[f]) != settings[f]
        }
        limits = {"frames": trained.frames, "images": trained.frames}
        for flag, limit in (limits | ({} if trained.speech else _NO_SPEECH)).items():
            if changed.get(flag, 0) > limit:
                raise KibitzError(f"{dashed(flag)} asks for more than the model reads, {limit}")
        for flag, value in changed.items():
            logger.info("%s is %s, and was %s in training", dashed(flag), value, settings[flag])
        self.cfg, self._trained_dimensions = checked(self.config_class, settings | changed), trained

    def _adopt(self, trained: Profile) -> None:
        if difference := self.profile.difference_from(trained):
            raise InputError(
                self.cfg.data,
                f"differs from the model's data in its {difference}; prepare it with --like MODEL",
            )
        if self.profile.frame_dim and not trained.frame_dim:
            logger.warning("The model was trained without frames, so it does not look at these.")
        self._set_profile(replace(trained, task=self.name))

    def _set_profile(self, profile: Profile) -> None:
        """Also change the dictionary in place, since fairseq-generate has already taken it."""
        self.profile = profile
        if profile.vocabulary.is_pretrained and (
            held := self.__dict__.pop("target_dictionary", None)
        ):
            vars(held).update(vars(self.target_dictionary))

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        part = part_named(getattr(cfg, "backbone", ""))
        if from_checkpoint:
            refuse_code(cfg)
        elif tokenizer := pin_backbone(cfg):
            if self.dimensions.frames:
                self._check_pictures(ARCH_MODEL_REGISTRY[cfg._name].backbone_encoder(cfg))
            self._set_profile(replace(self.profile, vocabulary=Vocabulary.of_backbone(tokenizer)))
        fill_in_settings(cfg, stored=from_checkpoint)
        self._model = super().build_model(cfg, from_checkpoint)
        is_new = not (from_checkpoint or self.cfg.finetune_from_model)
        if is_new and part:
            self._model.load_adapter(part.adapter)
        if is_new and str(getattr(cfg, "word_vectors", None)) == "fitted":
            init_from_counts(self._model.word_layers(), self.examples(SPLITS[TRAIN], True))
        return self._model

    def _check_pictures(self, own: FrameEncoder | None) -> None:
        """A backbone reads only the features that its `own` encoder makes, if it has one."""
        if own is None:
            logger.warning("The data has frames or images, which this model does not look at.")
            self._set_profile(self.profile.with_encoder(None))
        elif self.profile.has_other_encoder(self.profile.with_encoder(own)):
            raise InputError(
                self.cfg.data,
                f"has {self.profile.describe_features()}, which the backbone cannot read; "
                f"prepare it with --frame-encoder {own.name}",
            )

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
        stock = not as_comment_model(self._model).autocasts
        asked = FP32 if stock and self.cfg.precision == AUTO else self.cfg.precision
        precision = resolve(asked, next(self._model.parameters()).device)
        logger.info("--precision %s trains in %s here", self.cfg.precision, precision)
        return precision

    def build_generator(self, models: Sequence[Any], args: Any, **kwargs: Any) -> Generator:
        cfg = self.cfg
        if args.score_reference and as_comment_model(models[0]).is_wrapper:
            return super().build_generator(models, args, **kwargs)
        models = list(map(as_comment_model, models))
        if cfg.steering != STEERING and not models[0].steers:
            raise KibitzError("--steering is for sotvae_plus, stream_lm and pretrained_lm")
        if (oversample := self._oversample(models[0], args)) > 1 and args.no_repeat_ngram_size < 0:
            args.no_repeat_ngram_size = 2
        sampling = LatentSampling(
            cfg.sampling_latents,
            cfg.sentiment,
            cfg.latent_temperature * (models[0].choice.temperature if oversample > 1 else 1),
            cfg.seed,
            cfg.hold_latent,
            draws_per_latent=oversample,
            steering=cfg.steering,
            bans_doubles=oversample > 1,
        )
        block_words = read_block_words(Path(cfg.block_words)) if cfg.block_words else ()
        if args.retain_dropout and not models[0].is_wrapper:
            raise KibitzError("--retain-dropout needs one of fairseq's own architectures")
        self._sampled = (self._sampled or Counter()) if args.sampling else None
        if cfg.precision != AUTO:
            models = [reduced(model, cfg.precision) for model in models]
        generator = build_generator(self, models, args, sampling, block_words, **kwargs)
        generator = ModeratedGenerator(generator, self.profile.vocabulary, Moderator(cfg.allow))
        if oversample > 1:
            generator = LikeliestGenerator(generator, self, models[0], oversample)
        args.nbest = generator.hypotheses  # fairseq prints no more than this many
        return generator

    def _oversample(self, model: CommentModel, args: Any) -> int:
        """Return --oversample, or else the model's own number, which is for a greedy search."""
        if self.cfg.oversample > 1 and not model.has_variety:
            raise KibitzError("--oversample needs a model whose draws differ; this one has a beam")
        is_greedy = args.beam == 1 and not args.sampling and model.has_latents
        own = (
            min(model.choice.oversample, MAX_LATENTS // self.cfg.sampling_latents)
            if is_greedy
            else 1
        )
        if (oversample := self.cfg.oversample or own) > 1:
            logger.info("Keeping one draw in %d; --oversample 1 prints every draw.", oversample)
        return oversample

    def inference_step(self, generator: Any, models: Any, sample: Any, **kwargs: Any) -> Any:
        """With --sampling, give an input a new seed each time that it comes again."""
        if self._sampled is not None:
            seeds, pad = [], self.dimensions.pad
            for key in context_noise(Batch.from_sample(sample), 0, pad).keys.tolist():
                seeds.append(self._sampled[key] << 32)  # far from any --seed
                self._sampled[key] += 1
            sample = sample | {"moment": sample.get("moment", {}) | {"seeds": seeds}}
        return super().inference_step(generator, models, sample, **kwargs)

    def post_validate(self, model: Any, stats: Mapping[str, Any], aggregator: Any) -> None:
        """Log a few sample comments. fairseq-train calls this after each validation."""
        if not (model := as_comment_model(model)).writes:
            return
        if model.takes_sentiment:
            sampling = LatentSampling(sentiment=ALL)
        else:
            sampling = LatentSampling(latents=3 if model.has_variety else 1)
        generator = build_generator(self, [model], GenerationConfig(beam=1), sampling)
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


def check_criterion(criterion_class: type, name: str, model: Any) -> None:
    """Refuse a criterion that cannot read the model's output. A third party's is trusted."""
    if as_comment_model(model).is_wrapper:
        if issubclass(criterion_class, TermsCriterion):
            raise KibitzError(
                f"--criterion {name} needs a model of Kibitz's; use cross_entropy, or give this "
                "model a latent with --arch latent_seq2seq --base-arch ARCH"
            )
    elif name != model.criterion and criterion_class.__module__.startswith(("fairseq.", "kibitz.")):
        raise KibitzError(
            f"--criterion {name} cannot read this model's output; use {model.criterion}"
        )
