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


@pytest.fixture
def gate(commenter, monkeypatch):
    monkeypatch.setattr(commenter, "write", gate := Gate(commenter.write))
    yield gate
    gate.open()
