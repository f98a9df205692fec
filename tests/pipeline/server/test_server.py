"""The server, and its page in a browser."""

import asyncio
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import COMMAND, MARKUP, refusal

import aspectkit
from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.text._text import MAX_CHARACTERS
from aspectkit.pipeline.server import _messages
from aspectkit.pipeline.server._batching import Batcher
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.system._system import System


@pytest.fixture(scope="module")
def server(model):
    command = [*COMMAND, "serve", model, "--port", "0", "--allow-host", "reviews.example"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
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


def test_markup_is_read_as_its_plain_text_by_the_server_and_in_python(server, model):
    texts = ["店员热情&#65292;菜很&#38590;吃<br/>", "店员热情，菜很难吃"]
    marked, plain = server.post("/predict", json={"texts": texts, "evidence": True}).json()["predictions"]
    assert (marked.pop("text").strip(), marked) == (texts[1], plain)
    predictor = aspectkit.load(model)
    assert predictor.evidence(texts[0]).equals(predictor.evidence(texts[1]))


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


def ask(page, text):
    page.fill("#text", text)
    page.click("button")
    page.wait_for_selector("button:enabled")


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize(
    ("locale", "verdicts", "limit"),
    [("en-GB", ["praised", "criticised"], "too long"), ("zh-CN", ["好评", "差评"], "文本太长")],
)
def test_the_page_fits_and_speaks_the_readers_language(server, browser, width, locale, verdicts, limit):
    page = browser.new_page(locale=locale, viewport={"width": width, "height": 800})
    page.goto(str(server.base_url))
    ask(page, "菜很好吃😋 店员冷漠😡 " + "W" * 80)
    assert page.locator("tbody mark").all_text_contents() == verdicts
    assert page.locator("#review mark").all_text_contents() == ["菜很好吃😋", "店员冷漠😡"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.evaluate("size => { document.querySelector('#text').value = 'a '.repeat(size) }", MAX_CHARACTERS)
    page.click("button")
    page.wait_for_selector("table", state="hidden")
    assert limit in page.text_content("#status")
    page.close()


def test_the_page_shows_the_label_with_its_own_probability_and_evidence(server, page):
    def verdict(label, meaning, *probabilities):
        probabilities = dict(zip(["未提及", "差评", "好评"], probabilities, strict=True))
        evidence = {"start": 0, "end": 2, "text": "还算"}
        return {"label": label, "meaning": meaning, "probabilities": probabilities, "evidence": evidence}

    aspects = {
        "口味": verdict("未提及", "not mentioned", 0.4, 0.1, 0.5),
        "服务": verdict("差评", "negative", 0.1, 0.35, 0.55),
        "价格": verdict("好评", "positive", 0.02, 0.01, 0.97),
    }
    page.route("**/predict", lambda route: route.fulfill(json={"predictions": [{"aspects": aspects}]}))
    page.goto(str(server.base_url))
    ask(page, "还算优惠" * 2000)
    assert page.locator("tbody tr.doubtful td").all_text_contents() == ["服务", "perhaps criticised", "35%", "还算"]
    assert page.locator("tbody tr:not(.doubtful) td").all_text_contents() == ["价格", "praised", "97%", "还算"]
    assert page.locator("table").bounding_box()["y"] < 500


def test_the_page_says_when_it_waits_and_when_the_server_fails(server, page):
    page.route("**/health", lambda route: route.abort())
    page.goto(str(server.base_url))
    ask(page, "菜很好吃")
    assert "praised" in page.text_content("tbody")
    page.route("**/predict", lambda route: None)
    page.click("button")
    assert (page.text_content("#status"), page.locator("tbody tr").count()) == ("Reading…", 0)
    page.route("**/predict", lambda route: route.abort())
    page.reload()
    ask(page, "菜很好吃")
    assert "did not answer" in page.text_content("#status")


def test_a_text_in_another_language_gets_no_verdict(server, page):
    foreign, own = server.post("/predict", json={"texts": ["The food was awful", "菜很难吃"]}).json()["predictions"]
    assert (foreign["read"], "read" in own) == (False, False)
    assert {verdict["meaning"] for verdict in foreign["aspects"].values()} == {"not mentioned"}
    page.goto(str(server.base_url))
    ask(page, "The food was awful")
    assert "cannot read" in page.text_content("#status")


@pytest.mark.parametrize("route", ["/", "/health", "/openapi.json"])
def test_a_foreign_host_is_refused(server, route):
    for host in ("elsewhere.example", "localhost.example:8000", "127.0.0.1.example"):
        assert server.get(route, headers={"Host": host}).status_code == 400
    for host in ("LOCALHOST:8000", "[::1]:8000", "192.0.2.7", "reviews.example:443"):
        assert server.get(route, headers={"Host": host}).status_code == 200


def test_the_official_aspects_have_titles_in_both_languages():
    for language in ("zh", "en"):
        titles = {OFFICIAL.title(aspect, language) for aspect in OFFICIAL.aspects}
        assert len(titles) == 20
        assert all(title.isascii() == (language == "en") and "_" not in title for title in titles)


def test_requests_are_batched_and_each_gets_its_own_answer(model, monkeypatch):
    system = read_system(model)
    texts = [["菜很好吃"], [], ["店员冷漠，价钱便宜", ""], ["菜很难吃"] * 3, ["fails"], ["收费离谱"]]
    requests = [_messages.Reviews(texts=part, probabilities=True, evidence=n != 3) for n, part in enumerate(texts)]
    alone = [system.predict(r.texts, r.probabilities, r.evidence).to_answers() for r in requests]
    predict, calls = System.predict, []

    def counted(self, texts, *asks):
        calls.append(texts)
        if "fails" in texts:
            raise MemoryError
        return predict(self, texts, *asks)

    async def together(requests):
        batcher = Batcher(system)
        return await asyncio.gather(*map(batcher.answers, requests), return_exceptions=True)

    def run(requests):
        with ThreadPoolExecutor(1) as thread:  # the browser's driver keeps a loop in this one
            return thread.submit(asyncio.run, together(requests)).result()

    monkeypatch.setattr(System, "predict", counted)
    assert run(requests[:4]) == alone[:4]
    assert len(calls) == 2
    answers = run(requests)
    assert isinstance(answers.pop(4), MemoryError)
    assert answers == [*alone[:4], alone[5]]


def test_sigterm_ends_the_server_during_a_stalled_upload(model):
    with subprocess.Popen([*COMMAND, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = httpx.URL(process.stdout.readline().split()[-1])
            with socket.create_connection((address.host, address.port)) as upload:
                upload.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
                assert httpx.get(address.join("health"), timeout=60, trust_env=False).is_success
                process.terminate()
                assert process.wait(30) is not None
        finally:
            process.kill()
