"""Every name, parameter and flag that a release offered is still there."""

import json
from inspect import Parameter
from pathlib import Path

import pytest

from tests.stored.offered import flags, signatures

THEN = json.loads((Path(__file__).parent / "offered.json").read_text())


@pytest.mark.parametrize("name", THEN["names"])
def test_a_name_keeps_its_members_and_the_order_of_their_parameters(name):
    members = signatures(name)
    for member, parameters in THEN["names"][name].items():
        then, now = parameters.split(), members[member]
        if then and then[-1] in now and now[then[-1]].kind is Parameter.VAR_KEYWORD:
            then.pop()  # `**options` stays last when a keyword is added
        assert list(now)[: len(then)] == then, member


def test_commands_and_registered_names_keep_their_flags():
    now = flags()
    for name, then in THEN["flags"].items():
        assert set(then.split()) <= set(now[name].split()), name
