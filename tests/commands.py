"""The real commands, as the tests run them."""

import contextlib
import io
import json
import subprocess
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[1]
USER_DIR = ROOT / "user_dir"


def command_line(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def run(program, *arguments, ok=True, **options):
    done = subprocess.run(
        command_line(program, *arguments), capture_output=True, text=True, **options
    )
    assert (done.returncode == 0) == ok, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def refusal(program, *arguments, **options):
    """The one line with which a command turns bad input down."""
    stderr = run(program, *arguments, ok=False, **options).stderr
    assert "Traceback" not in stderr
    [line] = [line for line in stderr.splitlines() if line.startswith("error: ")]
    return line


def fairseq(command, data, *arguments):
    """What `fairseq-COMMAND` prints, run in this process to save its seconds of start-up."""
    argv = [command, str(data), "--user-dir", str(USER_DIR), *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), contextlib.redirect_stdout(io.StringIO()) as printed:
        import_module(f"fairseq_cli.{command}").cli_main()
    return printed.getvalue()


def train(data, save_dir, *arguments):
    """Run fairseq-train, and return its checkpoint and the records of its log."""
    done = run(
        "fairseq-train",
        *(data, "--user-dir", USER_DIR, "--save-dir", save_dir, "--log-format", "json"),
        *arguments,
    )
    lines = (line.partition(" | {") for line in done.stdout.splitlines())
    records = [json.loads("{" + rest) for _, _, rest in lines if rest.startswith('"epoch"')]
    return Path(save_dir, "checkpoint_last.pt"), records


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
