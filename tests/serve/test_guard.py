import pytest
from typer.testing import CliRunner
from websockets.exceptions import InvalidStatus

from kibitz.cli.main import app
from kibitz.serve.guard import Access
from kibitz.serve.limits import MAX_BODY
from tests.serve.servers import serving


def test_an_oversized_body_is_413_whether_or_not_it_states_its_length(video_server):
    fitting = b"{}".ljust(MAX_BODY)
    assert video_server.send("/v1/comments", fitting)[0] == 200
    assert video_server.send("/v1/comments", fitting * 3, Connection="close")[0] == 413
    assert video_server.send("/v1/comments", iter([fitting, b" "]))[0] == 413


def test_other_sites_cannot_call_a_local_server(video_server):
    video_server.call("/v1/comments", {}, Origin=video_server.url.rstrip("/"))
    for origin in ("https://other.invalid", "http://127.0.0.1:1", "null"):
        video_server.call("/v1/comments", {}, 403, Origin=origin)
        with pytest.raises(InvalidStatus, match="403"), video_server.live(origin=origin):
            pass
    video_server.call("/health", None, 403, Host="other.invalid", Origin="http://other.invalid")
    for host in ("localhost", "localhost:8000", "[::1]", "[::1]:8000"):
        video_server.call("/health", Host=host)


def test_a_server_opened_to_the_network_answers_to_any_name(commenter):
    with serving(commenter, Access(local=False)) as server:
        server.call("/health", Host="kibitz.invalid")


def test_a_token_guards_all_but_the_page_and_its_description(commenter):
    with serving(commenter, Access("s3cret")) as server:
        for path in ("/", "/static/page.js", "/health", "/openapi.json"):
            assert server.send(path)[0] == 200
        for path in ("/v1/comments", "/v1/comments?token=s3cret", "/player/read?name=a.xml"):
            server.call(path, {}, 401)
        for wrong in ("Bearer s3cre", "Bearer é", "Bearer", "s3cret"):
            server.call("/v1/comments", {}, 401, Authorization=wrong)
        server.call("/v1/comments", {}, Authorization="Bearer s3cret", Host="proxy.invalid")
        with pytest.raises(InvalidStatus, match="403"), server.live("?token=wrong"):
            pass
        with server.live("?token=s3cret") as socket:
            socket.send('{"type": "tick", "time": 0}')
            assert "forecast" in socket.recv()


def test_the_command_refuses_a_taken_port_and_an_empty_token(video_server):
    for flags, message in {f"--port={video_server.port}": "listen", "--token=": "token"}.items():
        assert message in str(CliRunner().invoke(app, ["serve", "model", flags]).exception)
