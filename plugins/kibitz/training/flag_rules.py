"""These tables say which of fairseq's flags each command acts on, so that none is ignored."""

import math
import os
from argparse import Namespace
from collections.abc import Callable, Collection
from typing import Any

import torch

from kibitz.errors import KibitzError

TRAIN, GENERATE, INTERACTIVE, VALIDATE = "train", "generate", "interactive", "validate"

_ANYWHERE = """
    task user_dir path model_overrides seed cpu fp16 memory_efficient_fp16 precision batch_size
    max_tokens num_workers skip_invalid_size_inputs_valid_test log_format log_interval
    no_progress_bar source_lang target_lang dataset_impl context_comments max_context_tokens
    max_comment_tokens data
"""
_SPLIT = """
    eval_limit frames images speech speech_lines required_batch_size_multiple data_buffer_size
"""
_DRAWING = """
    sampling_latents sentiment latent_temperature steering hold_latent block_words mmi_model
    mmi_weight mmi_length_reward oversample allow
"""
_SEARCH = """
    beam nbest max_len_a max_len_b min_len match_source_len unnormalized lenpen unkpen temperature
    no_repeat_ngram_size sampling sampling_topk sampling_topp diverse_beam_groups constraints
    diverse_beam_strength diversity_rate prefix_size print_alignment no_beamable_mm retain_dropout
    retain_dropout_modules post_process bpe tokenizer bf16 memory_efficient_bf16 checkpoint_suffix
"""
# Of fairseq's flags and ours, a command that opens a trained model acts only on these.
_USED = {
    GENERATE: f"""{_ANYWHERE} {_SPLIT} {_DRAWING} {_SEARCH} gen_subset num_shards shard_id quiet
        results_path scoring score_reference lm_path lm_weight""",
    INTERACTIVE: f"{_ANYWHERE} {_DRAWING} {_SEARCH} input buffer_size",
    VALIDATE: f"""{_ANYWHERE} {_SPLIT} valid_subset fixed_validation_seed distributed_world_size
        distributed_rank distributed_backend distributed_init_method distributed_port device_id
        distributed_no_spawn all_gather_list_size""",
}
# Training acts on all but these.
_UNUSED_IN_TRAINING = f"""{_DRAWING} gen_subset num_shards shard_id scoring combine_valid_subsets
    required_seq_len_multiple reset_logging suppress_crashes use_plasma_view plasma_path tpu
    model_parallel_size pipeline_model_parallel pipeline_balance pipeline_devices pipeline_chunks
    pipeline_encoder_balance pipeline_encoder_devices pipeline_decoder_balance pipeline_checkpoint
    pipeline_decoder_devices quantization_config_path checkpoint_shard_count
    write_checkpoints_asynchronously"""
# A prepared folder has its own tokenizer and one layout.
_FOR_FAIRSEQ_PREPROCESS = "bpe tokenizer post_process dataset_impl source_lang target_lang"
_INSTEAD = {
    "gen_subset": "--valid-subset",
    "valid_subset": "--gen-subset",
    "batch_size_valid": "--batch-size",
    "max_tokens_valid": "--max-tokens",
    "max_valid_steps": "--eval-limit",
    "distributed_world_size": "--num-shards",
    "sacrebleu": "--scoring sacrebleu",
}
# A flag that begins with the first words does nothing without the second.
_NEEDS = {
    "ema_": "store_ema",
    "fp16_": "fp16",
    "amp_": "amp",
    "sampling_top": "sampling",
    "diverse_beam_strength": "diverse_beam_groups",
    "retain_dropout_modules": "retain_dropout",
    "mmi_": "mmi_model",
    "lm_weight": "lm_path",
    "lm_path": "lm_weight",
    "keep_interval_updates": "save_interval_updates",
    "comments_dropout": "speech",
    "speech_dropout": "speech",
}
_EXCLUDES = {
    "disable_validation": "patience keep_best_checkpoints best_checkpoint_metric",
    "finetune_from_model": """restore_file continue_once reset_optimizer reset_lr_scheduler
        reset_meters reset_dataloader""",
    "score_reference": "sampling sampling_latents mmi_model block_words",
    "sampling_topk": "sampling_topp",
    "sampling": "diverse_beam_groups diversity_rate",
    "diverse_beam_groups": "diversity_rate",
    "fp16": "amp bf16",
}
_RANGES = {
    (1, math.inf): """batch_size batch_size_valid max_tokens max_tokens_valid max_valid_steps beam
        required_batch_size_multiple update_freq log_interval save_interval validate_interval nbest
        num_shards max_len_b sampling_topk diverse_beam_groups ema_update_freq""",
    (0, math.inf): """lr max_update max_epoch stop_time_hours clip_norm num_workers data_buffer_size
        no_repeat_ngram_size diversity_rate weight_decay min_len shard_id""",
    (1e-6, math.inf): "temperature",
    (-100, 100): "lenpen",
    (0, 2**31): "seed fixed_validation_seed",
    (1e-6, 1): "sampling_topp",
    (0, 1): "ema_decay label_smoothing",
}
# A flag that is given is refused, for the reason at the end, if the test holds.
_NO_GPU = "needs a GPU, and this machine has none"
_FAILS_IF: tuple[tuple[str, Callable[[Namespace], bool], str], ...] = (
    ("amp profile", lambda args: not torch.cuda.is_available(), _NO_GPU),
    ("fp16 memory_efficient_fp16", lambda a: "lr" in a and not torch.cuda.is_available(), _NO_GPU),
    (
        "distributed_world_size distributed_init_method",
        lambda a: not (torch.cuda.is_available() or a.distributed_no_spawn or "RANK" in os.environ),
        "needs GPUs, or a command for each worker with --distributed-no-spawn",
    ),
    ("use_old_adam fp16_adam_stats", lambda a: a.optimizer != "adam", "needs --optimizer adam"),
    (
        "warmup_updates lr_scheduler",
        lambda args: args.lr_scheduler == "inverse_sqrt" and args.warmup_updates < 1,
        "asks for inverse_sqrt with no warm-up; --warmup-updates must be at least 1",
    ),
    ("scoring", lambda args: args.scoring == "meteor", "meteor fails; `kibitz evaluate` has it"),
    (
        "print_alignment",
        lambda a: "input" in a and a.print_alignment == "soft",
        "must be hard here",
    ),
    ("shard_id", lambda args: args.shard_id >= args.num_shards, "must be less than --num-shards"),
    ("diversity_rate", lambda args: args.beam == 1, "does nothing without a --beam above 1"),
    ("nbest beam", lambda args: args.nbest > args.beam, "leaves --beam narrower than --nbest"),
)
# A trained model's settings that end in these words have no effect outside training.
ONLY_IN_TRAINING = ("dropout", "_vectors", "_weights", "init_std", "sampled_words", "_share")


def dashed(flag: str) -> str:
    return "--" + flag.replace("_", "-")


def refuse_unused(command: str, given: Collection[str], is_prepared: bool) -> None:
    """Refuse a flag that the command would ignore."""
    for flag in given:
        if is_prepared and flag in _FOR_FAIRSEQ_PREPROCESS.split():
            raise KibitzError(f"{dashed(flag)} is for a fairseq-preprocess folder; leave it out")
        if not _acts_on(command, flag):
            other = _INSTEAD.get(flag, "")
            helps = other and _acts_on(command, other.split()[0][2:].replace("-", "_"))
            raise KibitzError(
                f"fairseq-{command} has no use for {dashed(flag)} with Kibitz; "
                + (f"give {other}" if helps else "leave it out")
            )


def _acts_on(command: str, flag: str) -> bool:
    if command == TRAIN:
        return flag not in _UNUSED_IN_TRAINING.split()
    return flag in _USED[command].split()


def _is_within(value: Any, low: float, high: float) -> bool:
    """Test a number or a list of them. fairseq leaves a few whole numbers as strings."""
    if isinstance(value, str):
        return value.isdecimal() and low <= int(value) <= high
    return all(low <= each <= high for each in (value if isinstance(value, list) else [value]))


def refuse_misused(args: Namespace, given: Collection[str]) -> None:
    """Refuse a flag that is out of its range, lacks its partner, or contradicts another."""
    for flag in given:
        value = getattr(args, flag)
        for (low, high), flags in _RANGES.items():
            if flag in flags.split() and not _is_within(value, low, high):
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise KibitzError(f"{dashed(flag)} must be {allowed}, not {value}")
        for beginning, needed in _NEEDS.items():
            if flag.startswith(beginning) and getattr(args, needed, True) in (None, 0, -1):
                raise KibitzError(f"{dashed(flag)} does nothing without {dashed(needed)}")
        for flags, fails, reason in _FAILS_IF:
            if flag in flags.split() and fails(args):
                raise KibitzError(f"{dashed(flag)} {reason}")
        for other in _EXCLUDES.get(flag, "").split():
            if other in given:
                raise KibitzError(f"{dashed(flag)} cannot be combined with {dashed(other)}")
