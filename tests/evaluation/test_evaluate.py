import json

import numpy as np
import pytest
from scipy.special import comb

from kibitz.errors import KibitzError
from kibitz.evaluation.candidates import build_ranking_task
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.protocol import Protocol, evaluate
from kibitz.evaluation.splits import open_split
from kibitz.pipeline.likelihood import Ranker
from tests.commands import ROOT, TINY_STOCK, in_process, refusal, run, train, write_rows
from tests.evaluation.scenes import prepare_scenes

RANKING = Protocol(limit=400, parts=["ranking"])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return prepare_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="module")
def stock(data):
    flags = ("--arch", *TINY_STOCK["transformer"].split(), "--max-update", 1, "--eval-limit", 8)
    return train(data, data.parent / "stock", *flags)[0]


def chance(true):
    """The MRR of the best of `true` among 100 in a random order."""
    ranks = np.arange(1, 101)
    return (comb(100 - ranks, true - 1) / comb(100, true) / ranks).sum()


def test_decoys_are_of_the_same_video_far_away_and_the_context_is_the_past(data):
    task = build_ranking_task(open_split(data, "test", 0), "same-video", 0, 1)
    assert (len(task.cases), task.skipped) == (2 * 197, 27)  # the short video has too few decoys

    def places(texts):
        return np.array([[int(word[1:]) for word in text.split()[:2]] for text in texts]).T

    for case, candidates in zip(task.cases, task.candidates, strict=True):
        videos, seconds = places(candidates)
        assert len(set(candidates)) == 100 and len(set(videos)) == 1
        assert sorted(abs(seconds - case.second).clip(max=31)) == [0, 0] + [31] * 98
        assert places(case.texts)[1].max() == case.second - 1


def test_the_published_protocol_leaks_and_the_default_does_not(data):
    honest = evaluate(data, [], "rarest", RANKING).as_json()
    leaky = evaluate(data, [], "rarest", Protocol(**vars(RANKING) | {"candidates": "livebot"}))
    assert honest["metrics"]["mrr"]["value"] == pytest.approx(chance(2), abs=0.03)
    assert honest["baselines"]["overlap"]["mrr"]["value"] > 2 * chance(2)
    assert leaky.as_json()["metrics"]["r@1"]["value"] == 100
    assert "leaks" in " ".join(leaky.notes) and "leaks" not in " ".join(honest["notes"])


def test_a_model_that_scores_all_alike_is_at_chance(data, stock, monkeypatch):
    def alike(self, examples, candidates, progress):
        return {self.scoring: [np.zeros(len(each)) for each in candidates]}

    monkeypatch.setattr(Ranker, "scores", alike)
    found = evaluate(data, [Entry("flat", stock)], None, RANKING).as_json()
    assert found["metrics"]["mrr"]["value"] == pytest.approx(chance(2), abs=0.03)


def test_several_models_give_one_table_with_paired_tests(demo, stock, tmp_path):
    paths = ("--path", f"ours={demo.checkpoint}", "--path", f"stock={stock},top_p=0.9")
    outputs = ("--html", tmp_path / "report.html", "--samples", tmp_path, "--json")
    labeller = tmp_path / "labeller"
    rows = map(json.loads, (demo.folder / "comments/train/train-00.jsonl").read_text().splitlines())
    labelled = [{"text": row["text"], "label": row["sentiment"]} for row in rows]
    run("kibitz", "label", "--fit", write_rows(tmp_path / "in", labelled), "--out", labeller)
    report = json.loads(
        run("kibitz", "evaluate", demo.data, *paths, *outputs, "--labeller", labeller).stdout
    )

    ours, other = report["models"]["ours"], report["models"]["stock"]
    assert ours["control"]["value"] > 90 > 45 > report["baselines"]["random"]["control"]["value"]
    assert ours["kl"]["low"] <= ours["kl"]["value"] <= ours["kl"]["high"] and "kl" not in other
    difference = report["differences"]["stock"]["bleu_ref@1"]["value"]
    assert difference == pytest.approx(other["bleu_ref@1"]["value"] - ours["bleu_ref@1"]["value"])
    assert "top_p=0.9" in report["signature"]
    assert "Nothing is ranked" in report["notes"][0]  # a toy video has only 60 different comments
    assert "<svg" in (page := (tmp_path / "report.html").read_text()) or "data:image" in page

    scored = json.loads(run("kibitz", "score", tmp_path / "ours.jsonl", "--json").stdout)
    assert scored["metrics"]["rouge_l"]["value"] == ours["rouge_l"]["value"]


def test_perplexity_is_near_the_entropy_that_the_toy_corpus_has(demo):
    """Given its context and frames, a comment is one of 15 verdicts, and has about 7.5 tokens."""
    found = evaluate(demo.data, [Entry("ours", demo.checkpoint)], None, Protocol(parts=["latents"]))
    assert 15 ** (1 / 7.7) < found.models[0].metrics["perplexity"].value < 15 ** (1 / 4)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{post},top_p=0.9", "is for post_commenting"),
        ("{video},colour=red", "no option 'colour'"),
        ("{video},beam=wide", "must be a number"),
        ("{video},scoring=best", "--scoring is one of"),
        ("overlap={video}", "two rows are called"),
    ],
)
def test_a_row_that_cannot_work_is_refused(demo, text, problem):
    text = text.format(post=demo.post_checkpoint, video=demo.checkpoint)
    with pytest.raises(KibitzError, match=problem):
        evaluate(demo.data, [Entry.parse(text, {})], None, Protocol())


def test_the_command_needs_a_row(demo):
    assert "--baseline" in refusal("kibitz", "evaluate", demo.data)


def test_each_row_and_the_signature_say_how_it_was_decoded():
    stored = ROOT / "tests/stored/version_1"
    rows = {
        "beam 10": "seq2seq_tiny.pt",
        "greedy under each latent": "sarn_tiny.pt",
        "top-p 0.5 under each latent + chosen": "sotvae.pt,top_p=0.5,oversample=2",
    }
    paths = [f"--path=m{at}={stored}/{path}" for at, path in enumerate(rows.values())]
    flags = ("--only", "writing", "--limit", 2, "--format", "markdown")
    printed = in_process("kibitz", "evaluate", stored / "post-data", *paths, *flags)
    for at, decoding in enumerate(rows):
        assert f"m{at} ({decoding})" in printed and f"m{at}:decoding={decoding}" in printed
