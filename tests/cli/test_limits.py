from typing import get_type_hints

import pytest
import typer

from kibitz.cli.main import app
from kibitz.errors import KibitzError
from tests.commands import in_process, write_rows

NUMBERS = (int, float, int | None, float | None)
NEEDED = {"out": "out.ass", "target": "out.ass", "scale": "reading"}


@pytest.mark.parametrize(
    "flags",
    [
        "--every 0",
        "--every 100000000000",
        "--density nan",
        "--no-repeat-ngram 1000",
        f"--seed {10**400}",
        "--beam 100 --oversample 20 -n 1000",
        "--allow everything",
    ],
    ids=lambda flags: flags[:20],
)
def test_an_option_past_its_limit_is_refused_before_the_model_is_opened(flags, tmp_path):
    out = ("--out", tmp_path / "track.jsonl")
    with pytest.raises(KibitzError, match=flags.split()[0]):
        in_process("kibitz", "comment", "no-model.pt", *out, *flags.split())


def commands(group, line=()):
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        yield from commands(command, (*line, name)) if is_group else [((*line, name), command)]


def test_every_number_of_every_command_has_limits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "in.jsonl", [{"post": "a", "time": 1, "text": "b", "comments": ["b"]}])
    tried, accepted = 0, []
    for line, command in commands(typer.main.get_command(app)):
        for needed in (each for each in command.params if each.required):
            line += (needed.opts[0],) * needed.opts[0].startswith("-")
            line += (NEEDED.get(needed.name, "in.jsonl"),)
        line = tuple(x.replace(".ass", ".mp4") for x in line) if "render" in line else line
        types = get_type_hints(command.callback)
        numbers = (x for x in command.params if types.get(x.name) in NUMBERS)
        for flag in (each.opts[0] for each in numbers):
            for value in [-(10**30)] if flag == "--max-delay" else [-(10**30), 10**30]:
                with pytest.raises(Exception) as refused:
                    in_process("kibitz", *line, flag, value)
                said = getattr(refused.value, "format_message", refused.value.__str__)()
                tried += 1
                if flag.strip("-")[:5] not in said:
                    accepted.append((line[:2], flag, value, said))
    assert tried > 50 and accepted == []
