import re
import subprocess
import sys
from pathlib import Path

import pytest

from kibitz.cli.convert import convert
from kibitz.errors import KibitzError
from kibitz.formats import Comment, read_comments, write_comments
from kibitz.formats.ass import SPEED, WIDTH
from tests.commands import in_process

XML = '<i><d p="2,1">b & c</d><d p="1,1">a</d><d p="1,7">[0]</d><d/><d/></i>'


def run(*arguments: Path | str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "kibitz", "convert", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_convert_writes_and_reports(tmp_path):
    source, target = tmp_path / "in.xml", tmp_path / "new" / "out.jsonl"
    source.write_text(XML)
    result = run(source, target)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr == f"wrote 2 comments to {target}; skipped 3 (2 empty, 1 drawing code)\n"
    assert target.read_text() == '{"time": 1.0, "text": "a"}\n{"time": 2.0, "text": "b & c"}\n'


def test_columns_are_given_by_flag(tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.srt"
    source.write_text("at,said\n1:23.5,a")
    run(source, target, "--time-column", "at", "--text-column", "said")
    assert target.read_text() == "1\n00:01:23,500 --> 00:01:27,500\na\n\n"


def test_the_unit_of_time_is_given_by_flag(tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.jsonl"
    source.write_text("at,text\n4200,a")
    run(source, target, "--time-column", "at", "--time-unit", "cs")
    assert target.read_text() == '{"time": 42.0, "text": "a"}\n'
    with pytest.raises(KibitzError, match="one of s, ds, cs, ms, not 'min'"):
        convert(source, target, time_unit="min")


def test_a_flood_in_ass_is_kept_whole_unless_thinning_is_asked_for(tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.ass"
    source.write_text("time,text\n" + "1,一二三四五六七八九十一\n" * 300 + "60,later")

    def delays():
        starts = re.findall(r"move\((\d+)", target.read_text())
        return [(int(start) - WIDTH) / SPEED for start in starts]

    # Each of the 24 lanes takes one of these comments every 2 seconds.
    said = run(source, target, "--max-delay", "3").stderr
    assert delays() == [0] * 24 + [2] * 24 + [0]
    assert re.search("252 of 301 comments did not fit.*\nwrote 49 comments", said)
    assert re.search("252 comments wait.* up to 24 s.*\nwrote 301", run(source, target).stderr)
    assert (len(delays()), max(delays())) == (301, 24)
    with pytest.raises(KibitzError, match="--max-delay is 0 or more"):
        convert(source, target, max_delay=-1)


def test_bad_input_is_one_line_and_no_output(tmp_path):
    source, target = tmp_path / "in.jsonl", tmp_path / "out.xml"
    source.write_text('\n{"time": "soon", "text": "a"}')
    result = run(source, target)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {source}, line 2: 'soon' is not a time")
    assert result.stderr.count("\n") == 1
    assert not target.exists()


@pytest.mark.parametrize("suffix", [".ass", ".srt", ".vtt", ".xml", ".csv"])
def test_origins_survive_a_conversion_and_the_way_back(tmp_path, suffix):
    comments = [Comment(1, "a"), Comment(2, "b", generated=True)]
    comments.append(Comment(3, "c", generated=True, retrieved=True))
    write_comments(tmp_path / "in.jsonl", comments)
    in_process("kibitz", "convert", tmp_path / "in.jsonl", track := tmp_path / f"track{suffix}")
    in_process("kibitz", "convert", track, tmp_path / "back.jsonl")
    assert read_comments(tmp_path / "back.jsonl").comments == comments
    if suffix in (".ass", ".srt", ".vtt"):
        last = track.read_text().strip().splitlines()[-1]
        assert "retrieved" in last and "generated" not in last.lower()
