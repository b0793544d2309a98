"""Which scan belongs to which row of a label sheet."""

import zipfile

import pytest

from hilum.cohort.labels import find_sheet, own_ids, read_labels, scans_of_rows
from hilum.cohort.scans import find_edits, find_scans
from hilum.phantom.series import save_series
from tests.support.scans import noise_images


def lay_out(root, *names):
    """A name with a dot is an empty file. Any other is a folder of DICOM, with its path as the patient id."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if "." in name:
            (root / name).touch()
        else:
            save_series(noise_images((1, 2, 2), PatientID=f"of {name}"), root / name)
    return find_scans(root, lambda _: None)[0]


def paired(root, scans, *ids, header="id"):
    (root / "labels.csv").write_text(f"{header};sick\n" + "".join(f"{each};1\n" for each in ids))
    found = scans_of_rows(*read_labels(root / "labels.csv", None), scans, root)
    return [[scan.places[-1].relative_to(root).as_posix() for scan in each] for each in found]


def test_an_id_is_a_folder_or_file_at_any_depth_with_or_without_its_zeros(tmp_path):
    scans = lay_out(tmp_path, "sick/007/ct.nii.gz", "sick/007/lungs.nii.gz", "well/Ab.nii", "well/x/ct.nii")
    assert paired(tmp_path, scans, "7", "aB", "gone", "well/x") == [
        ["sick/007/ct.nii.gz"], ["well/Ab.nii"], [], ["well/x/ct.nii"]
    ]  # fmt: skip
    assert paired(tmp_path, scans, "well\\Ab.nii", header="File") == [["well/Ab.nii"]]


def test_a_series_folder_is_never_taken_for_another_patient(tmp_path):
    scans = lay_out(tmp_path, "1/2", "2/3", "7/3", "8/2")
    assert paired(tmp_path, scans, "1", "2", "3") == [[f"{each}/0001.dcm"] for each in ("1/2", "2/3")] + [[]]


def test_an_id_with_two_scans_gets_both_so_that_it_can_be_refused(tmp_path):
    scans = lay_out(tmp_path, "a/first", "a/second", "b/x.nii", "c/x.nii")
    assert list(map(len, paired(tmp_path, scans, "a", "x"))) == [2, 2]
    assert own_ids(scans, tmp_path) == ["first", "second", "b", "c"]


def test_studies_in_one_heap_or_a_zip_answer_to_their_headers(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for number in range(3):
            (image,) = noise_images((1, 2, 2), PatientID=f"P{number}", AccessionNumber=f"00{number}")
            with archive.open(f"{number}.dcm", "w") as member:
                image.save_as(tmp_path / "one", enforce_file_format=True)
                member.write((tmp_path / "one").read_bytes())
    (tmp_path / "one").unlink()
    scans, _ = find_scans(tmp_path, lambda _: None)
    (tmp_path / "labels.csv").write_text("id,sick\np2,1\n1,0\n")
    found = scans_of_rows(*read_labels(tmp_path / "labels.csv", None), scans, tmp_path)
    assert [[scan.patient[0] for scan in each] for each in found] == [["P2"], ["P1"]]


def test_edited_masks_are_a_scans_own(tmp_path):
    names = "a.nii.gz a_lungs.nii.gz a_2.nii.gz a_2_Lesions.nii b/ct.nii b/run/lobes.nii.gz b/mask.nii.gz"
    scans = {scan.own_places[0].name: scan for scan in lay_out(tmp_path, *names.split())}
    found = {name: find_edits(scan, None) for name, scan in scans.items()}
    assert {
        name: {kind: path.name for kind, path in edits.items()} for name, (edits, _) in found.items()
    } == {
        "a.nii.gz": {"lungs": "a_lungs.nii.gz"},
        "a_2.nii.gz": {"opacities": "a_2_Lesions.nii"},
        "b": {"lobes": "lobes.nii.gz"},
    }
    assert "mask.nii.gz was not used" in found["b"][1][0]
    scans = {scan.own_places[0].name: scan for scan in lay_out(tmp_path, "b/lobes.nii")}
    with pytest.raises(ValueError, match="two masks of the lobes"):
        find_edits(scans["b"], None)


def test_the_label_sheet_is_found_only_if_there_is_one(tmp_path):
    lay_out(tmp_path, "labels.XLSX", "~$labels.xlsx", "table.csv")
    assert find_sheet(tmp_path, [tmp_path / "table.csv"]).name == "labels.XLSX"
    with pytest.raises(ValueError, match="Choose one with --labels"):
        find_sheet(tmp_path, [])
