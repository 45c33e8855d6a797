"""Several checkpoints under one name make one row."""

import json
import shutil
import weakref

import numpy as np
import pytest

from kibitz.errors import KibitzError
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.model_evaluator import ModelEvaluator
from kibitz.evaluation.protocol import Protocol, evaluate
from kibitz.metrics import average, compare, estimate, mean_of, perplexity_of, ratio_of
from tests.commands import TINY_STOCK, run, train
from tests.evaluation.scenes import prepare_scenes

SHORT = Protocol(limit=12)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return prepare_scenes(tmp_path_factory.mktemp("scenes"))


def trained(data, architecture, seed):
    flags = ("--arch", *architecture.split(), "--max-update", 1, "--eval-limit", 8, "--seed", seed)
    return train(data, data.parent / f"{architecture.split()[0]}-{seed}", *flags)[0]


@pytest.fixture(scope="module")
def seeds(data):
    return [trained(data, "sotvae_tiny", seed) for seed in (1, 2)]


def test_a_row_is_the_mean_and_spread_of_its_seeds_measured_alone(data, seeds, tmp_path):
    first, second = seeds
    rows = [f"both={first}", f"first={first}", f"second={second}", f"both={second}"]
    paths = [word for row in rows for word in ("--path", row)]
    flags = ("--limit", 12, "--json", "--samples", tmp_path)
    report = json.loads(run("kibitz", "evaluate", data, *paths, *flags).stdout)

    models = report["models"]
    assert report["seeds"] == {"both": 2, "first": 1, "second": 1}
    assert models["both"].keys() == models["first"].keys() >= {"mrr", "rouge_l", "perplexity"}
    assert models["both"]["perplexity"]["std"] > 0
    for key, figure in models["both"].items():
        alone = [models[name][key]["value"] for name in ("first", "second")]
        assert figure["by_seed"] == pytest.approx(alone)
        assert figure["value"] == pytest.approx(np.mean(alone))
        assert figure["std"] == pytest.approx(np.std(alone, ddof=1))
        difference = report["differences"]["first"][key]["value"]
        assert difference == pytest.approx(alone[0] - np.mean(alone), abs=1e-9)
    assert report["signature"].count("seeds=2") == 1
    saved = {name: (tmp_path / f"{name}.jsonl").read_text() for name in models}
    assert saved["both"] == saved["first"] != saved["second"]
    assert "first seed" in " ".join(report["notes"])


def test_one_model_is_in_memory_at_a_time(data, seeds, monkeypatch):
    models, alive, begin = [], [], ModelEvaluator.__init__

    def counting(self, entry, pipeline, *rest):
        models.append(weakref.ref(pipeline.model.network))
        alive.append(sum(model() is not None for model in models))
        begin(self, entry, pipeline, *rest)

    monkeypatch.setattr(ModelEvaluator, "__init__", counting)
    evaluate(data, [Entry("a", path) for path in seeds], None, SHORT)
    assert set(alive) == {1}


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        ("a={first}", "same checkpoint twice"),
        ("a={copy}", "same checkpoint twice"),
        ("a={second},top_p=0.9", "differ in the option top_p"),
        ("random={second}", "a trivial baseline"),
    ],
)
def test_what_is_not_another_seed_is_refused(data, seeds, tmp_path, second, problem):
    copy = shutil.copy(seeds[0], tmp_path)
    texts = [f"a={seeds[0]}", second.format(first=seeds[0], second=seeds[1], copy=copy)]
    with pytest.raises(KibitzError, match=problem):
        evaluate(data, [Entry.parse(text, {}) for text in texts], None, SHORT)


def test_two_architectures_are_not_seeds_of_one_row(data, seeds):
    entries = [Entry("a", seeds[0]), Entry("a", trained(data, TINY_STOCK["lstm"], 1))]
    with pytest.raises(KibitzError, match="not seeds of one setting"):
        evaluate(data, entries, None, SHORT)


def test_intervals_and_tests_are_those_of_the_seeds_mean():
    scores, other = np.split(np.random.default_rng(0).random((4, 60)), [3])
    groups, anchor = np.arange(60) // 3, mean_of(other[0])
    found, expected = average(list(map(mean_of, scores))), mean_of(scores.mean(0))
    assert vars(estimate(found, groups)) == pytest.approx(vars(estimate(expected, groups)))
    assert vars(compare(found, anchor, groups)) == pytest.approx(
        vars(compare(expected, anchor, groups))
    )


def test_figures_are_averaged_and_not_their_statistics():
    perplexities = [perplexity_of(np.log([each, each]), [1, 1]) for each in (2, 8)]
    assert average(perplexities).value == pytest.approx(5)  # pooling the nats would give 4
    assert average([ratio_of([1, 1], [2, 2]), ratio_of([0, 0], [0, 0])]).value == 0.25
