"""The report on a model, in a browser."""

import re
import tomllib

from support import MARKUP, ROOT, TINY, cli, options, read_csv, write_csv

from aspectkit.features.labels._schema import MEANINGS
from aspectkit.pipeline.report._page import TEMPLATES


def open_offline(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("script, img").count() == 0


def test_the_model_report_shows_a_planted_wrong_label_as_text(planted, page, tmp_path):
    rows = read_csv(planted / "train.csv")
    rows[0][4] = MARKUP
    rows[7][3:] = [f"{MARKUP}。菜很难吃。", "好评", "未提及", "未提及"]
    flags = ["--preset", "linear", "--text-column", "评论", *options(TINY)]
    cli("train", write_csv(tmp_path / "a.csv", rows), "--out", tmp_path / "m", *flags)
    cli("report", tmp_path / "m", "--out", tmp_path / "r.html")
    open_offline(page, tmp_path / "r.html")
    assert page.locator("#suspects b").first.text_content().strip() == MARKUP
    assert page.locator("#suspects blockquote small").first.text_content() == "a.csv, row 8"
    assert page.locator("#aspects svg").count() == 3


def test_the_model_report_names_sorts_and_fits(finished_run, page, tmp_path):
    cli("report", finished_run[0], "--out", tmp_path / "r.html")
    page.set_viewport_size({"width": 390, "height": 800})
    open_offline(page, tmp_path / "r.html")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#aspects").bounding_box()["width"] <= 390
    assert "service_waiters_attitude" in page.text_content("#aspects")
    assert page.locator("#aspects thead th").all_text_contents()[-4:] == [
        "not mentioned",
        "criticised",
        "neutral",
        "praised",
    ]
    scores = page.locator("#aspects td b").all_text_contents()
    assert len(scores) == 20
    assert scores == sorted(scores)
    assert page.locator("section h2").all_text_contents() == ["On the validation file", "On held-out rows"]
    assert "taken for" in page.locator("#confusions summary").first.text_content()
    assert page.locator("#confusions blockquote").count() >= 20
    assert page.locator(".series").count() == 6


def test_every_sentence_is_in_both_languages_and_is_used():
    """A key is used if a template or a module quotes it, or quotes the start that its ending is joined to."""
    files = [path for path in (ROOT / "pipeline").rglob("*") if path.suffix in (".py", ".html", ".js")]
    source = "".join(path.read_text(encoding="utf-8") for path in files if "report" in path.parts)
    words = {word.replace(" ", "_") for word in (*re.findall(r"[\"'`](\w+)[\"'`{$]", source), *MEANINGS)}
    unused = []
    for page, entries in tomllib.loads((TEMPLATES / "wording.toml").read_text(encoding="utf-8")).items():
        for key, sentence in entries.items():
            assert set(sentence) == {"en", "zh"}, key
            starts = {key[: end + 1] for end, character in enumerate(key) if character == "_"}
            if key not in words and not starts & words:
                unused.append(f"{page}.{key}")
    assert unused == []
