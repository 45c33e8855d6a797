import json
import os

import pytest
from typer.testing import CliRunner

from kibitz.cli.main import app
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.samples_report import trivial_baselines
from kibitz.metrics import Sample, read_samples, text_measures, write_samples
from tests.commands import refusal, run, write_rows
from tests.metrics.corpora import corpus

GOOD = '{"hypotheses": ["好看"], "references": ["真好看"]}\n'


def score(*arguments):
    return CliRunner().invoke(app, ["score", *map(str, arguments)], catch_exceptions=False).stdout


def read(tmp_path, text):
    (tmp_path / "s.jsonl").write_text(text, encoding="utf-8")
    return read_samples(tmp_path / "s.jsonl")


def test_json_has_every_metric_with_an_interval_and_baselines(tmp_path):
    samples = corpus("chinese")
    write_samples(tmp_path / "模型.jsonl", samples)
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = run(
        "kibitz", "score", tmp_path / "模型.jsonl", "--json", env=ascii_only, new_interpreter=True
    )
    report = json.loads(done.stdout)

    expected = {key: measure.value for key, measure in text_measures(samples).items()}
    assert {key: each["value"] for key, each in report["metrics"].items()} == expected
    assert all(each["low"] <= each["value"] <= each["high"] for each in report["metrics"].values())
    assert list(report["baselines"]) == list(report["differences"]) == ["random", "popular"]
    assert report["anchor"] == "模型.jsonl"
    assert report["signature"].startswith("lines:12|hypotheses:1-4|references:1-4|groups:12|tok:")


def test_bad_input_is_one_line_with_its_place(tmp_path):
    path = write_rows(tmp_path / "s.jsonl", [json.loads(GOOD), {"hypotheses": ["a"]}])
    assert refusal("kibitz", "score", path).startswith(
        f'error: {path}, line 2: has no "references"'
    )


def test_a_model_that_equals_the_references_beats_the_baselines(tmp_path):
    rows = [{"hyp": f"case{n} is w{n}", "ref": f"case{n} is w{n}"} for n in range(20)]
    table = score(write_rows(tmp_path / "s.jsonl", rows), "--format", "markdown")
    assert "| s.jsonl | 100.0 (100.0, 100.0) |" in table
    assert r"| random | 33.3\* (33.3, 33.3) |" in table
    assert "BLEU_self is left out" in table


@pytest.mark.parametrize(
    ("groups", "note"),
    [([None], "One line"), (["v", "v"], "of one group"), ([7, "7", "v", None], "only 3 lines")],
)
def test_too_little_to_resample_is_said(tmp_path, groups, note):
    rows = [{**json.loads(GOOD), "group": group} for group in groups]
    assert note in json.loads(score(write_rows(tmp_path / "s.jsonl", rows), "--json"))["notes"][0]


def test_vectors_add_three_metrics_and_say_what_they_cover(tmp_path):
    path, vectors = write_rows(tmp_path / "s.jsonl", [json.loads(GOOD)]), tmp_path / "zh.vec"
    vectors.write_text("好看 1 2\n", encoding="utf-8")
    report = json.loads(score(path, "--vectors", vectors, "--json"))
    assert report["metrics"]["greedy"]["value"] == pytest.approx(100)
    assert "|vectors:zh.vec@" in report["signature"]
    assert "cover only 67%" in report["notes"][-1]

    vectors.write_text("nice 1 2\n")
    with pytest.raises(InputError, match="check their language"):
        score(path, "--vectors", vectors)


@pytest.mark.parametrize(
    ("flags", "message"), [("--format word", "choose from"), ("--json --format latex", "disagree")]
)
def test_a_bad_format_is_refused_before_the_file_is_read(flags, message):
    with pytest.raises(KibitzError, match=message):
        score("absent.jsonl", *flags.split())


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"Hypotheses": ["2333"], "References": ["好"], "id": 4}\r\n\r\n',
        '{"prediction": "2333", "reference": "好"}',
        '{"hypotheses": [2333], "references": ["好", "", null]}',
    ],
)
def test_other_spellings_of_a_line(tmp_path, text):
    assert read(tmp_path, text) == [Sample(["2333"], ["好"])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"hypotheses": ["a"], "refer', "is not JSON"),
        ('{"hypotheses": [], "references": ["a"]}', "has no hypothesis"),
        ('{"hypotheses": ["a"], "references": [" "]}', "has no reference"),
        ('{"hypotheses": [["a", "b"]], "references": ["a"]}', "it must be a string"),
        ("""{"hypotheses": "['a', 'b']", "references": ["a"]}""", "list inside a string"),
        (json.dumps({"hypotheses": ["a"] * 201, "references": ["a"]}), "keep at most 200"),
        (json.dumps({"hypotheses": ["a" * 2001], "references": ["a"]}), "2,001 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_lines(tmp_path, line, message):
    with pytest.raises(InputError, match=f"s.jsonl, line 2: .*{message}"):
        read(tmp_path, GOOD + line)


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read(tmp_path, "\n")


@pytest.mark.parametrize("name", ["s.jsonl", "s.jsonl.gz"])
def test_written_samples_are_read_back(tmp_path, name):
    samples = [Sample(["好", ""], ["[doge]"], "first\nsecond", 0), Sample(["a"], ["b"], "", "BV1")]
    write_samples(tmp_path / name, samples)
    assert read_samples(tmp_path / name) == samples


def test_baselines_never_answer_a_case_with_what_only_it_holds():
    samples = [Sample(["x", "y"], [f"own {n}", "哈哈"]) for n in range(6)]
    baselines = trivial_baselines(samples, seed=0)
    for answers in baselines.values():
        assert [len(each.hypotheses) for each in answers] == [2] * 6
        assert not any(f"own {n}" in each.hypotheses for n, each in enumerate(answers))
    assert {each.hypotheses[0] for each in baselines["popular"]} == {"哈哈"}
