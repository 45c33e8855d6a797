import pytest

from tests.serve.servers import serving


@pytest.fixture(scope="module")
def video_server(commenter):
    with serving(commenter) as client:
        yield client


@pytest.fixture(scope="module")
def post_server(replier):
    with serving(replier) as client:
        yield client
