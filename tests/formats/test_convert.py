import subprocess
import sys
from pathlib import Path

import pytest

from kibitz.cli.convert import convert
from kibitz.errors import InputError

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


def test_bad_input_is_one_line_and_no_output(tmp_path):
    source, target = tmp_path / "in.jsonl", tmp_path / "out.xml"
    source.write_text('\n{"time": "soon", "text": "a"}')
    result = run(source, target)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {source}, line 2: 'soon' is not a time")
    assert result.stderr.count("\n") == 1
    assert not target.exists()


def test_the_input_is_never_overwritten(tmp_path):
    source = tmp_path / "in.xml"
    source.write_text(XML)
    with pytest.raises(InputError, match="also the input"):
        convert(source, source)
    assert source.read_text() == XML
