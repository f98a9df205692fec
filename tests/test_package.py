import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import COMMAND, ROOT, TINY, options


def test_help_imports_no_torch():
    program = "import sys; sys.modules['torch'] = None; from aspectkit.pipeline.cli._main import main; main()"
    assert (
        b"predict" in subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, check=True).stdout
    )


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The source as Git checks it out on Windows, where each link is a text file that holds its target."""
    folder = tmp_path_factory.mktemp("clone")
    for name in ("src", "pipeline", "features", "elmo"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for link in filter(Path.is_symlink, list((folder / "src" / "aspectkit").iterdir())):
        target = os.readlink(link)
        link.unlink()
        link.write_text(target)
    return folder


def test_an_editable_install_needs_no_links(clone):
    program = "import aspectkit.features.tables as tables; print(tables.__file__)"
    environment = os.environ | {"PYTHONPATH": str(clone / "src")}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert Path(printed.strip()) == clone / "features" / "tables" / "__init__.py"


def test_the_wheel_needs_no_links_and_runs_outside_the_checkout(clone, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=clone, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = wheel.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"aspectkit"}
    files = (path.relative_to(clone) for path in (clone / "pipeline").rglob("*") if path.is_file())
    needed = {f"aspectkit/{path.as_posix()}" for path in files if not {"written", "__pycache__"} & set(path.parts)}
    assert {name for name in names if name.startswith("aspectkit/pipeline/")} == needed
    assert "aspectkit/py.typed" in names
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [*COMMAND, "run", "--preset", "linear", *options(TINY)]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert f"Training file: {tmp_path / 'site'}" in result.stderr
    assert (tmp_path / "submissions" / "submission_testa.csv").is_file()
