import json
import os
import subprocess
import sys
import zipfile

import nibabel
import pytest
from typer.testing import CliRunner

from hilum.cli import app
from hilum.imaging.nifti import RAS_LPS
from hilum.node.demo import HOST, free_port
from hilum.phantom.series import save_series
from tests.support.scans import chest_images, small_chest
from tests.support.servers import Orthanc

pytestmark = pytest.mark.usefixtures("by_rule")

BY_RULE = ("--segmenter", "rule")
MASKS = {"result.json", "key.png", "thumbnail.jpg", "lungs.nii.gz", "lobes.nii.gz", "opacities.nii.gz"}


def hilum(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def results(out):
    return {path.parent: json.loads(path.read_text()) for path in sorted(out.glob("*/result.json"))}


def test_a_folder_a_zip_and_a_nifti_file_give_the_same_answer(tmp_path):
    folder = save_series(chest_images(), tmp_path / "ct")
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        for path in save_series(chest_images(), tmp_path / "other").iterdir():
            archive.write(path, path.name)
    volume = small_chest()
    nibabel.save(nibabel.Nifti1Image(volume.hu.T, RAS_LPS @ volume.affine), tmp_path / "ct.nii.gz")
    inputs = (folder, tmp_path / "ct.zip", tmp_path / "ct.nii.gz")
    done = hilum("run", *inputs, "--out", tmp_path / "out", *BY_RULE)
    assert done.exit_code == 0
    assert "Not a diagnosis" in done.output
    found = results(tmp_path / "out")
    assert len(found) == 3
    assert len({(each["lung_ml"], each["opacity_percent"], each["priority"]) for each in found.values()}) == 1
    for path, summary in found.items():
        dicom = {"seg.dcm", "sr.dcm", "key.dcm"} if summary["series_instance_uid"] else set()
        assert {file.name for file in path.iterdir()} == MASKS | dicom
        assert summary["findings"]["severity"]["score"] > 0


def test_a_damaged_study_fails_by_name_and_harms_no_other(tmp_path):
    save_series(chest_images(SeriesNumber=1), tmp_path / "good")
    bad = save_series(chest_images(SeriesNumber=2), tmp_path / "bad")
    out = tmp_path / "out"  # inside the input, as with `hilum run . --out out`
    assert hilum("run", tmp_path, "--out", out, *BY_RULE).exit_code == 0
    os.truncate(bad / "0030.dcm", 9000)
    done = hilum("run", tmp_path, "--out", out, *BY_RULE)
    assert done.exit_code == 1
    assert "Image 30 (0030.dcm) is corrupt or truncated" in done.output
    (_, good), (folder, failed) = results(out).items()
    assert (good["status"], failed["status"], failed["priority"]) == ("analysed", "failed", "not_assessed")
    assert [file.name for file in folder.iterdir()] == ["result.json"]


def test_an_unreadable_last_image_is_never_left_out_quietly(tmp_path):
    folder = save_series(chest_images(), tmp_path / "ct")
    os.truncate(folder / "0064.dcm", 200)
    done = hilum("run", folder, "--out", tmp_path / "out")
    assert done.exit_code == 1
    assert "0064.dcm is corrupt or truncated" in done.output


def test_what_is_no_chest_is_declined_with_a_reason(shared, tmp_path):
    folders = (
        shared / "dicom" / name for name in ("odd-objects", "head-ge-tilt-4-slices", "seg-sr-examples")
    )
    assert hilum("run", *folders, "--out", tmp_path).exit_code == 0
    found = results(tmp_path).values()
    assert len(found) > 6
    assert all(each["status"] == "declined" and each["reason"] and not each["findings"] for each in found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run missing --out out", "missing: No such file or directory"),
        ("run empty --out out", "There is no DICOM or NIfTI file in empty"),
        ("run x.nii --out x.nii", "x.nii: File exists"),
        ("run x.nii --out out --device gpu", "The device must be auto, cpu, cuda"),
        ("run x.nii --out out --segmenter none", "There is no segmenter 'none'"),
        ("serve --send-to pacs", "write a destination as AE@host:port"),
        ("serve --config missing.toml", "missing.toml cannot be read"),
        ("status", "No node has run with the data folder"),
        ("retry", "No node has run with the data folder"),
        ("demo empty", "There is no DICOM file in empty"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "x.nii").touch()
    done = hilum(*arguments.split())
    assert done.exit_code == 2
    (line,) = done.output.splitlines()
    assert message in line


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "hilum.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "torch", "pydicom"}


def test_doctor_tells_what_works_from_what_does_not(tmp_path):
    with Orthanc(tmp_path / "pacs") as pacs:
        options = ["--data", tmp_path / "data", "--port", free_port(), "--send-to", pacs.address]
        assert hilum("doctor", *options, "--segmenter", "hilum").exit_code == 0
        dead = f"{HOST}:{free_port()}"
        done = hilum("doctor", *options, "--send-to", f"GONE@{dead}", "--broker", f"redis://:secret@{dead}")
    faults = [line.split()[1] for line in done.output.splitlines() if line.startswith("FAULT")]
    assert (done.exit_code, faults) == (1, ["broker:", "destination"])
    assert "secret" not in done.output
