"""`aspectkit serve`: a model over HTTP, with a page to try it on."""

import ipaddress
import re
import socket
from collections.abc import Collection
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectkit.errors import InputError
from aspectkit.features.tables._plain_text import review_text
from aspectkit.pipeline.report._page import TEMPLATES, Wording, render
from aspectkit.pipeline.runtime._allocator import keep_kernels
from aspectkit.pipeline.server import _messages as m
from aspectkit.pipeline.server._batching import Batcher
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.system._system import System

_SECONDS_TO_FINISH = 3  # for the open requests after SIGTERM; a stalled upload would never end


class _BodyLimit:
    """Counts the bytes as they come, since a chunked request declares no length."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > m.MAX_BODY_BYTES:
                raise HTTPException(413, f"the body is over the limit of {m.MAX_BODY_BYTES:,} bytes")
            return message

        await self.app(scope, counted, send)


class _KnownHosts:
    """Refuses a request to any other name, by which a web page could reach this server (DNS rebinding).

    An address cannot be rebound, so all are taken. Starlette's TrustedHostMiddleware has no way to say that.
    """

    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self.app, self.names = app, {"localhost", *map(str.lower, names)}

    def _knows(self, header: str) -> bool:
        name = re.sub(r":\d+$", "", header).strip("[]").lower()
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self.names
        return True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and not self._knows(Headers(scope=scope).get("host", "")):
            app = JSONResponse({"detail": "unknown Host. To serve under that name, give it to --allow-host."}, 400)
        await app(scope, receive, send)


def _check(system: System[Any], request: m.Reviews) -> None:
    try:
        for number, text in enumerate(request.texts):
            system.task.check_text(text, f"body.texts.{number}")
    except InputError as error:
        raise HTTPException(422, str(error)) from None


def make_app(system: System[Any], host_names: Collection[str] = ()) -> FastAPI:
    # The interactive pages are off because they load their scripts from the internet.
    app = FastAPI(title="aspectkit", version="1", docs_url=None, redoc_url=None)
    app.add_middleware(_BodyLimit)
    app.add_middleware(_KnownHosts, host_names)
    batcher = Batcher(system)
    refusals: dict[int | str, dict[str, Any]] = {status: {"model": m.Problem} for status in (400, 413, 422)}

    @app.exception_handler(RequestValidationError)
    def explain(request: Request, failure: RequestValidationError) -> JSONResponse:
        error = failure.errors()[0]
        place = ".".join(map(str, error["loc"])).encode(errors="replace").decode()
        return JSONResponse({"detail": f"{place}: {error['msg']}"}, 422)

    describe, answers = m.MESSAGES[system.schema.kind]
    description = describe(system)
    html = render("served.html", Wording("served", "en"), TEMPLATES / "served.js", model=description.model_dump())

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html)

    @app.get("/health", response_model=type(description))
    async def health() -> Any:
        """What the model labels, and the server's limits."""
        return description

    @app.post("/predict", response_model=answers, responses=refusals, response_model_exclude_none=True)
    async def predict(request: m.Reviews) -> Any:
        """Label a batch of reviews."""
        _check(system, request)
        texts = list(map(review_text, request.texts))
        predictions = await batcher.answers(request.model_copy(update={"texts": texts}))
        for answer, sent, text in zip(predictions, request.texts, texts, strict=True):
            answer["read"] = None if system.reads(text) else False
            answer["text"] = None if text == sent else text
        return {"predictions": predictions}

    return app


def serve(model: Path, host: str, port: int, device: str, host_names: Collection[str]) -> None:
    keep_kernels(8)  # hardly two requests have the same shape
    system = read_system(model, device)
    system.probabilities(["好"])  # loads the dictionaries, which the first request would wait for
    six = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if six else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port} ({error.strerror}). Choose another --port.") from None
    print(f"Serving at http://{f'[{host}]' if six else host}:{listener.getsockname()[1]}/", flush=True)
    app = make_app(system, [host, socket.gethostname(), *host_names])
    settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_SECONDS_TO_FINISH)
    uvicorn.Server(settings).run([listener])
