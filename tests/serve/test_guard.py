from contextlib import closing
from http.client import HTTPConnection

import pytest
from typer.testing import CliRunner
from websockets.exceptions import InvalidStatus

from kibitz.cli.main import app
from kibitz.serve.guard import Access, parse_origin
from kibitz.serve.limits import MAX_BODY
from tests.serve.servers import serving, tick

OWN_PAGE = "http://localhost:5173"


def from_page(server, origin, method="POST", body="{}", **headers):
    """Call as a browser does for a page. Return the status, and the site that may read it."""
    headers |= {"Origin": origin, "Content-Type": "application/json"}
    if method == "OPTIONS":
        headers["Access-Control-Request-Method"], body = "POST", None
        headers["Access-Control-Request-Headers"] = "authorization,content-type"
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, "/v1/comments", body, headers)
        response = connection.getresponse()
        return response.status, response.getheader("Access-Control-Allow-Origin")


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
    assert from_page(video_server, OWN_PAGE, "OPTIONS") == (403, None)
    for host in ("localhost", "localhost:8000", "[::1]", "[::1]:8000"):
        video_server.call("/health", Host=host)


def test_an_allowed_site_calls_the_api_and_the_socket_and_no_other_does(commenter):
    with serving(commenter, Access(origins=(OWN_PAGE,))) as server:
        for method in ("OPTIONS", "POST"):
            assert from_page(server, OWN_PAGE, method) == (200, OWN_PAGE)
        assert from_page(server, OWN_PAGE, body='{"n": 0}') == (422, OWN_PAGE)
        assert from_page(server, OWN_PAGE, Host="other.invalid")[0] == 403
        with server.live(origin=OWN_PAGE) as socket:
            assert tick(socket, 0)["type"] == "comments"
        for other in ("https://localhost:5173", "http://localhost:517", OWN_PAGE + "0", "null"):
            assert from_page(server, other, "OPTIONS") == (400, None)
            assert from_page(server, other) == (403, None)
            with pytest.raises(InvalidStatus, match="403"), server.live(origin=other):
                pass


@pytest.mark.parametrize("allowed", [OWN_PAGE, "*"])
def test_an_allowed_site_still_needs_the_token(commenter, allowed):
    with serving(commenter, Access("s3cret", origins=(allowed,))) as server:
        assert from_page(server, OWN_PAGE, "OPTIONS") == (200, allowed)
        assert from_page(server, OWN_PAGE) == (401, allowed)
        assert from_page(server, OWN_PAGE, Authorization="Bearer s3cret") == (200, allowed)
        with pytest.raises(InvalidStatus, match="403"), server.live(origin=OWN_PAGE):
            pass


def test_the_command_passes_origins_on_as_browsers_spell_them(commenter, monkeypatch):
    def build_app(model, access, **options):
        raise LookupError(access.origins)

    monkeypatch.setattr("kibitz.load", lambda *arguments, **options: commenter)
    monkeypatch.setattr("kibitz.serve.app.build_app", build_app)
    flags = ["--allow-origin=HTTPS://Own.invalid:443/", f"--allow-origin={OWN_PAGE}"]
    error = CliRunner().invoke(app, ["serve", "model", "--port=0", *flags]).exception
    assert error.args == (("https://own.invalid", OWN_PAGE),)
    assert parse_origin("http://[::1]:443", False) == "http://[::1]:443"
    assert parse_origin("*", True) == "*"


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


def test_the_command_refuses_a_taken_port_an_empty_token_and_what_is_no_origin(video_server):
    faults = {f"--port={video_server.port}": "listen", "--token=": "token"}
    faults["--allow-origin=*"] = "needs a --token"
    for origin in ("null", "localhost:5173", OWN_PAGE + "/page.html", "https://*.own.invalid"):
        faults[f"--allow-origin={origin}"] = "a site with no path"
    for flags, message in faults.items():
        assert message in str(CliRunner().invoke(app, ["serve", "model", flags]).exception)
