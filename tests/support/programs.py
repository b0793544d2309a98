"""The real programs that the tests check Hilum against."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
# pynetdicom installs its own storescu and echoscu beside Python, and the tests want DCMTK's.
SYSTEM_PATH = os.pathsep.join([*(each for each in os.get_exec_path() if Path(each) != BIN), "/usr/sbin"])


def need(name):
    path = shutil.which(name, path=SYSTEM_PATH) or (
        None if name.endswith("scu") else shutil.which(name, path=BIN)
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the program {name}")
    return path


def call(name, *arguments, check=True):
    command = [need(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def dicom_errors(path):
    """What dciodvfy calls an error."""
    done = call("dciodvfy", path, check=False)
    return [line for line in (done.stdout + done.stderr).splitlines() if line.startswith("Error")]


def until(condition, seconds=180, explain=lambda: ""):
    """Poll until there is a true value. The limit only stops a hung test."""
    deadline, spent = time.monotonic() + seconds, time.thread_time()
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Nothing happened in {seconds} s. {explain()}"
        # A costly condition is asked less often, which leaves the cores to what it waits for.
        time.sleep(min(max(0.02, 25 * (time.thread_time() - spent)), 0.15))
        spent = time.thread_time()
    return value


def install_plugins(folder, source, *entry_points):
    """Lay a stranger's package out as pip would."""
    metadata = folder / "strangers-1.dist-info"
    metadata.mkdir(parents=True)
    (folder / "strangers.py").write_text(source)
    (metadata / "METADATA").write_text("Name: strangers\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("\n".join(["[hilum.plugins]", *entry_points]))
