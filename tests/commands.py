"""The real commands, as the tests run them."""

import contextlib
import io
import json
import logging
import re
import subprocess
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from unittest import mock

from tests.forking import run_forked

ROOT = Path(__file__).parents[1]
USER_DIR = ROOT / "user_dir"

_NARROW = "--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --decoder-embed-dim 32"
_BLOCKS = (
    "--encoder-ffn-embed-dim 48 --decoder-ffn-embed-dim 48 "
    "--encoder-attention-heads 2 --decoder-attention-heads 2"
)
TINY_STOCK = {
    "transformer": f"transformer {_NARROW} {_BLOCKS} --dropout 0",
    "lstm": f"lstm {_NARROW} --decoder-out-embed-dim 32 --dropout 0",
    "lightconv": f"lightconv {_NARROW} {_BLOCKS} --dropout 0 "
    "--encoder-kernel-size-list 3 --decoder-kernel-size-list 3",
}


def command_line(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def run(program, *arguments, ok=True, new_interpreter=False, **options):
    line = command_line(program, *arguments)
    if new_interpreter:
        done = subprocess.run(line, capture_output=True, text=True, **options)
    else:
        done = run_forked(line, **options)
    assert (done.returncode == 0) == ok, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def refusal(program, *arguments, **options):
    """The one line with which a command turns bad input down."""
    stderr = run(program, *arguments, ok=False, **options).stderr
    assert "Traceback" not in stderr
    [line] = [line for line in stderr.splitlines() if line.startswith("error: ")]
    return line


def in_process(program, *arguments):
    """Return what a command prints, run in this process to save its seconds of start-up."""
    from fairseq import checkpoint_utils

    vars(checkpoint_utils.save_checkpoint).pop("best", None)  # left by an earlier run
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    argv = [program, *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), contextlib.redirect_stdout(printed):
        if program == "kibitz":
            import_module("kibitz.cli.main").app(standalone_mode=False)
        else:
            import_module(program.replace("-", "_cli.")).cli_main()
    return printed.buffer.getvalue().decode()


def fairseq(command, data, *arguments):
    return in_process(f"fairseq-{command}", data, "--user-dir", USER_DIR, *arguments)


def train(data, save_dir, *arguments):
    """Run fairseq-train in this process, and return its checkpoint and the records of its log."""
    lines = io.StringIO()
    handler, root = logging.StreamHandler(lines), logging.getLogger()
    with mock.patch.object(root, "handlers", [handler]):
        root.setLevel(logging.INFO)
        fairseq("train", data, "--save-dir", save_dir, "--log-format", "json", *arguments)
    return Path(save_dir, "checkpoint_last.pt"), log_records(lines.getvalue())


def log_records(log):
    return [json.loads(record) for record in re.findall(r'\{"epoch".*', log)]


def printed_lines(output, kind="D"):
    """fairseq's `D-7<tab>score<tab>text` lines as {7: [text, ...]}."""
    lines = defaultdict(list)
    for line in output.splitlines():
        if line.startswith(f"{kind}-"):
            name, *_, text = line.split("\t")
            lines[int(name[2:])].append(text)
    return dict(lines)


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
