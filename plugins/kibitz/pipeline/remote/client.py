"""This module sends chat requests through the official client, to one address and no other."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from kibitz.decoding.options import Connection
from kibitz.errors import KibitzError, ServerError, import_extra
from kibitz.formats import clean_text

logger = logging.getLogger(__name__)

KEY, OPENAI_KEY = "KIBITZ_API_KEY", "OPENAI_API_KEY"
NO_PICTURES = "The server does not take pictures for this model, so it writes without them."
_RETRIES = 3  # the client's own, after a time-out, a lost connection, 408, 409, 429 or 5xx
# The client also adds an account's headers from the environment, which are for OpenAI alone.
_PLAIN_HEADERS = ("host", "accept", "content-", "user-agent", "x-stainless-")  # by their starts
_OPTIONAL = ("seed", "temperature", "top_p")  # some servers refuse these
_MESSAGES = ("message", "error", "detail")
_POLICY_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_ADVICE = {
    401: f"Set {KEY} to a key for this server.",
    403: f"Is {KEY} a key that may use this model?",
    404: "Check the model's name, and the address, which usually ends in /v1.",
    429: "Try again later.",
}

Messages = Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Completion:
    """A Completion is a server's answer to one request."""

    text: str = ""
    is_cut: bool = False  # it reached the limit of tokens
    is_refused: bool = False


def key_for(base_url: str) -> str | None:
    """Return the key that may be sent to an address. OpenAI's own goes to no other host."""
    address = urlsplit(base_url)
    key = os.environ.get(name := KEY, "").strip()
    if not key and _is_openai(base_url):
        key = os.environ.get(name := OPENAI_KEY, "").strip()
    if not all("!" <= letter <= "~" for letter in key):
        raise KibitzError(f"{name} may hold only ASCII letters, digits and signs, with no space")
    if key and address.scheme != "https" and not _is_nearby(base_url):
        raise KibitzError(
            f"{name} would travel to {address.hostname} unencrypted; use https, or unset it"
        )
    return key or None


def _is_openai(base_url: str) -> bool:
    return urlsplit(base_url).hostname == "api.openai.com"


def _is_nearby(base_url: str) -> bool:
    """Tell whether an address is on this machine, or on a private network."""
    host = urlsplit(base_url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


class ChatClient:
    """A ChatClient asks one model of one server. It learns what that server does not accept."""

    def __init__(self, name: str, connection: Connection) -> None:
        self.name, self.connection, self._url = name, connection, str(connection.base_url)
        self.takes_pictures: bool | None = None  # until an answer shows it
        self._refused: set[str] = set()  # parameters
        self._key, openai = key_for(self._url), import_extra("openai", "openai")
        hook = partial(_limit_headers, key=self._key, keeps_all=_is_openai(self._url))
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key="unused",  # or else it would take OpenAI's key from the environment
            timeout=connection.timeout,
            max_retries=_RETRIES,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not _is_nearby(self._url),  # a proxy cannot reach this machine
                event_hooks={"request": [hook]},
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatClient, (self.name, self.connection)  # a pickle must not hold the key

    def complete(self, messages: Messages, plain: Messages, **parameters: Any) -> Completion:
        """Answer `messages`, or `plain`, the same without pictures, if the server takes none."""
        if messages == plain or self.takes_pictures is False:
            return self._request(plain, parameters)
        try:
            completion = self._request(messages, parameters)
        except ServerError as error:
            # Servers refuse a picture with 400, 404, 413, 415, 422 or 500, each in its own words.
            if error.status in (None, 401, 403, 429, 502, 503, 504):
                raise
            completion = self._request(plain, parameters)
            if self.takes_pictures is None:
                self.takes_pictures = False
                logger.warning(NO_PICTURES)
        else:
            self.takes_pictures = True
        return completion

    def _request(self, messages: Messages, parameters: dict[str, Any]) -> Completion:
        import openai

        refused = set(self._refused)  # another thread may add to it
        sent = {k: v for k, v in parameters.items() if v is not None and k not in refused}
        if "max_tokens" in refused:
            sent["max_completion_tokens"] = parameters["max_tokens"]
        create: Any = self._client.chat.completions.with_raw_response.create
        # The client's errors hold the request and its key, so none is chained to ours.
        try:
            response = create(model=self.name, messages=messages, **sent).http_response
        except openai.APITimeoutError:
            problem = f"gave no answer within {self.connection.timeout:g} s; see --timeout"
            raise self._error(problem) from None
        except openai.APIConnectionError as error:
            raise self._error(f"cannot be reached ({error.__cause__}); is it running?") from None
        except openai.APIStatusError as error:
            if error.code in _POLICY_CODES:
                return Completion(is_refused=True)
            status, said = error.status_code, _explanation(error.body)
            if status in (400, 422) and (named := _blamed(said, sent)):
                self._refused.update(named)
                return self._request(messages, parameters)
            advice = "Kibitz follows no redirect." if status < 400 else _ADVICE.get(status, "")
            raise self._error(f"answered {status}", said, advice, status) from None
        return self._completion(response)

    def _completion(self, response: Any) -> Completion:
        try:
            body = response.json()
            if error := body.get("error"):  # a gateway may report a failure with status 200
                raise self._error("reported an error", _explanation(error))
            if not body["choices"]:
                return Completion()
            message, reason = body["choices"][0]["message"], body["choices"][0].get("finish_reason")
            if isinstance(text := message.get("content") or "", list):
                text = "".join(part["text"] for part in text if part["type"] == "text")
            is_refused = bool(message.get("refusal")) or reason == "content_filter"
            return Completion(text.strip(), reason == "length", is_refused)
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = "did not answer in OpenAI's chat protocol; its address usually ends in /v1"
            raise self._error(problem) from None

    def _error(
        self, problem: str, said: str = "", advice: str = "", status: int | None = None
    ) -> ServerError:
        if self._key:  # a server may quote the key that it refuses
            problem, said = (text.replace(self._key, "[the key]") for text in (problem, said))
        quoted = f": {clean_text(said)[:300].rstrip('.')}" if said else ""
        return ServerError(f"{self._url} {problem}{quoted}{advice and '. '}{advice}", status)


def _limit_headers(request: Any, key: str | None, keeps_all: bool) -> None:
    for name in list(request.headers):
        if name == "authorization" or not (keeps_all or name.startswith(_PLAIN_HEADERS)):
            del request.headers[name]
    if key:
        request.headers["authorization"] = f"Bearer {key}"


def _explanation(body: Any) -> str:
    """Return the message in an error's body, whose shape differs from server to server."""
    while isinstance(body, dict) and (inner := next(filter(None, map(body.get, _MESSAGES)), None)):
        body = inner
    return str(body or "")


def _blamed(said: str, sent: dict[str, Any]) -> list[str]:
    """Return the parameters that an error names, and that a request can do without."""
    renamed = ["max_tokens"] * ("max_completion_tokens" in said)
    return [name for name in (*_OPTIONAL, *renamed) if name in sent and name in said]
