"""The client of an OpenAI-compatible chat endpoint. The official library retries, and obeys Retry-After."""

import os
import re
import ssl
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

from aspectkit.errors import AspectkitError, InputError
from aspectkit.pipeline.llm._prompt import Prompt
from aspectkit.support._extras import require

KEY_VARIABLE = "OPENAI_API_KEY"
MAX_CONCURRENCY = 64
RETRIES = 3
RATE_LIMIT_WAITS = (10.0, 20.0, 40.0, 60.0)  # seconds; they outlast a limit that is counted by the minute
NO_CONNECTION = "no connection"
LOCAL_HOST = re.compile(r"(.*\.)?localhost\.?|127\.[\d.]+|::1?|0\.0\.0\.0")  # servers often print the last as theirs

_MESSAGE_CHARACTERS = 300
_OWN_FIELDS = ("model", "messages", "stream")
_ABOUT_THE_LENGTH = re.compile(r"max_.*tokens|context")
_ABOUT_THE_FORMAT = re.compile(r"response.format|json.(schema|object|mode)", re.IGNORECASE)


class NoReplyError(AspectkitError):
    """One request failed, and the next may not."""


class Endpoint:
    """A model at a URL. `timeout` is in seconds, for each try. `extra_body` has further fields for each request."""

    def __init__(
        self, url: str, model: str, concurrency: int, timeout: float, max_tokens: int, extra_body: Mapping[str, Any]
    ) -> None:
        parts = _split_url(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # with no password or key
        self.model = model
        self.concurrency = concurrency
        self.max_tokens = max_tokens
        self.extra_body = dict(extra_body)
        if not model.strip():
            raise InputError("the language model's name is empty. Give the name that the endpoint knows it by.")
        if not 1 <= concurrency <= MAX_CONCURRENCY:
            raise InputError(f"the concurrency must be from 1 to {MAX_CONCURRENCY}, not {concurrency}.")
        if not 0 < timeout <= 86_400:
            raise InputError(f"the timeout must be more than 0 seconds and at most a day, not {timeout:g}.")
        if max_tokens < 1:
            raise InputError(f"the token limit must be at least 1, not {max_tokens}.")
        if not self.extra_body.keys().isdisjoint(_OWN_FIELDS):
            raise InputError(f"the extra body fields cannot be any of {', '.join(_OWN_FIELDS)}.")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has. Copy the key again.")
        self._openai = require("openai", "llm")
        query = dict(parse_qsl(parts.query))
        self.client = self._openai.OpenAI(
            base_url=parts._replace(query="", fragment="").geturl(),
            api_key=self._key or "none",  # local servers need no key, but the client does
            default_query=query,
            default_headers={"api-key": self._key} if "api-version" in query else None,  # Azure's way
            timeout=timeout,
            max_retries=RETRIES,
            http_client=_http_client(self._openai, parts.hostname or ""),
        )
        self._accepted: dict[str, Any] | None = None
        self.stopped = threading.Event()  # once it is set, no request waits out a rate limit
        self.usage: list[tuple[int, int]] = []  # each reply's tokens in and out, as the endpoint counted them

    def ask(self, prompt: Prompt, review: str) -> tuple[str, bool]:
        """The reply, and whether a token limit or a filter cut it. After any error but NoReplyError, ask no more."""
        openai = self._openai
        try:
            completion = self._complete(prompt, review)
            if usage := completion.usage:
                self.usage.append((int(usage.prompt_tokens or 0), int(usage.completion_tokens or 0)))
            choice = completion.choices[0]
            content = choice.message.content or ""
            if not isinstance(content, str):  # some reasoning models give their thinking and their text as parts
                content = "".join(part.get("text", "") for part in content)
            return content, choice.finish_reason in ("length", "content_filter")
        except openai.APITimeoutError:
            raise NoReplyError("no reply in time") from None
        except openai.APIConnectionError:
            raise NoReplyError(NO_CONNECTION) from None
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.message) from None
        except (AttributeError, LookupError, TypeError, ValueError):  # the client checks nothing
            raise NoReplyError("an answer that is no chat completion") from None

    def _complete(self, prompt: Prompt, review: str) -> Any:
        """Ask with the fields that were last accepted, and with plainer ones for as long as they are refused."""
        fields = self._accepted
        if fields is None:
            fields = {"response_format": prompt.response_format(), "temperature": 0, "max_tokens": self.max_tokens}
        waits = list(RATE_LIMIT_WAITS)
        while True:
            try:
                completion = self.client.chat.completions.create(
                    model=self.model, messages=prompt.messages(review), extra_body=fields | self.extra_body
                )
            except self._openai.RateLimitError as error:
                if error.code == "insufficient_quota" or not waits or self.stopped.wait(waits.pop(0)):
                    raise
            except self._openai.APIStatusError as error:
                guess = self._accepted is None and error.status_code in (400, 422)
                plainer = _plainer(fields, error.message, guess)
                if plainer == fields:
                    raise
                fields = plainer
            else:
                self._accepted = fields
                return completion

    def _failure(self, status: int, message: str) -> AspectkitError:
        message = message.replace(self._key, "[the key]") if self._key else message
        message = "".join(filter(str.isprintable, message))[:_MESSAGE_CHARACTERS]
        answer = f"{self.address} answered {status} ({message})."
        if status in (401, 403):
            return InputError(f"{answer} {'Check' if self._key else 'Set'} the key in {KEY_VARIABLE}.")
        if status in (404, 405):
            return InputError(f"{answer} Check the model's name, and the URL, which usually ends in /v1.")
        if status < 400:
            return InputError(f"{answer} Redirects are not followed: give the endpoint's own URL.")
        if status in (402, 429):
            return AspectkitError(f"{answer} Its limit is reached: wait, or lower --concurrency.")
        return NoReplyError(f"status {status} ({message})")


def _plainer(fields: dict[str, Any], refusal: str, guess: bool) -> dict[str, Any]:
    """The fields to try after a refusal. With `guess`, one that names no field is blamed on the format."""
    fields = dict(fields)
    if "temperature" in fields and "temperature" in refusal:
        del fields["temperature"]
    elif "max_tokens" in fields and "max_completion_tokens" in refusal:  # OpenAI's reasoning models
        fields["max_completion_tokens"] = fields.pop("max_tokens")
    elif (limits := fields.keys() & {"max_tokens", "max_completion_tokens"}) and _ABOUT_THE_LENGTH.search(refusal):
        del fields[limits.pop()]  # it is more than the model allows, so the server's own limit applies
    elif "enable_thinking" in refusal:  # Qwen's service thinks only in a streamed reply
        fields["enable_thinking"] = False
    elif "response_format" in fields and (guess or _ABOUT_THE_FORMAT.search(refusal)):
        refused = fields.pop("response_format")
        if refused["type"] == "json_schema":
            fields["response_format"] = {"type": "json_object"}
    return fields


def _split_url(url: str) -> SplitResult:
    """The parts of the base URL, which may have been given with the path of a chat completion."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise InputError("the endpoint must be a URL such as http://127.0.0.1:8080/v1.")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions"))


def _http_client(openai: Any, host: str) -> Any:
    """It follows no redirect, and never sends the reviews for a local model through a proxy."""
    if LOCAL_HOST.fullmatch(host):
        return openai.DefaultHttpxClient(follow_redirects=False, trust_env=False, verify=ssl.create_default_context())
    try:
        return openai.DefaultHttpxClient(follow_redirects=False)
    except (ImportError, ValueError):
        raise InputError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names a proxy that cannot be used. Its URL must begin with http://, "
            'https:// or socks5://, and the last needs: pip install ".[llm]"'
        ) from None
