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

from kibitz.errors import InputError, KibitzError
from kibitz.formats import read_comments
from kibitz.process import user_dir_path

_MODULES = {"kibitz": "kibitz", "fairseq-train": "fairseq_cli.train"}
_SHOWN_SECONDS, _SHOWN_LINES = (10, 20, 40), 5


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
        _comment_on_speech(folder)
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
    _run(folder, f"{_train_command('data')} --arch stream_lm_tiny", log="train.log")
    _run(folder, "kibitz fit-reranker data checkpoints/checkpoint_last.pt --moments 300")
    _run(folder, "kibitz index data checkpoints/checkpoint_last.pt")
    _run(
        folder,
        f"kibitz comment checkpoints/checkpoint_last.pt --video {video} --comments {viewers} "
        "--source written --sentiment all -n 2 --seed 1 --out track.jsonl",
    )
    print("With real comments, leave --source out, and fitting ones are also retrieved.")
    print("A toy video has so few that any which fits would be a copy of its viewers'.")

    real, track = (read_comments(folder / name).comments for name in (viewers, "track.jsonl"))
    for second in _SHOWN_SECONDS:
        last = [comment for comment in real if comment.time < second][-1]
        print(f"\nAt 0:{second} of an unseen video the ball is {colours[second]}.")
        print(f"  the last viewer      {last.text}")
        for comment in track:
            if second <= comment.time < second + 2:
                print(f"  generated, {comment.sentiment:<9} {comment.text}")


def _comment_on_speech(folder: Path) -> None:
    from kibitz.demo.talks import LINE_SECONDS, write_shows

    write_shows(folder / "shows")
    subtitles = "shows/test/test-00.srt"
    _run(folder, "kibitz prepare danmaku shows --subtitles shows --out show-data --tokenizer space")
    training = f"{_train_command('show-data')} --arch stream_lm_tiny --save-dir show-checkpoints"
    _run(folder, training, log="show-train.log")
    _run(
        folder,
        f"kibitz comment show-checkpoints/checkpoint_last.pt --subtitles {subtitles} --seed 1 "
        "--oversample 1 --latent-temperature 0.5 --out show-track.jsonl",
    )
    print("\nThis show has no viewers yet. The model reads its subtitles, and sets the pace too.")
    lines, track = (
        read_comments(folder / name).comments for name in (subtitles, "show-track.jsonl")
    )
    for line in lines[:_SHOWN_LINES]:
        after = [each.text for each in track if 2 <= each.time - line.time < LINE_SECONDS + 2]
        print(f"  said at 0:{line.time:02.0f}   {line.text}")
        print(f"    generated {len(after):>2}, such as: {' / '.join(after[:2])}")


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
