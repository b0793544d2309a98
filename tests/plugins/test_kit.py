import itertools
import re
import shlex
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hilum import Finding, plugin
from hilum.analysis.hosting.guest import import_plugins
from hilum.cli import app
from hilum.testing import check_plugin, run_checks
from tests.support.results import report_groups
from tests.support.servers import Orthanc

ROOT = Path(__file__).parents[2]
COUNTER = itertools.count()


def scribble(study):
    study.measurements.lobes.clear()
    return Finding("A", 1)


@pytest.mark.parametrize(
    ("function", "failed"),
    [
        (lambda study: 3, "valid finding"),
        (scribble, "input left untouched"),
        (lambda study: Finding("A", next(COUNTER)), "repeatable"),
        (lambda study: Finding("A", 1, flag=True), "clear lungs"),
        (lambda study: Finding("A", 1 / study.left_lung.ml), "one lung"),
    ],
)
def test_each_breach_fails_its_own_check(function, failed):
    checks = run_checks(plugin(name="faulty", version="1")(function))
    assert next(each.name for each in checks if not each.passed) == failed


@pytest.mark.parametrize("name", ["emphysema", "dense_lung"])
def test_the_examples_keep_the_contract(name):
    check_plugin(*import_plugins(str(ROOT / f"plugins/examples/{name}.py")))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("new 2fast", 2, "letters, digits and underscores"),
        ("new ../up", 2, "letters, digits and underscores"),
        ("new json", 2, "is taken"),
        ("check absent", 2, "no plugin 'absent'"),
        ("check dies.py", 1, "status 0"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dies.py").write_text(
        "import os, hilum\n@hilum.plugin(name='dies', version='1')\n"
        "def dies(study): return hilum.Finding('A', study.opacities.ml or os._exit(0))"
    )
    done = CliRunner().invoke(app, ["plugin", *arguments.split()])
    assert (done.exit_code, cause in done.output) == (status, True)


def test_the_guide_word_for_word_in_a_new_environment(tmp_path, monkeypatch):
    """Hilum is installed from its wheel. Its dependencies are borrowed from the tests' environment."""

    def run(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    venv.create(tmp_path / "env")
    python, (packages,) = tmp_path / "env/bin/python", tmp_path.glob("env/lib/*/site-packages")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-compile", ROOT)
    own = {"hilum", "hilum_corads", "hilum_diagnosis", "hilum_severity"}
    assert {path.name.split("-")[0] for path in packages.iterdir()} == own
    for compiled in (ROOT / "agent").glob("hilum/**/__pycache__/*.nb[ic]"):  # Numba checks the source's hash
        copy = packages / compiled.relative_to(ROOT / "agent")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(compiled, copy)
    # A folder named in a .pth file has its own .pth files ignored, so the checkout stays out of sight.
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    assert run(python, "-c", "import hilum; print(hilum.__file__)").startswith(str(packages))
    python.with_name("pip").write_text(f'#!/bin/sh\nexec "{python}" -m pip "$@"\n')
    python.with_name("pip").chmod(0o755)
    monkeypatch.setenv("PATH", str(python.parent), prepend=":")

    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    with Orthanc(tmp_path / "pacs") as pacs:
        for line in "".join(blocks).replace(":4242", f":{pacs.port}").splitlines():
            run(*shlex.split(line))
        held = {each["MainDicomTags"]["Modality"]: each["Instances"] for each in pacs.get("series?expand")}
        (tmp_path / "sr.dcm").write_bytes(pacs.fetch(f"instances/{held['SR'][0]}/file"))
    groups = report_groups(tmp_path / "sr.dcm")
    assert -900 < groups["lung_density"]["Mean lung density"] < -700
    assert groups["Summary"]["Suggested worklist priority"] == "High"
    assert sorted(path.name[:3] for path in tmp_path.glob("hilum-demo/*.dcm")) == ["key", "seg", "sr-"]
    assert (tmp_path / "hilum-demo/series-1/key.png").exists()
