"""The public surface as a set of lines. A release's is kept in `tests/released`: python tests/surface.py > FILE"""

import inspect
import json
from pathlib import Path
from typing import get_args

import typer.main

import aspectkit
from aspectkit.pipeline.cli._main import make_app
from aspectkit.pipeline.models._kinds import KINDS
from aspectkit.pipeline.server._app import make_app as make_server
from aspectkit.pipeline.settings._config import FIXED, Config
from aspectkit.pipeline.settings._presets import LABEL_PRESETS, PRESETS

STORED = Path(__file__).parent / "stored" / "0.2"


def _arguments(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        yield f"python {name} takes {parameter.name} by {place}"
        if parameter.default is not parameter.empty:
            yield f"python {name} has {parameter.name}={parameter.default!r}"


def python_lines():
    for name in aspectkit.__all__:
        found = getattr(aspectkit, name)
        yield f"python {name}"
        if inspect.isfunction(found):
            yield from _arguments(name, found)
            continue
        for base in found.__mro__[1:]:
            yield f"python {name} is a {base.__name__}" if not base.__name__.startswith("_") else f"python {name}"
        for member, value in vars(found).items():
            if member == "__init__" or not member.startswith(("_", "set_")):
                yield f"python {name}.{member}"
                yield from _arguments(f"{name}.{member}", value) if inspect.isfunction(value) else ()


def _choices(annotation):
    for part in get_args(annotation):
        yield from [part] if isinstance(part, str) else _choices(part)


def command_lines(command, name="aspectkit"):
    yield f"command {name}"
    parameters = inspect.signature(inspect.unwrap(command.callback)).parameters if command.callback else {}
    hints = {word: parameter.annotation for word, parameter in parameters.items()}
    positions = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        spellings = [*parameter.opts, *parameter.secondary_opts]
        for spelling in [f"argument {positions.index(parameter)}"] if parameter in positions else spellings:
            yield f"command {name} takes {spelling}"
            if not parameter.required:
                yield f"command {name} needs no {spelling}"
            if parameter.default is not None:
                yield f"command {name} has {spelling}={parameter.default}"
            if parameter.multiple or parameter.nargs == -1:
                yield f"command {name} takes several {spelling}"
            for choice in _choices(hints.get(parameter.name)):
                yield f"command {name} takes {spelling} {choice}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_lines(inner, f"{name} {word}")


def setting_lines(section, prefix=""):
    for name, field in type(section).model_fields.items():
        if hasattr(type(value := getattr(section, name)), "model_fields"):
            yield from setting_lines(value, f"{name}.")
            continue
        if FIXED in field.metadata:
            continue
        yield f"setting {prefix}{name} = {json.dumps(value)}"
        for word in _choices(field.annotation):
            yield f"setting {prefix}{name} takes {word}"


def preset_lines():
    yield from (f"setting model takes {model}" for _, model in KINDS)
    for kind, table in (("aspects", PRESETS), ("label sets", LABEL_PRESETS)):
        for name in table:
            yield f"preset {name} for {kind}"


def _fields(schema, definitions, path):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "type" in schema:
        yield f"{path}: {schema['type']}"
    for name, inner in schema.get("properties", {}).items():
        yield from _fields(inner, definitions, f"{path}.{name}")
    for inner in (schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())):
        if isinstance(inner, dict):
            yield from _fields(inner, definitions, f"{path}[]")


def route_lines():
    for kind, folder in (("aspects", "exported"), ("label sets", "labels/model")):
        document = make_server(aspectkit.load(STORED / folder)._system).openapi()
        for route, methods in document["paths"].items():
            for method, entry in methods.items():
                for part, body in ({"request": entry.get("requestBody", {})} | entry["responses"]).items():
                    schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                    yield from _fields(schema, document["components"]["schemas"], f"{kind} {method} {route} {part}")


def surface():
    app = typer.main.get_command(make_app())
    return {*python_lines(), *command_lines(app), *setting_lines(Config()), *preset_lines(), *route_lines()}


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
