"""Models on the Hugging Face hub, found on disk or downloaded."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.support._console import note
from aspectkit.support._extras import require

_SECONDS = 6  # to wait for the hub, whose own client tries a silent one for minutes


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


@dataclass(frozen=True)
class HubModel:
    """A model's name or folder. `files` are patterns of all that is needed of it, and `weights` of the largest part."""

    name: str
    files: tuple[str, ...]
    weights: str
    revision: str | None = None
    terms: str | None = None

    def _cached(self, revision: str | None) -> Path | None:
        """The weights are downloaded last, so a folder that has them is whole."""
        hub = require("huggingface_hub", "bert")
        with suppress(ValueError):  # no name of a model
            config = hub.try_to_load_from_cache(self.name, "config.json", revision=revision)
            if isinstance(config, str) and any(Path(config).parent.glob(self.weights)):
                return Path(config).parent
        return None

    def on_disk(self) -> Path | None:
        """Its folder, if that needs no connection."""
        if Path(self.name).is_dir():
            return Path(self.name)
        return self._cached(self.revision) or self._cached("main")

    def _download(self) -> Path:
        hub = require("huggingface_hub", "bert")
        constants = require("huggingface_hub.constants", "bert")
        if constants.HF_HUB_OFFLINE:
            raise ConnectionError("HF_HUB_OFFLINE is set")
        if not _answers(constants.ENDPOINT):
            raise ConnectionError(f"{constants.ENDPOINT} does not answer")
        revision = self.revision
        try:
            hub.hf_hub_download(self.name, "config.json", revision=revision)
        except (hub.errors.HfHubHTTPError, hub.errors.LocalEntryNotFoundError):
            revision = "main"  # some mirrors have no other
            hub.hf_hub_download(self.name, "config.json", revision=revision)
        if not self.on_disk():
            note(f"Downloading {self.name}, once. Its terms: {self.terms or 'see its page on the hub'}.")
        hub.snapshot_download(self.name, revision=revision, allow_patterns=list(self.files))
        return Path(hub.snapshot_download(self.name, revision=revision, allow_patterns=self.weights))

    def folder(self, setting: str) -> Path:
        """Downloads it if need be. `setting` is the one through which the user can give a folder."""
        name = self.name
        if Path(name).is_dir():
            return Path(name)
        if name.startswith((".", "/", "~")) or name.count("/") > 1 or "\\" in name:
            raise InputError(f"{setting}: {name} is not a folder, and could not be downloaded under such a name.")
        if cached := self._cached(self.revision):  # an unpinned model, too, stays as it was first downloaded
            return cached
        try:
            return self._download()
        except Exception as error:  # the hub's client and its HTTP library each have their own kinds
            if earlier := self.on_disk():
                return earlier
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise InputError(
                f"{name} could not be downloaded ({cause}). Name a mirror in the environment variable HF_ENDPOINT, or "
                f"download the model elsewhere and give its folder with --set {setting}=FOLDER."
            ) from None
