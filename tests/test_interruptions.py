"""A kill or a full disk in the middle of a write leaves the earlier output whole."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from itertools import count

import pytest

from kibitz.errors import InputError
from kibitz.outputs import atomic_file, atomic_folder
from tests.commands import in_process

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
def test_the_earlier_output_stays(demo, tmp_path, command, killed, monkeypatch):
    shutil.copytree(demo.data, tmp_path / "data")
    shutil.copytree(demo.folder / "comments", tmp_path / "src")
    shutil.copy(demo.checkpoint, tmp_path / "model.pt")
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        in_process("kibitz", "comment", *ARGUMENTS["comment"].replace("-n 9", "-n 1").split())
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
        [error] = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        assert error.endswith(f"'{ARGUMENTS[command].split()[-1]}'")
        assert "Traceback" not in done.stderr


def own(path):
    return path.name.startswith("own")


def write_folder(out, text, meanwhile=lambda: None):
    with atomic_folder(out, own) as folder:
        for name in ("own-a", "own-b", f"own-{text}"):
            (folder / name).write_text(text)
        meanwhile()


def texts(folder):
    return [path.read_text() for path in folder.glob("*")]


def is_killed_at(step, work):
    """Do the work in a fork, which dies without any clean-up before that call to the system."""
    if not (child := os.fork()):
        steps = count()

        def die(event, _):
            if event.startswith(("open", "os.", "ctypes.dlsym")) and next(steps) == step:
                os._exit(9)

        try:
            sys.addaudithook(die)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.parametrize("can_swap", [True, False], ids=["one swap", "two renames"])
def test_a_kill_at_any_step_leaves_a_whole_folder_and_the_next_run_clears_up(
    tmp_path, monkeypatch, can_swap
):
    if not can_swap:
        monkeypatch.setattr("kibitz.outputs._exchange", lambda *_: False)
    out, seen = tmp_path / "out", set()
    for step in count():
        write_folder(out, "old")
        if not is_killed_at(step, lambda: write_folder(out, "new")):
            break
        left = texts(out)
        seen.add(" ".join(left))
        with pytest.raises(ZeroDivisionError):  # even a run that fails must clear up
            write_folder(out, "failed", lambda: 1 / 0)
        assert texts(out) == (left or ["old"] * 3) and list(tmp_path.iterdir()) == [out]
    assert seen == {"old old old", "new new new"} | (set() if can_swap else {""})


def test_the_next_write_clears_what_a_killed_write_of_a_file_left(tmp_path):
    def write(text):
        with atomic_file(tmp_path / "track.xml") as path:
            path.write_text(text)

    for step in count():
        write("old")
        assert texts(tmp_path) == ["old"]
        if not is_killed_at(step, lambda: write("new")):
            break
        assert (tmp_path / "track.xml").read_text() in ("old", "new")
    assert step > 3 and texts(tmp_path) == ["new"]


def test_a_file_that_arrives_after_the_last_check_is_put_back(tmp_path, monkeypatch):
    from kibitz.outputs import _exchange

    def late_exchange(new, out):
        (out / ".notes").write_text("mine")
        return _exchange(new, out)

    write_folder(tmp_path / "out", "old")
    monkeypatch.setattr("kibitz.outputs._exchange", late_exchange)
    write_folder(tmp_path / "out", "new")
    assert sorted(texts(tmp_path / "out")) == ["mine", "new", "new", "new"]


def test_a_second_run_leaves_a_running_one_alone(tmp_path):
    def second_run():
        with pytest.raises(InputError, match="being written by another run"):
            write_folder(tmp_path / "out", "second")
        write_folder(tmp_path / "beside", "second")

    write_folder(tmp_path / "out", "first", second_run)
    assert texts(tmp_path / "out") == ["first"] * 3
