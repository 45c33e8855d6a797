from dataclasses import fields
from inspect import signature

import pytest

from kibitz.cli.comment import comment
from kibitz.cli.reply import reply
from kibitz.decoding.options import Options


@pytest.mark.parametrize("command", [comment, reply])
def test_the_commands_write_as_the_library_does(command):
    """The commands repeat the defaults of `Options`, so that `--help` need not import torch."""
    flags = signature(command).parameters
    shared = {each.name for each in fields(Options)} & flags.keys() - {"n", "block_words"}
    assert "steering" in shared
    assert Options(**{name: flags[name].default for name in shared}) == Options()
