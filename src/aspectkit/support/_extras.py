"""Imports of optional dependencies."""

import importlib
from typing import Any

from aspectkit.errors import InputError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f'the {extra} extra is not installed; in the aspectkit folder, run: pip install ".[{extra}]"'
        ) from None
