"""A kill or a full disk in the middle of a write leaves the earlier output whole."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kibitz.outputs import whole_folder

# Python ignores the signal that a file-size limit sends, and gets an error as from a full disk.
# With the signal's default back, the process dies at that very write.
COMMAND = """
import signal, sys
from kibitz.cli.main import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv.pop(1)))
main()
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
@pytest.mark.parametrize("command", ["prepare", "comment"])
def test_the_earlier_output_stays(demo, tmp_path, command, killed):
    comments = demo.folder / "comments"
    shutil.copytree(demo.data, tmp_path / "data")
    (tmp_path / "track.xml").write_text("the earlier track")
    before = contents(tmp_path)
    arguments = {
        "prepare": ["danmaku", comments, "--tokenizer", "space", "--out", "data"],
        "comment": [
            demo.checkpoint,
            "--comments",
            comments / "test/test-00.jsonl",
            "--out",
            "track.xml",
        ],
    }[command]

    done = subprocess.run(
        [
            sys.executable,
            "-B",
            "-c",
            COMMAND,
            "SIG_DFL" if killed else "SIG_IGN",
            command,
            *arguments,
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )

    after = contents(tmp_path)
    assert {path: after[path] for path in before} == before
    if killed:
        assert done.returncode == -signal.SIGXFSZ and len(after) > len(before)
    else:
        assert done.returncode == 1 and after == before
        assert "error: " in done.stderr and "Traceback" not in done.stderr


def test_an_interruption_between_the_two_renames_brings_the_earlier_folder_back(
    tmp_path, monkeypatch
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/earlier").write_text("kept")
    before, rename = contents(tmp_path), Path.rename

    def interrupted(source, target):
        if source.name == "new":
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), whole_folder(tmp_path / "out", lambda _: True) as folder:
        (folder / "later").touch()
    assert contents(tmp_path) == before
