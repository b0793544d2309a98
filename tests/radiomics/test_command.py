"""`hilum features`."""

import csv
import json

import pytest
import SimpleITK
import typer
from typer.testing import CliRunner

from hilum import about
from hilum.cli.features import features
from hilum.radiomics import RadiomicsFeatureExtractor
from tests.radiomics.cases import blobs, texture, to_itk

SHAPE = (8, 14, 16)
VOXELS, LABELS = texture(SHAPE), (blobs(SHAPE) * (1 + blobs(SHAPE, 1))).astype("uint8")
MEAN = "original_firstorder_Mean"
MEANS = [pytest.approx(VOXELS[label == LABELS].mean()) for label in (1, 2)]
BATCH = "ID,Image,Mask,Label\n007,ct.nrrd,mask.nrrd,1\nZoë,ct.nrrd,mask.nrrd,2\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    SimpleITK.WriteImage(to_itk(VOXELS), tmp_path / "data/ct.nrrd")
    SimpleITK.WriteImage(to_itk(LABELS), tmp_path / "data/mask.nrrd")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(arguments):
    app = typer.Typer()
    app.command()(features)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def batch(folder, content, options=""):
    (folder / "data/cases.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return run(f"data/cases.csv --out f.csv {options}")


def rows(folder):
    with (folder / "f.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_one_image_with_a_parameter_file_and_overrides(folder):
    (folder / "p.yaml").write_text("setting: {binWidth: 5, additionalInfo: false}\nfeatureClass: {glcm: }")
    assert (
        run("data/ct.nrrd data/mask.nrrd --params p.yaml -s distances:1,2 -s label:2 --out f.csv").exit_code
        == 0
    )
    (row,) = rows(folder)
    expected = RadiomicsFeatureExtractor("p.yaml", distances=[1, 2]).execute(
        "data/ct.nrrd", "data/mask.nrrd", 2
    )
    assert list(row) == ["Image", "Mask", *expected, "diagnostics_Notice"]
    assert {name: float(row[name]) for name in expected} == expected
    assert row["diagnostics_Notice"] == about.NOTICE


def test_overrides_are_read_as_the_pyradiomics_command_reads_them_and_beat_the_file(folder):
    (folder / "p.yaml").write_text("{setting: {binCount: 8}, imageType: {LoG: }, featureClass: {ngtdm: }}")
    run("data/ct.nrrd data/mask.nrrd -p p.yaml -s binWidth:0.1 -s sigma:1 -s normalize:1 -o f.csv")
    extractor = RadiomicsFeatureExtractor("p.yaml", binCount=None, binWidth=0.1, sigma=[1.0], normalize=True)
    name = "log-sigma-1-0-mm-3D_ngtdm_Contrast"
    assert float(rows(folder)[0][name]) == extractor.execute("data/ct.nrrd", "data/mask.nrrd")[name]


def test_other_formats_and_several_labels(folder):
    assert (
        run(
            "data/ct.nrrd data/mask.nrrd -l 1 -l 2 --preset severity -s resampledPixelSpacing: "
            "-o f.json --format-path basename"
        ).exit_code
        == 0
    )
    results = json.loads((folder / "f.json").read_text())
    assert [(each["Image"], each["Label"], each[MEAN]) for each in results] == [
        ("ct.nrrd", 1, MEANS[0]),
        ("ct.nrrd", 2, MEANS[1]),
    ]
    assert "original_shape_Compactness1" in results[0]
    assert f"Case-1_diagnostics_Notice: {about.NOTICE}\n" in run("data/ct.nrrd data/mask.nrrd").stdout


@pytest.mark.parametrize(
    "content",
    [
        BATCH,
        BATCH.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        BATCH.replace(",", "\t"),
        BATCH.replace(",", ", ").replace("Image", " IMAGE "),
        "Lung study, 2024\n\n" + BATCH.replace("\n", ",,\n,,,,,\n").replace(",2,", ",2.0,"),
    ],
    ids=["clean", "Excel in Europe", "tabs", "spaces and case", "title and empty rows"],
)
def test_batch_files_as_users_save_them(folder, content):
    assert batch(folder, content, "--jobs 2").exit_code == 0
    assert [(row["ID"], float(row[MEAN])) for row in rows(folder)] == [("007", MEANS[0]), ("Zoë", MEANS[1])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BATCH.replace("Mask", "Segmentation"), "no header with the columns Image and Mask"),
        (BATCH.encode("cp1252"), "not UTF-8"),
        (BATCH + "3,ct.nrrd\n", "line 4 has no Mask"),
        (BATCH + "Doe, Jo,ct.nrrd,mask.nrrd,1\n", "line 4 has more cells"),
        (BATCH.replace(",2\n", ",left\n"), "line 3: Label must be a whole number, not 'left'"),
        (BATCH.replace("ID", "image"), "more than one column 'Image'"),
        (BATCH.replace("Label", "label"), "could be the mask's label or an outcome"),
        (BATCH.replace("ID", "diagnostics_Error"), "holds results already"),
        ("Image,Mask\n", "lists no images"),
    ],
)
def test_bad_batch_files_are_refused_by_cause(folder, content, cause):
    result = batch(folder, content)
    assert (result.exit_code, (folder / "f.csv").exists()) == (2, False)
    assert cause in result.stderr


def test_a_failed_case_is_reported_and_the_rest_go_on(folder):
    content = BATCH.replace("007,ct", "007,gone")
    checked = batch(folder, content, "--validate")
    assert (checked.exit_code, checked.stderr) == (1, "Missing: data/gone.nrrd\n")
    assert batch(folder, content).exit_code == 1
    failed, done = rows(folder)
    assert "gone.nrrd does not exist" in failed["diagnostics_Error"]
    assert (failed[MEAN], float(done[MEAN])) == ("", MEANS[1])


def test_users_text_stays_text_in_a_spreadsheet(folder):
    batch(folder, "@ID,Change,Image,Mask\n=1+1,-2.5,ct.nrrd,mask.nrrd\n")
    (row,) = rows(folder)
    assert (row["'@ID"], row["Change"], float(row[MEAN])) == ("'=1+1", "-2.5", MEANS[0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Give a mask"),
        ("data/mask.nrrd -l 9", "no label 9"),
        ("data/mask.nrrd -s binwidht:3", "did you mean binWidth"),
        ("data/mask.nrrd -s binWidth=3", "name:value"),
        ("data/mask.nrrd --params gone.yaml", "gone.yaml"),
        ("data/mask.nrrd -s label_channel:3", "channels end at 0"),
        ("data/mask.nrrd -s resampledPixelSpacing:500,500,500", "empty after resampling"),
        ("data/mask.nrrd --validate --device gpu", "must be auto, cpu"),
        ("data/mask.nrrd --preset covid", "no preset 'covid'"),
        ("data/mask.nrrd --out data/ct.nrrd", "one of the inputs"),
        ("data/mask.nrrd --out nowhere/f.csv", "cannot be written"),
    ],
)
def test_mistakes_are_one_line(arguments, cause):
    result = run(f"data/ct.nrrd {arguments}")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
