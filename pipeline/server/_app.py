"""`aspectkit serve`."""

import socket
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectkit.errors import InputError
from aspectkit.pipeline.runtime._allocator import keep_kernels
from aspectkit.pipeline.server import _messages as m
from aspectkit.pipeline.server._batching import Batcher
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.system._system import System

_PAGE = Path(__file__).with_name("page.html")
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


def _check(system: System[Any], request: m.Reviews) -> None:
    try:
        for number, text in enumerate(request.texts):
            system.task.check_text(text, f"body.texts.{number}")
    except InputError as error:
        raise HTTPException(422, str(error)) from None


def make_app(system: System[Any]) -> FastAPI:
    # The interactive pages are off because they load their scripts from the internet.
    app = FastAPI(title="aspectkit", version="1", docs_url=None, redoc_url=None)
    app.add_middleware(_BodyLimit)
    batcher = Batcher(system)
    refusals: dict[int | str, dict[str, Any]] = {status: {"model": m.Problem} for status in (400, 413, 422)}

    @app.exception_handler(RequestValidationError)
    def explain(request: Request, failure: RequestValidationError) -> JSONResponse:
        error = failure.errors()[0]
        place = ".".join(map(str, error["loc"])).encode(errors="replace").decode()
        return JSONResponse({"detail": f"{place}: {error['msg']}"}, 422)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(_PAGE.read_text(encoding="utf-8"))

    describe, answers = m.MESSAGES[system.schema.kind]
    description = describe(system)

    @app.get("/health", response_model=type(description))
    async def health() -> Any:
        """What the model labels, and the server's limits."""
        return description

    @app.post("/predict", response_model=answers, responses=refusals, response_model_exclude_none=True)
    async def predict(request: m.Reviews) -> Any:
        """Label a batch of reviews."""
        _check(system, request)
        return {"predictions": await batcher.answers(request)}

    return app


def serve(model: Path, host: str, port: int, device: str) -> None:
    keep_kernels(8)  # hardly two requests have the same shape
    system = read_system(model, device)
    system.probabilities(["好"])  # loads the dictionaries, which the first request would wait for
    six = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if six else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port} ({error.strerror}). Choose another --port.") from None
    print(f"Serving at http://{f'[{host}]' if six else host}:{listener.getsockname()[1]}/", flush=True)
    settings = uvicorn.Config(make_app(system), log_level="warning", timeout_graceful_shutdown=_SECONDS_TO_FINISH)
    uvicorn.Server(settings).run([listener])
