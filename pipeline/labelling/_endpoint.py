"""An OpenAI-compatible endpoint, through the official client. The client retries, and obeys Retry-After."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from aspectkit.errors import AspectkitError, InputError
from aspectkit.pipeline.labelling._prompt import Prompt
from aspectkit.support._console import note
from aspectkit.support._extras import require

KEY_VARIABLE = "OPENAI_API_KEY"
MAX_CONCURRENCY = 64
RETRIES = 3
NO_CONNECTION = "no connection"

_MESSAGE_CHARACTERS = 300


class NoReplyError(AspectkitError):
    """One request failed, and the next may not."""


@dataclass(frozen=True)
class Reply:
    """A `cut` one was stopped by a token limit or a filter. The tokens are as the endpoint counted them, or 0."""

    text: str
    cut: bool
    tokens_in: int = 0
    tokens_out: int = 0


class Endpoint:
    """`timeout` is in seconds, for each try of a request."""

    def __init__(self, url: str, model: str, concurrency: int, timeout: float) -> None:
        self.address = _checked_address(url)
        self.model = model
        self.concurrency = concurrency
        if not model.strip():
            raise InputError("the language model's name is empty. Give the name that the endpoint knows it by.")
        if not 1 <= concurrency <= MAX_CONCURRENCY:
            raise InputError(f"the concurrency must be from 1 to {MAX_CONCURRENCY}, not {concurrency}.")
        if not 0 < timeout <= 86_400:
            raise InputError(f"the timeout must be more than 0 seconds and at most a day, not {timeout:g}.")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has. Copy the key again.")
        self._openai = require("openai", "llm")
        self._client = self._openai.OpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # local servers need no key, but the client does
            timeout=timeout,
            max_retries=RETRIES,
            http_client=self._openai.DefaultHttpxClient(follow_redirects=False),  # reviews go nowhere else
        )
        self._refused: set[str] = set()

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: Prompt, review: str) -> Reply:
        """Any error but NoReplyError means that further requests are useless."""
        openai = self._openai
        try:
            return _reply_of(self._complete(prompt, review))
        except openai.APITimeoutError:
            raise NoReplyError("no reply in time") from None
        except openai.APIConnectionError:
            raise NoReplyError(NO_CONNECTION) from None
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.message) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NoReplyError("an answer that is no chat completion") from None

    def _complete(self, prompt: Prompt, review: str) -> Any:
        """Reasoning models refuse a temperature, and some endpoints know JSON but no schema. Both say so."""
        refused = set(self._refused)
        options: dict[str, Any] = {"response_format": {"type": "json_object"}}
        if "response_format" not in refused:
            schema = {"name": "labels", "strict": True, "schema": prompt.schema()}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        if "temperature" not in refused:
            options["temperature"] = 0
        try:
            return self._client.chat.completions.create(model=self.model, messages=prompt.messages(review), **options)
        except (self._openai.BadRequestError, self._openai.UnprocessableEntityError) as error:
            named = {name for name in options if name in error.message.replace("json_schema", "response_format")}
            if named <= refused:
                raise
            if "response_format" in named - self._refused:
                note(
                    f"{self.address} takes no schema, so it is asked for plain JSON. Replies are checked all the same."
                )
            self._refused |= named
        return self._complete(prompt, review)

    def _failure(self, status: int, message: str) -> AspectkitError:
        message = message.replace(self._key, "[the key]") if self._key else message
        message = "".join(filter(str.isprintable, message))[:_MESSAGE_CHARACTERS]
        answer = f"{self.address} answered {status} ({message})."
        if status in (401, 403):
            return InputError(
                f"{answer} The key is read from {KEY_VARIABLE}{'' if self._key else ', which is not set'}."
            )
        if status in (404, 405):
            return InputError(f"{answer} Check the model's name, and the URL, which usually ends in /v1.")
        if status < 400:
            return InputError(f"{answer} Redirects are not followed: give the endpoint's own URL.")
        if status in (402, 429):
            return AspectkitError(f"{answer} Its limit is reached: wait, or lower --concurrency.")
        return NoReplyError(f"status {status} ({message})")


def _checked_address(url: str) -> str:
    """The URL as messages show it: without a password or a query, which may hold a key."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise InputError("the endpoint must be a URL such as http://127.0.0.1:8080/v1.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _reply_of(completion: Any) -> Reply:
    """The client checks nothing, so an answer of another shape fails here."""
    choice = completion.choices[0]
    text = choice.message.content
    return Reply(
        text if isinstance(text, str) else "",
        choice.finish_reason in ("length", "content_filter"),
        int(getattr(completion.usage, "prompt_tokens", None) or 0),
        int(getattr(completion.usage, "completion_tokens", None) or 0),
    )
