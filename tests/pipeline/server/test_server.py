"""The server, and its page in a browser."""

import subprocess

import httpx
import pytest
from support import COMMAND, MARKUP, refusal

from aspectkit.pipeline.server import _messages


@pytest.fixture(scope="module")
def server(model):
    with subprocess.Popen([*COMMAND, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def test_the_server_predicts_a_batch(server):
    assert server.get("/health").json()["aspects"] == ["口味", "服务", "价格"]
    assert set(server.get("/openapi.json").json()["paths"]) == {"/health", "/predict"}
    request = {"texts": ["😊第一位。菜很难吃", ""], "evidence": True, "probabilities": True}
    first, second = (entry["aspects"] for entry in server.post("/predict", json=request).json()["predictions"])
    assert (first["口味"]["label"], first["口味"]["meaning"]) == ("差评", "negative")
    assert first["口味"]["evidence"] == {"start": 5, "end": 9, "text": "菜很难吃"}
    assert second["口味"]["probabilities"]["未提及"] == 1
    assert server.post("/predict", json={"texts": [], "evidence": True}).json() == {"predictions": []}


def test_the_servers_limits(server):
    limits = server.get("/health").json()["limits"]
    for texts in (["好"] * (limits["batch"] + 1), ["a" * (limits["text_characters"] + 1)], [None], "好"):
        response = server.post("/predict", json={"texts": texts})
        assert response.status_code == 422
        assert response.json()["detail"].startswith("body.texts")
    as_json = {"content-type": "application/json"}
    for body in (b"{", b'{"texts": ["\\ud83d"]}'):
        assert server.post("/predict", content=body, headers=as_json).status_code == 422
    chunked = iter([b" " * _messages.MAX_BODY_BYTES, b"{}"])
    assert server.post("/predict", content=chunked, headers=as_json).status_code == 413


def test_a_port_in_use_is_explained(server, model):
    assert "--port" in refusal("serve", model, "--port", server.base_url.port)


def test_the_page_highlights_the_evidence(server, page):
    text = f"😊{MARKUP}。店员冷漠，菜很好吃。"
    page.goto(str(server.base_url))
    page.fill("#text", text)
    page.click("button")
    page.wait_for_selector("tbody tr")
    assert page.text_content("#review") == text
    assert page.text_content("#review mark.negative") == "店员冷漠"
    assert page.text_content("#review mark.positive") == "菜很好吃"
    assert (page.title(), page.locator("img").count()) == ("aspectkit", 0)
