"""Prints docs/settings.md from the code: python scripts/settings_page.py > docs/settings.md"""

import json
from collections.abc import Iterator
from typing import Any

from aspectkit.pipeline.settings._config import FIXED, Config, Section
from aspectkit.pipeline.settings._presets import LABEL_PRESETS, PRESETS, merge

INTRODUCTION = """\
# Settings

<!-- Written by scripts/settings_page.py from pipeline/settings. -->

`run`, `train` and `tune` start from a `--preset`, then apply a TOML `--config` file, then each `--set key=value`.
A config file may name its preset. A key without a default is inferred or sized as its line says.

```toml
preset = "best"
members.xlm-r = false              # takes a member out
members.competition = {}           # adds one

[training]                         # for every member
epochs = 8

[members.rbagc.bert]               # for one member
model = "google-bert/bert-base-multilingual-cased"
```

Without a preset, `run` takes `competition`. `train`, `analyse` and `fit` take `default`, which is the first of
these that applies:

| Given | Preset |
|---|---|
| Label sets | `linear` |
| A description | `reader` |
| A teacher | `student` |
| Long Chinese reviews, any setting of a network or its training, or no `bert` extra | `fast` |
| Other reviews | `auto` |

With more than 2 million word pieces and 4 million characters of unlabelled reviews,
`reader` or `auto` goes on to teach a `student`.
"""


def shown(value: Any) -> str:
    return "" if value is None or value == {} else f"`{json.dumps(value)}`"


def rows(section: Section, prefix: str = "") -> Iterator[str]:
    for name, field in type(section).model_fields.items():
        if isinstance(value := getattr(section, name), Section):
            yield from rows(value, f"{name}.")
        elif FIXED not in field.metadata:
            words = getattr(field.annotation, "__args__", ())
            choices = [f"`{word}`" for word in words if isinstance(word, str)]
            listed = f" One of {', '.join(choices)}." if choices else ""
            yield f"| `{prefix}{name}` | {shown(value)} | {field.description}{listed} |"


def changes(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            yield from changes(value, f"{prefix}{key}.")
        else:
            yield f"`{prefix}{key}`" + ("" if value == {} else f" {shown(value) or 'sized'}")


if __name__ == "__main__":
    print(INTRODUCTION)
    for title, presets in (("aspects", PRESETS), ("label sets", LABEL_PRESETS)):
        print(f"## Presets for {title}\n", "| Preset | Where it departs from the defaults |", "|---|---|", sep="\n")
        for preset, settings in presets.items():
            print(f"| `{preset}` | {', '.join(changes(merge(settings)))} |")
        print()
    print("## Keys\n", "| Key | Default | Meaning |", "|---|---|---|", *rows(Config()), sep="\n")
