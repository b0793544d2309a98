"""The PDF report, read back by pypdf and checked by dciodvfy."""

import json
from dataclasses import replace
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread
from pypdf import PdfReader
from typer.testing import CliRunner

from hilum import about
from hilum.analysis.findings import Answer, Finding
from hilum.analysis.review import Review, Verdict
from hilum.cli import app
from hilum.phantom.series import save_series
from hilum.reporting import pdf_file
from hilum.reporting.edition import Predecessor
from hilum.reporting.outputs import write_outputs
from hilum.reporting.pdf import render_pdf
from tests.support.analyses import result_of
from tests.support.programs import dicom_errors
from tests.support.scans import chest_images, noise_images, one_series

NAME = "Müller)(<<^Иван=山田^太郎"


def pages_of(document):
    return [page.extract_text() for page in PdfReader(BytesIO(document), strict=True).pages]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    header = {"PatientName": NAME, "PatientID": "P-17", "AccessionNumber": "A-42"}
    images = noise_images(SpecificCharacterSet="ISO_IR 192", **header)
    return result_of(one_series(images, tmp_path_factory.mktemp("ct")), plugins=())


def test_the_document_joins_the_study_and_is_valid(result, tmp_path):
    summary = write_outputs(result, tmp_path, predecessor=Predecessor("1.2", "1.3", 1), nifti=False, pdf=True)
    dataset, report = dcmread(tmp_path / "pdf.dcm"), dcmread(tmp_path / "sr.dcm")
    assert dicom_errors(tmp_path / "pdf.dcm") == []
    assert (dataset.PatientName, dataset.SeriesNumber) == (NAME, 9014)
    for keyword in ("PatientID", "AccessionNumber", "StudyInstanceUID", "StudyDate"):
        assert dataset[keyword] == report[keyword]
    assert dataset.SOPInstanceUID == summary["dicom"]["pdf"]["sop_instance_uid"]

    document = dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength]
    assert document == (tmp_path / "report.pdf").read_bytes()
    (text,) = pages_of(document)
    opacity = f"Opacity in {summary['opacity_percent']:.1f}%"
    for words in ("Müller)(<<, Ivan (transliterated)", "P-17", "A-42", opacity, "Replaces", about.NOTICE):
        assert words in text
    assert len(PdfReader(BytesIO(document)).pages[0].images) == 4


def test_it_is_optional_and_changes_no_other_object(result, tmp_path):
    with_it = write_outputs(result, tmp_path, nifti=False, pdf=True)["dicom"]
    del with_it["pdf"]
    assert write_outputs(result, tmp_path, nifti=False)["dicom"] == with_it
    assert not list(tmp_path.glob("*pdf*"))


def test_long_findings_run_on_to_pages_that_each_carry_the_notice(result):
    finding = Finding("Пневмония 🫁", "有", flag=True, reasons=("W" * 1000, "many words " * 90, "The end."))
    answers = tuple(Answer(f"plugin{number}", "1", finding) for number in range(5))
    analysis = replace(result.analysis, answers=answers, review=Review(Verdict.REJECTED, "Åsa", 0))
    pages = pages_of(document := render_pdf(analysis, None))
    assert len(pages) > 1
    assert all(about.NOTICE in page for page in pages)
    assert "Rejected by Åsa" in pages[0]
    assert "".join(pages).count("Pnevmoniya") == " ".join(" ".join(pages).split()).count("The end.") == 5
    assert render_pdf(analysis, None) == document


@settings(max_examples=60)
@given(st.text(st.characters(), max_size=60))
def test_any_text_is_wrapped_whole_and_leaves_the_file_sound(text):
    lines, page = list(pdf_file.wrap(text, 10, 40)), pdf_file.Page()
    assert "".join("".join(lines).split()) == "".join(pdf_file.legible(text).split())
    assert all(pdf_file.length(line.strip(), 10) <= 40.001 for line in lines)
    page.text(10, 10, text, 10)
    page.text(10, 30, "after", 10)
    assert pages_of(pdf_file.to_bytes([page], "Title"))[0].endswith("after")


@pytest.mark.usefixtures("by_rule")
def test_the_command_writes_it_when_asked(tmp_path):
    study = save_series(chest_images(), tmp_path / "ct")
    done = CliRunner().invoke(app, ["run", str(study), "--out", str(tmp_path / "out"), "--pdf"])
    assert done.exit_code == 0, done.output
    (folder,) = (tmp_path / "out").iterdir()
    text = "".join(pages_of((folder / "report.pdf").read_bytes()))
    assert "HIGH PRIORITY" in text
    for finding in json.loads((folder / "result.json").read_text())["findings"].values():
        assert finding["label"] in text
