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
        assert now[member].split()[: len(parameters.split())] == parameters.split(), member


def test_commands_and_registered_names_keep_their_flags():
    now = flags()
    for name, then in THEN["flags"].items():
        assert set(then.split()) <= set(now[name].split()), name
