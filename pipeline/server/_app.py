"""`aspectkit serve`."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectkit.errors import InputError
from aspectkit.pipeline.runtime._allocator import keep_kernels
from aspectkit.pipeline.server import _label_messages as label_sets
from aspectkit.pipeline.server import _messages as m
from aspectkit.pipeline.system._saved_model import AnySystem, read_system
from aspectkit.pipeline.system._system import System

_PAGE = Path(__file__).with_name("page.html")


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


def _answer(system: System, request: m.Reviews) -> m.Predictions:
    schema, texts = system.schema, request.texts
    probabilities = system.probabilities(texts)
    labels = system.decision.labels(probabilities)
    spans = system.evidence(texts, labels) if request.evidence else [{}] * len(texts)

    def verdict(row: int, aspect: int) -> m.Verdict:
        label = labels[row, aspect]
        result = m.Verdict(label=schema.classes[label], meaning=schema.meanings[label] or "other")
        if request.probabilities:
            result.probabilities = dict(zip(schema.class_names, probabilities[row, aspect].tolist(), strict=True))
        if aspect in spans[row]:
            start, end = spans[row][aspect]
            result.evidence = m.Evidence(start=start, end=end, text=texts[row][start:end])
        return result

    return m.Predictions(
        predictions=[
            m.Prediction(aspects={name: verdict(row, aspect) for aspect, name in enumerate(schema.aspects)})
            for row in range(len(texts))
        ]
    )


def make_app(system: AnySystem) -> FastAPI:
    # The interactive pages are off because they load their scripts from the internet.
    app = FastAPI(title="aspectkit", version="1", docs_url=None, redoc_url=None)
    app.add_middleware(_BodyLimit)
    # A prediction uses every core, and torch keeps buffers for each thread that calls it. So one thread makes them all.
    predictor = ThreadPoolExecutor(1)
    refusals: dict[int | str, dict[str, Any]] = {status: {"model": m.Problem} for status in (400, 413, 422)}

    @app.exception_handler(RequestValidationError)
    def explain(request: Request, failure: RequestValidationError) -> JSONResponse:
        error = failure.errors()[0]
        place = ".".join(map(str, error["loc"])).encode(errors="replace").decode()
        return JSONResponse({"detail": f"{place}: {error['msg']}"}, 422)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(_PAGE.read_text(encoding="utf-8"))

    if not isinstance(system, System):

        @app.get("/health")
        async def label_health() -> label_sets.LabelHealth:
            """What the model labels, and the server's limits."""
            return label_sets.health(system)

        @app.post("/predict", responses=refusals, response_model_exclude_none=True)
        async def predict_labels(request: m.Reviews) -> label_sets.LabelPredictions:
            """Label a batch of texts."""
            return await asyncio.wrap_future(predictor.submit(label_sets.answer, system, request))

        return app

    @app.get("/health")
    async def health() -> m.Health:
        """The model's aspects and labels, and the server's limits."""
        schema = system.schema
        return m.Health(status="ok", aspects=list(schema.aspects), classes=list(schema.classes), limits=m.Limits())

    @app.post("/predict", responses=refusals, response_model_exclude_none=True)
    async def predict(request: m.Reviews) -> m.Predictions:
        """Label a batch of reviews."""
        return await asyncio.wrap_future(predictor.submit(_answer, system, request))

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
    uvicorn.Server(uvicorn.Config(make_app(system), log_level="warning")).run([listener])
