"""The docs' commands run as written, with tiny settings added to those that train."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, SAMPLE, TINY, cli, options

DOCS = ROOT / "docs"


@pytest.fixture(autouse=True)
def like_a_clone(tmp_path, monkeypatch):
    shutil.copytree(SAMPLE, tmp_path / "pipeline" / "sample")
    monkeypatch.chdir(tmp_path)


def code(page, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("competitor.md", "work/blend/model/manifest.json"),
        ("analyst.md", "work/shops/report.html"),
        ("label-sets.md", "work/topics.html"),
    ],
)
def test_the_walk_throughs(page, result, tmp_path, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda server, sockets: sockets[0].close())  # test_pages.py serves
    for line in code(page, "bash").replace("\\\n", " ").splitlines():
        program, command, *arguments = shlex.split(line)
        assert program == "aspectkit"
        added = {"serve": ["--port", 0]} | dict.fromkeys(
            ("run", "train", "tune", "analyse"), options(TINY | {"training.epochs": 1})
        )
        cli(command, *arguments, *added.get(command, []))
    assert (tmp_path / result).is_file()


def test_the_python_example(capsys):
    exec(code("python.md", "python"), {})
    assert "上菜太慢了" in capsys.readouterr().out


def test_the_settings_page_is_current():
    printed = subprocess.run([sys.executable, ROOT / "scripts" / "settings_page.py"], capture_output=True, check=True)
    assert printed.stdout == (DOCS / "settings.md").read_bytes()


def test_links_lead_somewhere():
    for page in (*ROOT.glob("README*.md"), *DOCS.glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
