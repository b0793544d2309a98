"""Whatever a source header holds, the results are valid and reach the same patient."""

import gzip
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from hilum import Detail, Finding, find_series, plugin, write_outputs
from hilum.reporting.edition import Predecessor
from tests.support.analyses import WHOLE, result_of
from tests.support.programs import call, dicom_errors
from tests.support.results import report_groups
from tests.support.scans import noise_images, one_series

OBJECTS = ("seg.dcm", "sr.dcm", "key.dcm")


def written(images, folder, **options):
    write_outputs(result_of(one_series(images, folder / "ct"), **options), folder)
    return [dcmread(folder / name) for name in OBJECTS]


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Müller^Jörg"),
        ("ISO_IR 144", "Иванов^Пётр"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
    ],
)
def test_names_survive_in_any_character_set(tmp_path, charset, name):
    description = name.rpartition("=")[2].replace("^", " ")
    images = noise_images(SpecificCharacterSet=charset, PatientName=name, StudyDescription=description)
    for result in written(images, tmp_path):
        assert (result.PatientName, result.StudyDescription) == (name, description)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_sloppy_or_absent_attributes_still_give_valid_objects(tmp_path):
    images = noise_images(PatientSex="U", PatientAge="45y", StudyDate="2024.01.31", StudyTime="noon")
    for image in images:
        for keyword in (
            "AccessionNumber",
            "SliceThickness",
            "StudyID",
            "FrameOfReferenceUID",
            "PatientBirthDate",
        ):
            delattr(image, keyword)
    for name, result in zip(OBJECTS, written(images, tmp_path), strict=True):
        assert dicom_errors(tmp_path / name) == []
        assert (result.PatientSex, result.PatientAge, result.StudyDate) == ("", "045Y", "20240131")


def test_empty_uids_are_replaced_by_ones_that_the_results_share(tmp_path):
    blank = dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"), "")
    images = noise_images(**blank)
    for index, image in enumerate(images):
        image.SOPInstanceUID = ""
        image.preamble = bytes(128)
        image.save_as(tmp_path / f"{index}.dcm")
    write_outputs(result_of(*find_series(tmp_path)), tmp_path / "out")
    assert len({dcmread(tmp_path / "out" / name).StudyInstanceUID for name in OBJECTS}) == 1
    assert [dicom_errors(tmp_path / "out" / name) for name in OBJECTS] == [[], [], []]


@pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
def test_invalid_uids_are_kept_since_the_pacs_files_by_them(tmp_path):
    study = "anon.007." + "1" * 70
    images = noise_images(StudyInstanceUID=study, SeriesInstanceUID="../series", FrameOfReferenceUID="frame")
    for index, image in enumerate(images):
        image.SOPInstanceUID = f"image-{index}"
    assert [result.StudyInstanceUID for result in written(images, tmp_path)] == [study] * 3


def test_uids_repeat_for_the_same_content_and_change_with_any_other(tmp_path):
    series = one_series(noise_images(), tmp_path / "ct")

    def uids(result, **options):
        write_outputs(result, tmp_path, nifti=False, **options)
        return {dcmread(tmp_path / name).SOPInstanceUID for name in OBJECTS}

    first = uids(result_of(series))
    assert len(first) == 3
    assert uids(result_of(series)) == first
    assert not uids(result_of(series, seed=1)) & first
    assert not uids(result_of(series, plugins=[])) & first
    assert not uids(result_of(series), predecessor=Predecessor("1.2", "1.3", 1)) & first
    report = dcmread(tmp_path / "sr.dcm")
    (earlier,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert earlier.ReferencedSOPInstanceUID == "1.3"
    assert "replaces earlier" in report.SeriesDescription


def test_every_output_says_when_the_lungs_are_incomplete(tmp_path):
    images = noise_images()
    written(images, tmp_path / "whole")
    write_outputs(
        result_of(*find_series(tmp_path / "whole/ct"), coverage=replace(WHOLE, apex_cut=True)), tmp_path
    )
    for name in OBJECTS:
        assert "INCOMPLETE" in dcmread(tmp_path / name).SeriesDescription
        assert dicom_errors(tmp_path / name) == []
    assert "apices are cut off" in report_groups(tmp_path / "sr.dcm")["Summary"]["Warning"]
    assert json.loads((tmp_path / "result.json").read_text())["incomplete"]
    assert b"Incomplete" in gzip.decompress((tmp_path / "lobes.nii.gz").read_bytes())[:348]
    assert Image.open(tmp_path / "key.png").height > Image.open(tmp_path / "whole/key.png").height


def test_hilums_own_output_is_declined(tmp_path):
    written(noise_images(), tmp_path)
    found = find_series(*(tmp_path / name for name in OBJECTS))
    assert [str(series.refusal) for series in found] == ["It is Hilum's own output."] * 3


def test_a_strangers_finding_reaches_the_sr_and_the_json(tmp_path):
    @plugin(name="a_rather_long_plugin_name", version="2.1")
    def stranger(study):
        details = {"kind": Detail("Größe", "très grand"), "width": Detail("Width", np.float32(2.5), "mm")}
        return Finding("Low attenuation area", np.float64(1 / 3), "%", np.True_, details=details)

    written(noise_images(), tmp_path, plugins=[stranger])
    assert dicom_errors(tmp_path / "sr.dcm") == []
    assert re.search('"Width"\\)="2.5" \\(mm', call("dsrdump", tmp_path / "sr.dcm").stdout)
    group = report_groups(tmp_path / "sr.dcm")[stranger.name]
    assert group["Low attenuation area"] == pytest.approx(1 / 3)
    assert (group["Größe"], group["Raises priority"], group["Algorithm Version"]) == (
        "très grand",
        "yes",
        "2.1",
    )
    finding = json.loads((tmp_path / "result.json").read_text())["findings"][stranger.name]
    assert (finding["value"], finding["width"], finding["flag"]) == (1 / 3, 2.5, True)
