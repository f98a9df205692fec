"""The report's page in Chromium and in Firefox."""

import json
import os
import shlex
import shutil
import time
from pathlib import Path

import openpyxl
import pytest
from made_up_export import HEADER, export_rows
from support import MARKUP, cli, read_csv, write_csv

ROWS = [
    *export_rows(),
    ["2", "a", 10, "菜很难吃。I can’t skip the ad。店员冷漠，不是菜很难吃", 1734600000000],
    ["2", "b", 10, "菜很难吃。So sad, I can't eat", 1734600000000],
]
OFFLINE = {  # beyond Marionette's own settings, which turn telemetry and updates off
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox:
    """The few calls of Playwright's page that these tests use. Playwright drives only its own build of Firefox."""

    def __init__(self, driver):
        self.goto, self.reload, self.go_back = driver.navigate, driver.refresh, driver.go_back
        self._driver = driver

    def evaluate(self, expression):
        return self._driver.execute_script(f"return {expression}")

    def click(self, selector):
        self._driver.find_element("css selector", selector).click()

    def type(self, selector, text):
        self._driver.find_element("css selector", selector).send_keys(text)

    def select_option(self, selector, value):
        self.click(f"{selector} option[value='{value}']")


@pytest.fixture(scope="module")
def analysed(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    cli("analyse", write_csv(folder / "export.csv", [HEADER, *ROWS]), "--model", model, "--out", folder)
    cli("report", folder / "predictions.csv", "--language", "zh", "--out", folder / "zh.html")
    return folder


@pytest.fixture(scope="module")
def firefox(analysed):
    from marionette_driver.marionette import Marionette

    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        assert not os.environ.get("CI"), "CI must have Firefox"
        pytest.skip("needs Firefox on the PATH")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(analysed)}
    driver = Marionette(bin=program, port=0, headless=True, prefs=OFFLINE | downloads, gecko_log=str(analysed / "log"))
    driver.start_session()
    yield Firefox(driver)
    driver.quit(in_app=False, clean=True)


@pytest.fixture(params=["page", "firefox"])
def tab(request, analysed):
    tab = request.getfixturevalue(request.param)
    tab.goto("about:blank")
    tab.goto((analysed / "report.html").as_uri())
    return tab


def texts(tab, selector):
    return tab.evaluate(f"Array.from(document.querySelectorAll({json.dumps(selector)}), node => node.textContent)")


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_filters_hold_through_a_search_a_reload_and_back(tab):
    everything = texts(tab, "#shown")
    tab.click(".group summary")
    tab.click(".group .findings a")
    found = texts(tab, "#shown")
    assert all(MARKUP in about for about in texts(tab, ".review > small"))
    assert set(texts(tab, ".review mark")) == {"店员冷漠", "招待粗鲁"}
    tab.type("[name=search]", "粗鲁")
    searched, address = texts(tab, "#shown"), tab.evaluate("location.href")
    assert searched not in (found, everything)
    assert set(texts(tab, ".review mark.found")) == {"粗鲁"}
    assert len(texts(tab, "#active button")) == 7  # topic, verdict, shop, two days, the search, and "Clear all"
    tab.click("nav a")
    tab.reload()
    assert (texts(tab, "#shown"), tab.evaluate("location.href")) == (searched, address)
    tab.goto("about:blank")
    tab.go_back()
    eventually(lambda: texts(tab, "#shown") == searched)
    tab.go_back()
    eventually(lambda: texts(tab, "#shown") == found)
    tab.click("#clear")
    assert texts(tab, "#shown") == everything


@pytest.mark.parametrize(("words", "marked"), [("ad", ["ad"]), ("CAN’T", ["can’t", "can't"]), ("(", [])])
def test_a_search_finds_whole_words_with_either_apostrophe(page, analysed, words, marked):
    page.goto((analysed / "report.html").as_uri())
    page.fill("[name=search]", words)
    assert texts(page, "mark.found") == marked


def test_every_figure_opens_as_many_reviews_as_it_counts(page, analysed):
    page.goto((analysed / "report.html").as_uri())
    pairs = page.evaluate("""() => Array.from(document.querySelectorAll("a[href*='count=']"), link => {
        const filters = Object.fromEntries(new URLSearchParams(link.getAttribute("href").slice(1)));
        const shown = link.textContent.replaceAll(",", "").match(/(\\d+) reviews/)?.[1] ?? filters.count;
        return [Number(shown), matching(filters, []).length];
    })""")
    assert len(pairs) > 100
    assert all(0 < shown == opened for shown, opened in pairs)


def test_corrections_go_round(tab, request, analysed, model, tmp_path):
    problem = next(
        t for t in json.loads((analysed / "report.json").read_text("utf-8"))["themes"] if "拉肚子" in t["name"]
    )
    tab.type("[name=search]", "拉肚子")
    text = texts(tab, ".review p")[0]
    tab.click(".review button")
    tab.evaluate("Array.from(document.querySelectorAll('.editor input')).forEach(box => box.click())")
    tab.click("#clear")
    tab.type("[name=search]", "sad")
    tab.click(".review button")
    tab.select_option(".editor select", "0")
    tab.reload()
    assert texts(tab, "#corrections span") == ["Reviews corrected: 2."]
    saved = analysed / "corrections.csv"
    saved.unlink(missing_ok=True)
    if isinstance(tab, Firefox):
        tab.click("#save")
        eventually(lambda: saved.exists() and saved.stat().st_size)
    else:
        with tab.expect_download() as download:
            tab.click("#save")
        shutil.copy(download.value.path(), saved)
    header, *rows = read_csv(saved)
    assert header == ["评论", "口味", "服务", "价格", "not_problem"]
    assert [row[:4] for row in rows] == [[text, "", "", ""], [ROWS[-1][3], "未提及", "未提及", "未提及"]]

    write_csv(marks := tmp_path / "marks.csv", [header, rows[0]])
    cli("analyse", analysed / "export.csv", "--model", model, "--labelled", marks, "--out", tmp_path)
    after = next(
        t for t in json.loads((tmp_path / "report.json").read_text("utf-8"))["themes"] if "拉肚子" in t["name"]
    )
    assert {ROWS[row][3] for row in set(problem["rows"]) - set(after["rows"])} == {text}


def test_the_pages_own_commands_check_the_model(tab, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model, "my model")
    write_csv(Path("a.csv"), [HEADER, *ROWS[:300]])
    cli("analyse", "a.csv", "--model", "my model", "--out", "out")
    tab.goto(Path("out/report.html").resolve().as_uri())
    assert texts(tab, ".interval") == []
    suggest, analyse = texts(tab, "#runner pre")[0].splitlines()
    cli(*shlex.split(suggest)[1:])
    book = openpyxl.load_workbook("check.xlsx")
    header, *rows = book.worksheets[0].iter_rows()
    text, taste = ([cell.value for cell in header].index(name) for name in ("评论", "口味"))
    for row in rows:
        row[taste].value = "差评" if "难吃" in row[text].value or "糟糕" in row[text].value else "未提及"
    book.save("check.xlsx")
    cli(*shlex.split(analyse)[1:])
    tab.reload()
    assert texts(tab, ".interval")[0].startswith("95%: ")


@pytest.mark.parametrize(("name", "heading"), [("report.html", "What to fix first"), ("zh.html", "先改什么")])
def test_the_page_fits_a_phone_and_runs_no_text(analysed, browser, name, heading):
    page = browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", events.append)
    page.on("console", lambda message: events.append(message.text))
    page.goto((analysed / name).as_uri())
    assert page.text_content("h2") == heading
    assert MARKUP in page.text_content("#headlines")
    page.tap("#overview a:last-of-type")
    assert all("2024-1" in about for about in texts(page, ".review > small"))
    page.eval_on_selector_all("details", "all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    page.tap("#top")
    assert page.evaluate("scrollY") == 0
    assert events == [(analysed / name).as_uri()]
    page.close()
