"""What the commenting tasks share: a profile that travels in checkpoints, and generation."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Optional

import numpy as np
from fairseq.data import Dictionary
from fairseq.dataclass import FairseqDataclass
from fairseq.dataclass.configs import GenerationConfig
from fairseq.search import Sampling
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor

from kibitz.corpus.moments import Example
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import SPLITS, TRAIN
from kibitz.decoding.blocklist import read_block_words
from kibitz.decoding.generator import MAX_LATENTS, PREDICTED, LatentGenerator, LatentSampling
from kibitz.decoding.guard import Guard
from kibitz.decoding.latent_search import LatentSearchModel
from kibitz.decoding.sampling import KeyedSampling
from kibitz.errors import InputError, KibitzError
from kibitz.layers.records import Dimensions
from kibitz.models.latent_model import LatentModel
from kibitz.options import checked, option
from kibitz.tasks.dataset import CommentDataset, ExampleList, Examples
from kibitz.tasks.previews import log_previews
from kibitz.text import Tokenizer


@dataclass
class CommentingConfig(FairseqDataclass):
    data: str = option("", "a folder from `kibitz prepare`")
    eval_limit: int = option(0, "use a fixed sample of this size of each held-out split; 0: all", 0)
    sampling_latents: int = option(1, "latents to draw for each input", 1, MAX_LATENTS)
    sentiment: str = option(PREDICTED, "a class, or predicted, mixed, all or reference")
    latent_temperature: float = option(1.0, "scales the prior's standard deviation", 0, 100)
    # fairseq knows an optional field by this spelling.
    block_words: Optional[str] = option(None, "a file of words to keep out")  # noqa: UP045
    tensorboard_logdir: Optional[str] = II("common.tensorboard_logdir")  # noqa: UP045
    seed: int = II("common.seed")


class CommentingTask(FairseqTask):
    cfg: Any
    name: ClassVar[str]
    config_class: ClassVar[type[CommentingConfig]]
    input_flags: ClassVar[tuple[str, ...]]  # these shape the input, so a checkpoint's values win

    def __init__(self, cfg: Any, profile: Profile) -> None:
        super().__init__(checked(self.config_class, cfg))
        self.profile = profile

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> "CommentingTask":
        profile = Profile.read(Path(cfg.data))
        if profile.task != cls.name:
            raise InputError(cfg.data, f"was prepared for {profile.task}, not for {cls.name}")
        return cls(cfg, profile)

    @property
    def dimensions(self) -> Dimensions:
        return Dimensions(len(self.profile.vocabulary), len(self.profile.sentiments))

    def examples(self, split: str) -> Examples:
        raise NotImplementedError

    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        training = split == SPLITS[TRAIN]
        self.datasets[split] = CommentDataset(
            self.examples(split),
            self.dimensions,
            shuffle_seed=self.cfg.seed if training else None,
            limit=0 if training else self.cfg.eval_limit,
        )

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
        """fairseq-generate builds the task from its command line, then hands it this."""
        if "profile" not in state_dict:
            raise KibitzError(f"the checkpoint was not trained on the task {self.name}")
        trained = Profile.from_state(state_dict["profile"], "the checkpoint")
        if difference := self.profile.difference_from(trained):
            raise InputError(self.cfg.data, f"differs from the model's data in its {difference}")
        self.profile = trained
        self.cfg = replace(self.cfg, **state_dict["inputs"])

    def build_generator(self, models: Sequence[Any], args: Any, **kwargs: Any) -> LatentGenerator:
        cfg = self.cfg
        sampling = LatentSampling(
            cfg.sampling_latents, cfg.sentiment, cfg.latent_temperature, cfg.seed
        )
        block_words = read_block_words(Path(cfg.block_words)) if cfg.block_words else ()
        generator = self.generator(models, args, sampling, block_words, **kwargs)
        args.nbest = generator.hypotheses  # fairseq prints no more than this many
        return generator

    def generator(
        self,
        models: Sequence[Any],
        search_options: GenerationConfig,
        sampling: LatentSampling,
        block_words: Collection[str] = (),
        **kwargs: Any,
    ) -> LatentGenerator:
        model, *others = models
        if others or not isinstance(model, LatentModel):
            raise KibitzError("latent sampling takes one model with latents, and no ensemble")
        if search_options.score_reference or search_options.print_alignment:
            raise KibitzError(
                "--score-reference and --print-alignment need a model without latents"
            )
        search = super().build_generator(LatentSearchModel(models), search_options, **kwargs)
        self._guard(search, search_options.no_repeat_ngram_size, block_words)
        nbest = min(search_options.nbest, search.beam_size)
        return LatentGenerator(search, model, self.profile.sentiments, sampling, nbest)

    def _guard(self, search: SequenceGenerator, ngram: int, block_words: Collection[str]) -> None:
        if search.max_len_a or search.match_source_len:
            raise KibitzError("a comment's length does not follow its context's; use --max-len-b")
        search.max_len_b = min(search.max_len_b, self.cfg.max_comment_tokens)
        if not 1 <= max(search.min_len, 1) <= search.max_len_b:
            raise KibitzError(
                f"--min-len is more than the longest comment, {search.max_len_b} tokens"
            )
        search.repeat_ngram_blocker = Guard(
            self.profile.vocabulary, search.max_len_b, ngram, block_words
        )
        if isinstance(plain := search.search, Sampling):
            search.search = KeyedSampling(search.tgt_dict, plain.sampling_topk, plain.sampling_topp)

    def post_validate(self, model: Any, stats: Mapping[str, Any], aggregator: Any) -> None:
        split = next(name for name in self.datasets if name != SPLITS[TRAIN])
        generator = self.generator(
            [model], GenerationConfig(beam=1), LatentSampling(sentiment="all")
        )
        log_previews(
            generator, model, self.datasets[split], self.profile, self.cfg.tensorboard_logdir, stats
        )

    def build_bpe(self, args: Any) -> Any:
        return super().build_bpe(args) or _Detokenizer(self.profile.vocabulary.tokenizer)

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Sequence[int], **kwargs: Any
    ) -> CommentDataset:
        examples = [Example(np.asarray(tokens)) for tokens in src_tokens]
        return CommentDataset(ExampleList(examples), self.dimensions)


@dataclass(frozen=True)
class _Detokenizer:
    """Makes the `D-` lines of fairseq's commands plain text. The task tokenizes input itself."""

    tokenizer: Tokenizer

    def encode(self, text: str) -> str:
        return text

    def decode(self, tokens: str) -> str:
        return self.tokenizer.decode(tokens.split(" "))
