"""These tests hold, without a GPU, what a GPU needs: one device, no waits, and half precision.

torch's meta device stands in for the GPU. Its tensors have shapes but no values.
"""

import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from fairseq.dataclass.configs import GenerationConfig
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import kibitz
from kibitz.core import Draw
from kibitz.core.collation import batch_in_order, on_device
from kibitz.core.noise import Noise
from kibitz.core.precision import bfloat16_autocast, reduced
from kibitz.core.recipes import RECIPES
from kibitz.core.rows import Packing
from kibitz.decoding.generator import LatentSampling, build_generator
from kibitz.decoding.likelihood import log_likelihoods
from kibitz.errors import KibitzError
from kibitz.inference.commenter import Commenter
from kibitz.inference.loading import build_pipeline
from kibitz.layers.memory import Memory
from kibitz.layers.pointer import Pointer, histories
from kibitz.text.vocabulary import EOS
from tests.backbones import write_backbone
from tests.commands import TINY_STOCK, fairseq, in_process, train
from tests.models.properties import (
    DIMENSIONS,
    OWN_MODELS,
    WRITERS,
    build,
    random_examples,
    sample_of,
    short,
)

META = torch.device("meta")
OWN_WRITERS = [each for each in WRITERS if each in OWN_MODELS]
aten = torch.ops.aten


class Waits(TorchDispatchMode):
    """This mode lists each operation at which a CPU would wait for a GPU, and reads zeros from it.

    An operation that needs a value in any other way, such as `nonzero`, fails on the meta device.
    """

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        devices = {each.device.type for each in tensors if each.dim() or each.is_meta}
        if function is aten._to_copy.default:
            source, target = args[0].device, kwargs.get("device") or args[0].device
            if source == META != target:
                self.seen.append("read")
                return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
            if source != META == target and not kwargs.get("non_blocking"):
                self.seen.append("blocking copy")
        elif len(devices) > 1:  # a GPU refuses this, or makes a blocking copy of an index
            self.seen.append(f"{function} on two devices")
        return function(*args, **kwargs)


def on_meta(flags):
    task, model, criterion = build(flags)
    return task, model.to(META), criterion, on_device(sample_of(random_examples()), META)


def waits_before_each_step(model, waits):
    """Return a list that gets, at each of the model's steps, the waits since the one before."""
    step, found = model.step, []

    def noted(state, tokens):
        found.append(waits.seen[:])
        waits.seen.clear()
        return step(state, tokens)

    model.step = noted
    return found


def test_the_stand_in_notices_each_kind_of_wait():
    values = torch.zeros(3, device=META)
    with Waits() as waits:
        values.tolist(), torch.zeros(3).to(META), values[torch.arange(2)]
        torch.zeros(3).to(META, non_blocking=True)
    assert waits.seen == ["read", "blocking copy", "aten.index.Tensor on two devices"]
    for read in (values[0].item, values.nonzero, lambda: values[values > 0]):
        with pytest.raises((RuntimeError, NotImplementedError)):
            read()


@pytest.mark.parametrize("flags", [*OWN_MODELS, "stream_lm_tiny --sampled-words 2"], ids=short)
def test_a_training_step_never_waits(flags):
    _, model, criterion, sample = on_meta(flags)
    with Waits() as waits:
        criterion(model, sample)[0].backward()
    assert waits.seen == []


SEARCHES = [{"sampling": True, "sampling_topp": 0.9}, {"sampling": True, "sampling_topk": 3}]


@pytest.mark.parametrize(
    ("flags", "search"),
    [*((each, {}) for each in OWN_WRITERS), *(("sotvae_tiny", each) for each in SEARCHES)],
    ids=lambda each: short(str(each)),
)
def test_writing_waits_only_to_see_which_comments_have_ended(flags, search):
    task, model, _, sample = on_meta(flags)
    model = reduced(model.eval(), "bf16")
    options = GenerationConfig(beam=1, max_len_b=4, no_repeat_ngram_size=2, **search)
    generator = build_generator(task, [model], options, LatentSampling(sentiment="mixed"))
    with Waits() as waits:
        before = waits_before_each_step(model, waits)
        generator.generate([model], sample)
    assert before == [["read"], [], [], [], ["read"]]  # the first is the moments' seconds
    assert set(waits.seen) == {"read"}


@pytest.mark.parametrize("flags", OWN_WRITERS, ids=short)
@torch.no_grad()
def test_ranking_waits_only_for_its_result(flags):
    model = on_meta(flags)[1].eval()
    batch = batch_in_order(random_examples(), DIMENSIONS, META)
    comments = [np.array([*words, EOS]) for words in ([5], [5], [], [7], [6])]
    with Waits() as waits:
        state = model.draw(model.encode(batch), Draw(Noise(batch.groups), 1.0, batch.sentiment))
        log_likelihoods(model, state, comments, np.array([0, 1, 2, 3, 3]), EOS)
    assert waits.seen == ["read"]


@torch.no_grad()
def test_a_backbone_waits_only_to_read_its_tokens_and_keeps_its_positions_exact(tmp_path):
    commenter = kibitz.load(f"hf:{write_backbone(tmp_path)}", device="cpu", precision="fp16")
    assert np.isfinite(commenter.rank(["soup"], ["tasty"])).all()
    assert commenter.suggest(["soup"], n=1, oversample=1, allow="offensive,personal")
    model = reduced(commenter.model.to(META), "bf16")
    assert {each.dtype for each in model.parameters()} == {torch.bfloat16}
    assert {(each.dtype, each.device) for each in model.backbone.buffers()} == {
        (torch.float32, META)
    }
    batch = batch_in_order([commenter.prompt(["soup"]).example], commenter.task.dimensions, META)
    with Waits() as waits:
        state = model.draw(model.encode(batch), Draw(Noise(batch.groups)))
        waits.seen.clear()
        model.step(state.select(torch.tensor([0, 0])), batch.groups.repeat(2))
    assert waits.seen == ["read"]


@pytest.mark.parametrize(
    "flags", [*WRITERS, "matching_transformer_tiny", "seq2seq_tiny"], ids=short
)
def test_a_model_that_is_all_bfloat16_ranks_and_writes(flags):
    """On a GPU, `--precision bf16` converts the whole model. NumPy has no such type."""
    task, model, _ = build(flags)
    given = (["1 2 3", "4 5"], ["1 2", "7 8 9"])
    exact = Commenter(build_pipeline(task, model.eval(), "fp32")).rank(*given, scoring="mean")
    halved = Commenter(build_pipeline(task, model.bfloat16(), "fp32"))
    assert halved.rank(*given, scoring="mean") == pytest.approx(exact, abs=0.1)
    if getattr(model, "writes", True):
        assert math.isfinite(
            halved.suggest(given[0], n=1, oversample=1, seed=1, allow="personal")[0].score
        )


def test_int8_is_refused_on_a_gpu():
    with pytest.raises(KibitzError, match="use bf16 or fp16"):
        reduced(on_meta("sotvae_tiny")[1], "int8")


def test_the_commands_write_in_fp16(demo, monkeypatch):
    forward, types = torch.nn.Embedding.forward, set()

    def noted(layer, tokens):
        types.add(layer.weight.dtype)
        return forward(layer, tokens)

    monkeypatch.setattr(torch.nn.Embedding, "forward", noted)
    half = ("--precision", "fp16")
    assert in_process("kibitz", "reply", demo.post_checkpoint, "hello", *half).strip()
    assert types == {torch.float16}
    types.clear()
    flags = ("--path", demo.stream_checkpoint, "--limit", 2, "--only", "writing", *half)
    assert "BLEU" in in_process("kibitz", "evaluate", demo.data, *flags) and torch.float16 in types


def test_scores_whose_unscaled_product_overflows_fp16_stay_finite():
    states = Memory.unpadded(torch.full((1, 2, 256), 20, dtype=torch.float16))  # 256 · 20² > 65504
    assert torch.equal(states.read(states.states), states.states)

    pointer = Pointer(512, DIMENSIONS).half().requires_grad_(False)
    pointer.query.bias.fill_(20)
    context, packing = torch.tensor([[5, 6]]), Packing.of_lengths(np.array([1]), "cpu")
    features, history = torch.zeros(1, 512).half(), histories(context)[0, :1]
    assert pointer(pointer.source(context, states), features, history, packing).isfinite().all()


@pytest.mark.parametrize("arch", ["sotvae", "sotvae_plus", "stream_lm", "sarn", "mml_cg"])
def test_the_papers_recipes_keep_a_gpu_busy(arch):
    assert RECIPES[arch]["num_workers"] > 0 and RECIPES[arch]["save_interval_updates"] >= 2000


def test_workers_give_the_same_batches(demo, tmp_path):
    flags = "--arch stream_lm_tiny --max-update 4 --log-interval 1 --no-save --disable-validation"
    logs = [train(demo.data, tmp_path, *flags.split(), "--num-workers", n)[1] for n in (0, 2)]
    losses = [[record["loss"] for record in log if "loss" in record] for log in logs]
    assert losses[0] == losses[1] and len(losses[0]) == 4


def test_training_casts_on_the_models_device(monkeypatch):
    task, model, criterion, sample = on_meta("sotvae_tiny")
    task.cfg = replace(task.cfg, precision="bf16")
    monkeypatch.setattr(torch, "autocast", mock.Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):  # torch has no autocast for the meta device
        task.train_step(sample, model, criterion, optimizer=None, update_num=0)
    torch.autocast.assert_called_once_with("meta", torch.bfloat16)


def test_fairseqs_bf16_flag_needs_no_tpu_and_fp16_names_its_flag(demo, tmp_path):
    def losses(*flags):
        brief = "--arch sotvae_tiny --max-update 3 --log-interval 1 --no-save --disable-validation"
        return [
            r["loss"] for r in train(demo.data, tmp_path, *brief.split(), *flags)[1] if "loss" in r
        ]

    assert losses("--bf16") == losses("--precision", "bf16") != losses()
    with pytest.raises(KibitzError, match="--fp16"):
        losses("--precision", "fp16")


def test_a_device_holds_one_copy_of_a_half_precision_model(demo):
    commenter = kibitz.load(demo.stream_checkpoint, device="meta", precision="bf16")
    assert commenter.model is commenter.pipeline.model.for_writing
    assert {weight.dtype for weight in commenter.model.parameters()} == {torch.bfloat16}


def test_fairseq_validate_refuses_a_precision_that_it_would_ignore(demo):
    with pytest.raises(KibitzError, match="has no --precision"):
        fairseq("validate", demo.data, "--path", demo.checkpoint, "--precision", "int8")


def test_bf16_needs_no_onednn_as_on_apples_processors(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", None, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    lstm, output = torch.nn.LSTM(4, 4), torch.nn.Linear(4, 2)
    with bfloat16_autocast(torch.device("cpu")):
        assert output(lstm(torch.ones(3, 1, 4))[0]).dtype == torch.bfloat16


def test_fairseqs_own_lstm_trains_in_bf16_on_any_processor(demo, tmp_path):
    flags = f"--arch {TINY_STOCK['lstm']} --max-update 2 --log-interval 1 --disable-validation"
    _, log = train(demo.post_data, tmp_path, *flags.split(), "--precision", "bf16")
    assert [0 < float(record["loss"]) < 20 for record in log if "loss" in record] == [True] * 2
