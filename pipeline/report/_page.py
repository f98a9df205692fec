"""The frame and the wording that every page shares. A page is one file, and fetches nothing.

Charts are inline SVG from the macros in `charts.html`. So the browser draws their text, Chinese included, in its own
fonts, and the users' words go through the same escaping as the rest of the page.
"""

import base64
import hashlib
import tomllib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from aspectkit.support._storage import write_text

TEMPLATES = Path(__file__).parent / "templates"
_FINDINGS = Path(__file__).parent / "findings" / "templates"


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.0095 else f"{share:.1%}"


class Wording:
    """The sentences of one page's table in `wording.toml`, in one language. Each may use the shared `words`."""

    def __init__(self, page: str, language: str, /, **words: str) -> None:
        self.entries = tomllib.loads((TEMPLATES / "wording.toml").read_text(encoding="utf-8"))[page]
        self.language, self.words = language, words

    def __call__(self, key: str, /, **parts: Any) -> str:
        return self.pattern(key).format_map(self.words | parts)

    def pattern(self, key: str) -> str:
        """With its blanks, for a page's script to fill in."""
        return self.entries[key][self.language]


def render(template: str, wording: Wording, /, script: Path | None = None, **values: Any) -> str:
    """The page may run this `script` and no other."""
    pages = Environment(
        loader=FileSystemLoader([TEMPLATES, _FINDINGS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    pages.filters |= {"percent": percent, "score": "{:.3f}".format, "whole": "{:,.0f}".format, "stars": "{:.2f}".format}
    code = script.read_text(encoding="utf-8") if script else ""
    code_hash = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    pages.globals |= {"t": wording, "script": code, "script_hash": code_hash, **values}
    return pages.get_template(template).render()


def write_page(template: str, out: Path, wording: Wording, /, **values: Any) -> None:
    write_text(out, render(template, wording, **values))
