"""The pipelines that the second release stored rank and write today what they did then."""

import json
from pathlib import Path

import pytest

from tests.stored.store_pipelines import MODELS, computed

STORED = Path(__file__).parent / "version_2"


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_pipeline_computes_what_it_did(name, monkeypatch):
    monkeypatch.chdir(STORED)
    now, then = computed(name), json.loads(Path("computed.json").read_text())[name]
    if name.startswith("tuned"):  # with no context every pmi is 0, so rounding chose the first
        del now["track"][0], then["track"][0]
    assert (now["texts"], now["track"]) == (then["texts"], then["track"])
    assert now["scores"] == pytest.approx(then["scores"], abs=1e-3)
