"""The report on a model, in a browser."""

from support import MARKUP, TINY, cli, options, read_csv, write_csv


def open_offline(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("script, img").count() == 0


def test_the_model_report_in_a_browser_shows_a_planted_wrong_label(planted, page, tmp_path):
    rows = read_csv(planted / "train.csv")
    rows[0][4] = MARKUP
    rows[7][3:] = [f"{MARKUP}。菜很难吃。", "好评", "未提及", "未提及"]
    settings = options(
        TINY | {"training.max_steps": 25, "members.bert": "false", "members.competition": "false", "members.fast": "{}"}
    )
    cli(
        "train",
        write_csv(tmp_path / "a.csv", rows),
        "--out",
        tmp_path / "m",
        "--preset",
        "best",
        "--text-column",
        "评论",
        *settings,
    )
    cli("report", tmp_path / "m", "--out", tmp_path / "r.html")
    open_offline(page, tmp_path / "r.html")
    assert page.locator("#suspects tbody tr").first.locator("td").all_text_contents()[:3] == [
        "a.csv, row 8",
        MARKUP,
        "好评",
    ]
    assert page.locator("#aspects svg").count() == 3
    assert page.locator(".series").count() == 6
