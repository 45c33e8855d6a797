import gzip
import json
import pickle
from collections import Counter

import pytest

from kibitz.errors import InputError
from kibitz.formats.benchmarks.folder import find_splits, read_dictionary
from kibitz.formats.benchmarks.pickles import FeatureFile
from kibitz.formats.benchmarks.record import LIVEBOT, VIDEOIC, read_news, read_records
from tests.benchmark_files import write_dictionary
from tests.commands import write_rows

ROW = {"video": 7, "time": 3, "context": "最 近 <&&&> 较 远", "comment": "好 看"}


def read(tmp_path, rows, layout=LIVEBOT, classes=3):
    path, skipped = write_rows(tmp_path / "x.json", rows), Counter()
    return list(read_records(path, layout, classes, skipped)), +skipped


def test_livebot_counts_time_from_one_and_lists_the_nearest_comment_first(tmp_path):
    [record], skipped = read(tmp_path, [ROW])
    assert (record.video, record.second, record.context) == ("7", 2, ["较 远", "最 近"])
    assert [(each.text, each.sentiment) for each in record.comments] == [("好 看", None)]
    assert not (record.candidates or record.distances or skipped)


def test_videoic_orders_seconds_by_distance_and_leaves_out_the_moments_own(tmp_path):
    context = {"8": ["a"], "9": ["b", "c"], "10": ["好 看"], "11": ["d", ""], "13": ["e"], "7": []}
    [record], _ = read(tmp_path, [ROW | {"time": 10, "context": context}], VIDEOIC)
    assert record.second == 10
    assert (record.context, record.distances) == (list("eadcb"), [3, 2, 1, 1, 1])


@pytest.mark.parametrize(
    ("classes", "expected"), [(3, "2221111000"), (5, "4433221100"), (10, "9876543210")]
)
def test_skep_runs_from_positive_to_negative(tmp_path, classes, expected):
    records, _ = read(tmp_path, [ROW | {"skep": skep} for skep in range(10)], classes=classes)
    assert "".join(str(record.comments[0].sentiment) for record in records) == expected


@pytest.mark.parametrize(("skep", "expected"), [(0, [2, None]), ([0, 5, 9], [2, 0])])
def test_labels_stay_with_their_comments_when_one_is_skipped(tmp_path, skep, expected):
    [record], skipped = read(tmp_path, [ROW | {"comment": ["a", " ", "c"], "skep": skep}])
    assert [comment.sentiment for comment in record.comments] == expected
    assert skipped == {"empty comments": 1}


@pytest.mark.parametrize(
    ("candidate", "true", "kept"),
    [
        ({"b": 2, "a": 1, "c": 3}, "a", "bac"),
        ({"b": 1, "a": 1, "c": 3}, "ab", "bac"),
        ({"b": 1, "a": 1, "c": 1}, "a", "bac"),
        (["b", "", "a"], "a", "ba"),
        ({"b": 2, "c": 3}, "a", ""),
    ],
)
def test_candidates_keep_their_order_and_hold_a_true_comment(tmp_path, candidate, true, kept):
    [record], _ = read(tmp_path, [ROW | {"comment": "a", "candidate": candidate}])
    assert [comment.text for comment in record.comments] == list(true)
    assert record.candidates == list(kept)


@pytest.mark.parametrize(
    ("layout", "change", "problem"),
    [
        (LIVEBOT, {"time": 0}, "counts from 1"),
        (LIVEBOT, {"time": "soon"}, "is not a time"),
        (LIVEBOT, {"video": ""}, '"video" is empty'),
        (LIVEBOT, {"skep": 10}, "from 0 to 9"),
        (LIVEBOT, {"skep": [1, 2]}, "2 labels for 1 comments"),
        (LIVEBOT, {"candidate": "a"}, '"candidate" is'),
        (LIVEBOT, {"comment": [["好", "看"]]}, "must be a string"),
        (LIVEBOT, {"context": {"2": ["a"]}}, "kibitz prepare videoic"),
        (VIDEOIC, {"context": "a <&&&> b"}, "must be {second: \\[comments\\]}"),
    ],
)
def test_an_odd_record_is_skipped_and_many_are_named_by_line(tmp_path, layout, change, problem):
    with pytest.raises(InputError, match=rf"x\.json, line 2: record 2: .*{problem}"):
        read(tmp_path, [ROW | {"context": None}, ROW | change, ROW | change], layout)
    records, skipped = read(tmp_path, [ROW | change, ROW | {"context": None}], layout)
    assert (len(records), skipped.total()) == (1, 1)


NEWS = [{"src": f"新闻 {n} }}{{ ]", "tgt": "好 看"} for n in range(3)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in NEWS)


def news(tmp_path, content):
    (tmp_path / "x.json").write_bytes(content)
    return [{"src": r.post, "tgt": r.text} for r, _ in read_news(tmp_path / "x.json", None)]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(NEWS).encode(),
        json.dumps(NEWS, indent=2).replace("src", "SRC").encode(),
        json.dumps(NEWS, ensure_ascii=False).encode("utf-8-sig"),
        json.dumps(NEWS, ensure_ascii=False).encode("utf-16"),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
    ],
    ids=["array", "indented", "array-bom", "array-utf-16", "bom", "utf-16", "gzip"],
)
def test_arrays_and_lines_read_alike(tmp_path, content):
    assert news(tmp_path, content) == NEWS


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (json.dumps(NEWS).encode()[:-1], "record 4: is cut off"),
        (json.dumps(NEWS).encode()[:-4], "record 3: is cut off or not JSON"),
        (LINES.encode("gbk"), "save it as UTF-8"),
        (gzip.compress(LINES.encode())[:-9], "damaged gzip"),
        (b"<html>Not found</html>", "line 1: record 1: is not JSON"),
        (b'{"src": ' + b"[" * 100_000, "nested too deeply"),
        (b'{"title": "a"}', 'has no "src"'),
    ],
    ids=["open-array", "cut-off", "gbk", "gzip", "html", "deep", "keys"],
)
def test_a_damaged_file_says_what_is_wrong(tmp_path, content, problem):
    with pytest.raises(InputError, match=rf"x\.json.*{problem}"):
        news(tmp_path, content)


@pytest.mark.parametrize("odd", ['{"src": "cut', '{"title": "a"}', "null", "oops"])
def test_an_odd_article_leaves_the_others_with_their_own_images(tmp_path, odd):
    (tmp_path / "x.json").write_bytes(LINES.replace("\n", f"\n{odd}\n", 1).encode())
    (tmp_path / "x.img").write_bytes(pickle.dumps([[n, n] for n in range(4)]))
    images = FeatureFile(tmp_path / "x.img")
    found = list(read_news(tmp_path / "x.json", images, skipped := Counter()))
    assert [reply.post for reply, _ in found] == [row["src"] for row in NEWS]
    assert [features[0, 0] for _, features in found] == [0, 2, 3]
    assert skipped == {"odd records (malformed)": 1}


def test_videoic_takes_the_labelled_files_of_so_tvae_first(tmp_path):
    names = ["train-all10.json", "dev-all10.json", "test-all10.json"]
    for name in (*names, "train.json"):
        (tmp_path / name).touch()
    assert [path.name for path in find_splits(tmp_path, VIDEOIC.splits)] == names


def test_a_dictionary_loses_its_markers_and_what_cannot_be_a_word(tmp_path):
    path, skipped = tmp_path / "dict.json", Counter()
    write_dictionary(path, ["好", "\u3000", "啊"])
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert read_dictionary(path, skipped) == ["好", "啊"]
    assert skipped.total() == 1


@pytest.mark.parametrize("content", ["", "[]", '{"word2id": {"a": "b"}}', '{"word2id": {}}'])
def test_a_bad_dictionary_is_named(tmp_path, content):
    (tmp_path / "dict.json").write_text(content)
    with pytest.raises(InputError, match=r"dict\.json.*(is empty|not JSON|word2id)"):
        read_dictionary(tmp_path / "dict.json", Counter())
