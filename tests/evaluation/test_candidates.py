"""These tests check each protocol's decoys, and the fallback where there are no later ones."""

import json

import numpy as np
import pytest

from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.posts import prepare_posts
from kibitz.corpus.preparation import Settings
from kibitz.evaluation.candidates import build_ranking_task
from kibitz.evaluation.protocol import Protocol, evaluate
from kibitz.evaluation.splits import open_split
from tests.benchmark_files import write_livebot
from tests.commands import run, write_rows
from tests.evaluation.scenes import prepare_scenes


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return prepare_scenes(tmp_path_factory.mktemp("scenes"))


def places(texts):
    return np.array([[int(word[1:]) for word in text.split()[:2]] for text in texts]).T


def ranked(data, **changes):
    return evaluate(data, [], "overlap", Protocol(parts=["ranking"], limit=30, **changes))


def test_later_decoys_are_over_30_seconds_ahead_so_no_history_holds_them(data):
    task = build_ranking_task(open_split(data, "test", 400), "later", 0, 1)
    # 98 decoys take 49 seconds, so seconds 3 to 120 of a video of 200 have enough.
    assert (len(task.cases), task.skipped) == (2 * 118, 2 * 79 + 27)
    for case, candidates in zip(task.cases, task.candidates, strict=True):
        videos, seconds = places(candidates)
        assert len(set(candidates)) == 100 and set(videos) == set(places(case.texts)[0])
        assert sorted((seconds - case.second).clip(max=31)) == [0, 0] + [31] * 98
        assert set(case.texts).isdisjoint(candidates)


def test_a_later_comment_that_repeats_the_context_is_still_a_decoy(tmp_path):
    texts = ["again"] * 5 + ["true"] + ["filler"] * 30 + [f"w{n}" for n in range(98)] + ["again"]
    rows = [{"time": second, "text": text} for second, text in enumerate(texts)]
    write_rows(tmp_path / "src/test/0.jsonl", rows)
    for split in ("train", "valid"):
        own = [{"time": second, "text": f"{split} {second}"} for second in range(40)]
        write_rows(tmp_path / "src" / split / f"{split}.jsonl", own)
    prepare_danmaku(tmp_path / "src", tmp_path / "data", Settings("space", 300))
    task = build_ranking_task(open_split(tmp_path / "data", "test"), "later", 0, 1)
    assert [case.second for case in task.cases] == [5]
    assert "again" in task.cases[0].texts and "again" in task.candidates[0]


def test_later_is_the_default_and_says_what_it_skipped(data):
    flags = ("--baseline", "overlap", "--only", "ranking", "--limit", 0, "--json")
    report = json.loads(run("kibitz", "evaluate", data, *flags).stdout)
    assert "moments:236|" in report["signature"]
    assert (
        "candidates:later" in report["signature"] and "candidates:later" in ranked(data).signature
    )
    assert "Skipped 185 moments" in report["notes"][0] and "later" in report["notes"][0]


@pytest.mark.parametrize(("name", "cases"), [("same-video", "034458b0"), ("livebot", "92d4bdfd")])
def test_the_other_protocols_keep_their_cases_and_candidates(data, name, cases):
    assert f"cases:{cases}|candidates:{name}|" in ranked(data, candidates=name).signature


def test_videos_too_short_for_later_decoys_get_same_video_ones_and_a_note(tmp_path):
    data = prepare_scenes(tmp_path, test_seconds=[82])
    default, named = ranked(data), ranked(data, candidates="same-video")
    assert default.signature == named.signature and default.baselines == named.baselines
    assert "--candidates same-video" in default.notes[0] and default.notes[1:] == named.notes


def write_posts(folder):
    for split in ("train", "valid", "test"):
        rows = [
            {"post": f"{split} post {post}", "comments": [f"{split} {post} w{n}" for n in range(5)]}
            for post in range(30)
        ]
        write_rows(folder / "src" / f"{split}.jsonl", rows)
    prepare_posts(folder / "src", folder / "data", Settings("space", 300))


def write_records(folder):
    source = write_livebot(folder / "src")
    rows = [
        {"video": 6, "time": 1 + n // 2, "context": "小猫 来 了", "comment": [f"w{n}"], "skep": 4}
        for n in range(240)
    ]
    write_rows(
        source / "test-candidate-skep10.json",
        [row | {"candidate": {row["comment"][0]: 1, "other": 2}} for row in rows],
    )
    run("kibitz", "prepare", "livebot", source, "--out", folder / "data")


@pytest.mark.parametrize("write", [write_posts, write_records])
def test_data_with_no_timeline_gets_the_same_video_task_under_that_name(write, tmp_path):
    write(tmp_path)
    default = ranked(tmp_path / "data")
    assert default == ranked(tmp_path / "data", candidates="same-video")
    assert "candidates:same-video" in default.signature
