import pytest

import kibitz
from tests.serve.servers import Gate, serving


@pytest.fixture(scope="module")
def video_server(commenter):
    with serving(commenter) as client:
        yield client


@pytest.fixture(scope="module")
def post_server(replier):
    with serving(replier) as client:
        yield client


@pytest.fixture(scope="session")
def listener(demo):
    """This model reads speech, and no frames."""
    return kibitz.load(demo.speech_checkpoint, device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def speech_server(listener):
    with serving(listener) as client:
        yield client


def _gated(model, monkeypatch):
    monkeypatch.setattr(model, "write", gate := Gate(model.write))
    yield gate
    gate.open()


@pytest.fixture
def gate(commenter, monkeypatch):
    yield from _gated(commenter, monkeypatch)


@pytest.fixture
def speech_gate(listener, monkeypatch):
    yield from _gated(listener, monkeypatch)


@pytest.fixture
def post_gate(replier, monkeypatch):
    yield from _gated(replier, monkeypatch)
