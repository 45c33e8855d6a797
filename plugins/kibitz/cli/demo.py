"""`kibitz demo` runs the main job from start to end, with the commands that a user would type."""

import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from kibitz.cli.flags import user_dir_path
from kibitz.errors import InputError, KibitzError
from kibitz.formats import read_comments

_MODULES = {"kibitz": "kibitz", "fairseq-train": "fairseq_cli.train"}
_SHOWN_SECONDS = (10, 20, 40)


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the corpus, model and track in a new folder.")
    ] = None,
) -> None:
    """Train on small synthetic corpora, then print comments and replies. Needs no download."""
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(out, "is not empty; name a new folder")
    with ExitStack() as stack:
        folder = out or Path(stack.enter_context(TemporaryDirectory(prefix="kibitz-demo-")))
        print("All data in this demo is synthetic: toy videos, and texts made from templates.")
        print(f"The commands run in {folder}" + ("" if out else "; --out DIR would keep it"))
        _comment_on_videos(folder)
        _reply_to_posts(folder)


def _comment_on_videos(folder: Path) -> None:
    from kibitz.demo.videos import write_corpus

    colours = write_corpus(folder)["test/test-00"]
    viewers, video = "comments/test/test-00.jsonl", "videos/test/test-00.mp4"
    _run(
        folder,
        "kibitz prepare danmaku comments --out data --videos videos --frame-encoder pixels "
        "--tokenizer space",
    )
    _run(folder, f"{_train_command('data')} --arch sotvae_tiny", log="train.log")
    _run(
        folder,
        f"kibitz comment checkpoints/checkpoint_last.pt --video {video} --comments {viewers} "
        "--sentiment all -n 2 --seed 1 --out track.jsonl",
    )

    real, track = (read_comments(folder / name).comments for name in (viewers, "track.jsonl"))
    for second in _SHOWN_SECONDS:
        last = [comment for comment in real if comment.time < second][-1]
        print(f"\nAt 0:{second} of an unseen video the ball is {colours[second]}.")
        print(f"  the last viewer      {last.text}")
        for comment in track:
            if second <= comment.time < second + 2:
                print(f"  generated, {comment.sentiment:<9} {comment.text}")


def _reply_to_posts(folder: Path) -> None:
    from kibitz.demo.posts import write_posts

    write_posts(folder / "posts" / "posts.jsonl")
    _run(folder, "kibitz prepare posts posts --out post-data --tokenizer space")
    training = f"{_train_command('post-data')} --arch sarn_tiny --save-dir post-checkpoints"
    _run(folder, training, log="post-train.log")
    post = "my neighbour made pancakes"
    _run(folder, f"kibitz reply post-checkpoints/checkpoint_last.pt '{post}' -n 5 --seed 1")


def _train_command(data: str) -> str:
    return f"fairseq-train {data} --user-dir {shlex.quote(str(user_dir_path()))}"


def _run(folder: Path, command: str, log: str | None = None) -> None:
    """Print a command and run it. With `log`, its output goes there, and shows only on failure."""
    print(f"\n$ {command}" + (f" > {log}" if log else ""), flush=True)
    program, *arguments = shlex.split(command)
    finished = subprocess.run(
        [sys.executable, "-m", _MODULES[program], *arguments],
        cwd=folder,
        # A model this small gains nothing from threads, and the frame cache goes with the folder.
        env=os.environ
        | {"OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(folder.resolve() / "cache")},
        stdout=subprocess.PIPE if log else None,
        stderr=subprocess.STDOUT if log else None,
    )
    if log:
        (folder / log).write_bytes(finished.stdout)
    if finished.returncode:
        sys.stderr.buffer.write((finished.stdout or b"")[-4000:])
        raise KibitzError(f"{program} failed")
