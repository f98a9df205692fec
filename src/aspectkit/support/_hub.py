"""Whether a Hugging Face model can be had. The hub's own client tries a silent hub for minutes."""

import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.support._extras import require

_SECONDS = 6


@cache
def _answers(endpoint: str) -> bool:
    """Any reply counts. The request has a thread of its own, since no timeout covers the look-up of a name."""
    session = require("huggingface_hub", "bert").get_session()
    replied = threading.Event()

    def ask() -> None:
        with suppress(Exception):  # each HTTP library has its own kinds
            session.head(endpoint, timeout=_SECONDS, follow_redirects=False)
            replied.set()

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_SECONDS)
    return replied.is_set()


def local_files_only(model: str, setting: str) -> bool:
    """What to tell the hub's client for this name or folder. Raises if the model is neither at hand nor in reach.

    `setting` is the one through which the user can give a folder.
    """
    if Path(model).is_dir():
        return True
    if model.startswith((".", "/", "~")) or model.count("/") > 1 or "\\" in model:
        raise InputError(f"{setting}: {model} is not a folder, and could not be downloaded under such a name.")
    hub = require("huggingface_hub", "bert")
    constants = require("huggingface_hub.constants", "bert")
    if not constants.HF_HUB_OFFLINE and _answers(constants.ENDPOINT):
        return False
    with suppress(ValueError):  # no name of a model
        if isinstance(hub.try_to_load_from_cache(model, "config.json"), str):
            return True
    cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"{constants.ENDPOINT} does not answer"
    raise InputError(
        f"{model} cannot be downloaded, as {cause}. Name a mirror in the environment variable HF_ENDPOINT, or "
        f"download the model elsewhere and give its folder with --set {setting}=FOLDER."
    )
