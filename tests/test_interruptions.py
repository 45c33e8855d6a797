"""A kill or a full disk in the middle of a write leaves the earlier output whole."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kibitz.outputs import atomic_folder

# Python ignores the signal that a file-size limit sends, and gets an error as from a full disk.
# With the signal's default back, the process dies at that very write.
COMMAND = """
import signal, sys
from kibitz.cli.main import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv.pop(1)))
main()
"""
ARGUMENTS = {
    "prepare": "danmaku src --tokenizer space --out data",
    "comment": "model.pt --comments src/test/test-00.jsonl -n 9 --out track.xml",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])
@pytest.mark.parametrize("command", ARGUMENTS)
def test_the_earlier_output_stays(demo, tmp_path, command, killed):
    shutil.copytree(demo.data, tmp_path / "data")
    shutil.copytree(demo.folder / "comments", tmp_path / "src")
    shutil.copy(demo.checkpoint, tmp_path / "model.pt")
    (tmp_path / "track.xml").write_text("the earlier track")
    before = contents(tmp_path)

    handler = "SIG_DFL" if killed else "SIG_IGN"
    done = subprocess.run(
        [sys.executable, "-B", "-c", COMMAND, handler, command, *ARGUMENTS[command].split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)),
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
    with (
        pytest.raises(KeyboardInterrupt),
        atomic_folder(tmp_path / "out", lambda _: True) as folder,
    ):
        (folder / "later").touch()
    assert contents(tmp_path) == before
