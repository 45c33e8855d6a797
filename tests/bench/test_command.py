import json
import logging

import pytest
import torch

from kibitz.bench import peer
from kibitz.bench.jobs import CTRANSLATE2, KIBITZ, Activities, Job
from kibitz.bench.suite import run_suite
from kibitz.core.precision import INT8, is_native
from kibitz.core.recipes import RECIPES
from kibitz.text.vocabulary import EOS
from tests.commands import refusal, run

needs_peer = pytest.mark.skipif(not peer.is_installed(), reason="needs the extra `bench`")


def test_every_job_runs_beside_its_baselines():
    found = json.loads(run("kibitz", "bench", "--tiny", "--seconds", 0, "--json").stdout)
    rates = {(r["model"], r["activity"], r["system"], r["precision"]): r for r in found["rows"]}
    for model in ("sotvae", "sarn"):
        for activity in ("training", "ranking", "generation"):
            fast, plain = (rates[model, activity, each, "fp32"] for each in ("kibitz", "plain"))
            assert fast["times_plain"] > 0 and plain["times_plain"] == 1
            assert fast["memory"] > 0 and fast["matrix_share"] > 0
            assert ("times_stock" in fast) == (model == "sotvae")
            assert rates["stream_lm", activity, "kibitz", "fp32"]["rate"] > 0
    for model in ("sotvae_small", "sarn_small", "stream_lm_small"):
        small = rates[model, "training", "kibitz", "fp32"]
        assert (small["unit"], small["threads"]) == ("comments", 1) and small["rate"] > 0
    if is_native(INT8):
        assert rates["sotvae", "generation", "kibitz", "int8"]["matrix_share"] > 0
    if peer.is_installed():
        assert rates["sotvae", "one_length", "kibitz", "int8"]["times_ctranslate2"] > 0


def test_without_ctranslate2_a_note_takes_the_place_of_its_rows(monkeypatch, caplog):
    monkeypatch.setattr(peer, "is_installed", lambda: False)
    try:
        rows = run_suite(["sotvae"], ["generation"], 0, tiny=True)["rows"]
    finally:
        logging.disable(logging.NOTSET)
    assert {row["activity"] for row in rows} == {"generation"} and "ctranslate2" in caplog.text


@needs_peer
@torch.no_grad()
def test_the_converted_transformer_gives_the_scores_of_fairseqs():
    data = Activities(Job("sotvae", "one_length", CTRANSLATE2, tiny=True))._workload
    symbols, model = data.task.target_dictionary.symbols, data.model.eval()
    context, comment = [9, 40, 7, EOS], [30, 8, 12]
    [found] = peer.convert(model, symbols, "float32").score_batch(
        *([[symbols[token] for token in tokens]] for tokens in (context, comment))
    )
    logits = model(torch.tensor([context]), torch.tensor([4]), torch.tensor([[EOS, *comment]]))[0]
    expected = logits[0].log_softmax(-1)[range(4), [*comment, EOS]]
    assert found.log_probs == pytest.approx(expected.tolist(), abs=1e-3)


@needs_peer
def test_both_sides_of_the_comparison_take_seven_steps_for_each_comment(monkeypatch):
    ours = Activities(Job("sotvae", "one_length", KIBITZ, tiny=True))
    model, rows = ours._workload.model, []
    step = model.step
    model.step = lambda state, tokens: rows.append(len(tokens)) or step(state, tokens)
    assert ours.one_length()() == 20 and rows == [20] * 7

    written, build = [], peer.writer

    def noting(*given):
        write = build(*given)
        return lambda moments: written.extend(write(moments)) or written

    monkeypatch.setattr(peer, "writer", noting)
    Activities(Job("sotvae", "one_length", CTRANSLATE2, tiny=True)).one_length()()
    assert [len(text.split()) for text in written] == [7] * 20


def test_a_small_size_trains_on_the_batches_of_its_own_recipe():
    work = Activities(Job("sarn_small", "training", KIBITZ, tiny=True)).work()
    assert work() == RECIPES["sarn_small"]["batch_size"]


def test_an_unknown_job_is_refused():
    assert "choose from training" in refusal("kibitz", "bench", "--only", "sleeping")
    flags = ("--models", "sarn_small", "--only", "ranking")
    assert "only in training" in refusal("kibitz", "bench", *flags)
