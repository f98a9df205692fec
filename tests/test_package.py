import os
import subprocess
import sys
import zipfile

from support import COMMAND, ROOT, TINY, options


def test_help_imports_no_torch():
    program = "import sys; sys.modules['torch'] = None; from aspectkit.pipeline.cli._main import main; main()"
    assert (
        b"predict" in subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, check=True).stdout
    )


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = wheel.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"aspectkit"}
    assert {"aspectkit/py.typed", "aspectkit/pipeline/server/page.html"} <= set(names)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [*COMMAND, "run", "--preset", "linear", *options(TINY)]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert f"Training file: {tmp_path / 'site'}" in result.stderr
    assert (tmp_path / "submissions" / "submission_testa.csv").is_file()
