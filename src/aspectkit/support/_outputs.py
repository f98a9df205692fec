"""The guard on `--out`: a result replaces only what aspectkit wrote and nobody has changed.

A receipt is a line with a file's name and hash. The receipts of files lie beside them, and those of a folder inside it.
They are only ever appended, before the file takes its place, so neither a second command nor a kill can void one.
"""

import glob
import itertools
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.support._console import note
from aspectkit.support._storage import is_clutter, locked, remove_drafts, sha256, stamp

RECEIPTS = ".aspectkit-written"
_STAGE = ".aspectkit-draft"
_ADVICE = "Move or delete it, or choose another name for the result."


class OutputFiles:
    """Files that are replaced together or not at all. Making the object refuses any that may not be replaced.

    With `earlier`, the place is known to be aspectkit's. A file without a receipt may then be an earlier release's,
    edited or not, and is kept under another name.
    """

    def __init__(self, *paths: Path, inputs: Iterable[Path | None] = (), earlier: bool = False) -> None:
        self._paths, self._earlier = paths, earlier
        for path, given in itertools.product(paths, inputs):
            _refuse_input(path, given)
        self._check()

    def _check(self) -> list[Path]:
        """Returns the files that must be kept."""
        kept = []
        for path in filter(Path.exists, self._paths):
            if path.is_dir():
                raise InputError(f"{path}: this is a folder, and the result is a file. Give a file name.")
            with _in_use(path):
                path.open("r+b").close()
            if is_ours(path) or not path.stat().st_size:
                continue
            if path.resolve().name in _receipts(path.resolve().parent, "file"):
                raise InputError(f"{path}: left alone, as it has been changed since aspectkit wrote it. {_ADVICE}")
            if not self._earlier:
                raise InputError(f"{path}: left alone, as there is no record that aspectkit wrote it. {_ADVICE}")
            kept.append(path.resolve())
        return kept

    @contextmanager
    def replacing(self) -> Iterator[list[Path]]:
        """Yield a draft for each file, with the same name. A draft that stays unwritten removes its file."""
        paths = [path.resolve() for path in self._paths]
        with ExitStack() as stack:
            drafts = {path: stack.enter_context(_staged(path)) for path in dict.fromkeys(paths)}
            yield [drafts[path] for path in paths]
            for path in self._check():
                _keep(path)
            for path, draft in drafts.items():
                if draft.exists():
                    _add_receipts(path.parent, "file", {path.name: draft})
            _swap(drafts)


class OutputFolder:
    """A folder that is replaced whole. Making the object refuses one that may not be replaced.

    `parts` are the patterns of its files, by which a folder without receipts is known, such as an earlier release's.
    """

    def __init__(self, path: Path, *, inputs: Iterable[Path | None] = (), parts: Sequence[str] = ()) -> None:
        self._path, self._parts = path, parts
        for given in inputs:
            _refuse_input(path, given)
        self._check()

    def _check(self) -> None:
        folder = self._path
        if folder.is_file():
            raise InputError(f"{folder}: left alone, as it is a file, and the result is a folder. {_ADVICE}")
        receipts = _receipts(folder, "part")
        for name, path in _files_in(folder):
            if name in receipts and sha256(path) not in receipts[name]:
                raise InputError(f"{folder}: left alone, as its {name} has been changed. {_ADVICE}")
            known = name in receipts if receipts else any(fnmatch(name, part) for part in self._parts)
            if not known:
                raise InputError(f"{folder}: left alone, as it holds {name}, which would be lost. {_ADVICE}")

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder, which takes this one's place if the block ends well."""
        folder = self._path.resolve()
        with _staged(folder) as draft:
            draft.mkdir()
            yield draft
            self._check()
            _add_receipts(draft, "part", dict(_files_in(draft)))
            _swap({folder: draft})


def is_ours(path: Path) -> bool:
    """Whether this is a file that aspectkit wrote, and that is unchanged."""
    path = path.resolve()
    hashes = _receipts(path.parent, "file").get(path.name)
    return hashes is not None and path.is_file() and sha256(path) in hashes


def _refuse_input(result: Path, given: Path | None) -> None:
    if given is None:
        return
    if given.resolve() == result.resolve() or (given.exists() and result.exists() and given.samefile(result)):
        raise InputError(f"{result}: this is also an input, which would be lost. Choose another name for the result.")
    if given.resolve().is_relative_to(result.resolve()):
        raise InputError(f"{given}: this is inside {result}, which the result replaces. Keep the two apart.")


def _files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in folder.rglob("*"):
        if (path.is_symlink() or not path.is_dir()) and path.name != RECEIPTS and not is_clutter(path):
            yield path.relative_to(folder).as_posix(), path


def _receipts(folder: Path, role: str) -> dict[str, set[str]]:
    """The hashes that each name has had. A line that this release cannot read vouches for nothing."""
    hashes: dict[str, set[str]] = {}
    lines = (folder / RECEIPTS).read_bytes().splitlines() if (folder / RECEIPTS).is_file() else []
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):
            receipt = json.loads(line)
            if all(receipt[key] == value for key, value in stamp("receipt").items()):
                hashes.setdefault(receipt[role], set()).add(receipt["sha256"])
    return hashes


def _add_receipts(folder: Path, role: str, files: dict[str, Path]) -> None:
    """Each begins its own line, as a full disk may have cut the last one short."""
    with (folder / RECEIPTS).open("a", encoding="ascii", newline="") as receipts:
        for name, path in sorted(files.items()):
            receipts.write("\n" + json.dumps(stamp("receipt") | {role: name, "sha256": sha256(path)}))


def _keep(path: Path) -> None:
    names = (f"{path.stem}.earlier{number if number > 1 else ''}{path.suffix}" for number in itertools.count(1))
    copy = next(copy for copy in map(path.with_name, names) if not copy.exists())
    shutil.copy2(path, copy)
    note(f"{path} may hold your edits, so it is kept as {copy.name}")


@contextmanager
def _in_use(path: Path) -> Iterator[None]:
    """Windows lets nobody write or rename a file that Excel has open, nor rename a folder that holds one."""
    try:
        yield
    except PermissionError:
        raise InputError(f"{path}: read-only, or open in another program. Close it, and run this again.") from None


@contextmanager
def _staged(result: Path) -> Iterator[Path]:
    """Yield the place of a draft, in a locked folder beside the result. Those of killed commands are cleared first."""
    for abandoned in result.parent.glob(f".*{_STAGE}/new"):
        with suppress(InputError, OSError), _stage(abandoned.parent):
            pass
    with _stage(result.with_name(f".{result.name}{_STAGE}")) as stage:
        remove_drafts(result.parent, glob.escape(result.name))
        (stage / "new").mkdir(exist_ok=True)
        yield stage / "new" / result.name


@contextmanager
def _stage(stage: Path) -> Iterator[Path]:
    result = stage.with_name(stage.name[1:].removesuffix(_STAGE))
    with ExitStack() as afterwards, locked(stage, result):
        afterwards.callback(shutil.rmtree, stage, ignore_errors=True)  # Windows cannot delete a lock that is held
        if (stage / "old").exists() and not result.exists():  # killed in the middle of a swap
            (stage / "old").rename(result)
        yield stage


def _swap(drafts: dict[Path, Path]) -> None:
    """All the old results leave before any new one comes, so that two runs are never mixed. A failure undoes it."""
    leaving = [(path, path, draft.parents[1] / "old") for path, draft in drafts.items() if path.exists()]
    coming = [(path, draft, path) for path, draft in drafts.items() if draft.exists()]
    with ExitStack() as undo:
        for result, source, target in leaving + coming:
            with _in_use(result):
                source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
