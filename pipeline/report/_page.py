"""Renders a template to one file, with no script and nothing to fetch.

The charts are inline SVG from the templates' macros. So the browser draws their text, Chinese included, in its own
fonts, and the users' words go through the same escaping as the rest of the page.
"""

import tomllib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from aspectkit.support._storage import write_text

_TEMPLATES = Path(__file__).parent / "templates"


def write_page(template: str, out: Path, language: str, /, **values: Any) -> None:
    wording = tomllib.loads((_TEMPLATES / "wording.toml").read_text(encoding="utf-8"))
    pages = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals |= {"language": language, "t": lambda key, *parts: wording[key][language].format(*parts)}
    pages.filters |= {"percent": "{:.1%}".format, "score": "{:.3f}".format, "whole": "{:,.0f}".format}
    write_text(out, pages.get_template(f"{template}.html").render(values))
