"""Every name, parameter and flag that a release offered is still there."""

import json
from pathlib import Path

import pytest

from tests.stored.offered import describe, flags

THEN = json.loads((Path(__file__).parent / "offered.json").read_text())


@pytest.mark.parametrize("name", THEN["names"])
def test_a_name_keeps_its_members_and_the_order_of_their_parameters(name):
    now = describe(name)
    for member, parameters in THEN["names"][name].items():
        then, names = parameters.split(), now[member].split()
        if then[-1:] == names[-1:] and then[-1:] in (["options"], ["ranking"]):
            then.pop()  # `**options` and `**ranking` stay last when a keyword is added
        assert names[: len(then)] == then, member


def test_commands_and_registered_names_keep_their_flags():
    now = flags()
    for name, then in THEN["flags"].items():
        assert set(then.split()) <= set(now[name].split()), name
