"""An installed Hilum runs outside the checkout. Its dependencies are borrowed from the tests' environment."""

import json
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MIGRATE = "import pathlib, hilum.node.ledger as m; m.Ledger(pathlib.Path()).migrate()"


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_analyses_a_real_study(covid, tmp_path, source):
    pip = (sys.executable, "-m", "pip")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("hilum-*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    run(*pip, "--python", python, "install", "--no-deps", package, cwd=tmp_path)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert {path.name.split("-")[0] for path in packages.iterdir()} == {"hilum", "hilum_severity"}
    # A folder named in a .pth file has its own .pth files ignored, so the checkout stays out of sight.
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    assert run(python, "-c", "import hilum; print(hilum.__file__)", cwd=tmp_path).startswith(str(packages))

    run(python.with_name("hilum"), "run", covid, "--out", "out", cwd=tmp_path)
    (result,) = tmp_path.glob("out/*/result.json")
    assert json.loads(result.read_text())["findings"]["severity"]["flag"]
    run(python, "-c", MIGRATE, cwd=tmp_path)
    assert (tmp_path / "ledger.sqlite").stat().st_size
