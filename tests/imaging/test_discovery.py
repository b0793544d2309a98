import shutil
import zipfile

import nibabel
import numpy as np
import pytest
import SimpleITK

from hilum.imaging.discovery import find_series, group_by_study
from hilum.imaging.errors import DeclinedError, UnreadableError
from hilum.imaging.nifti import RAS_LPS, write_labels
from hilum.phantom.series import save_series
from tests.support.scans import decode, noise, noise_images, reorient


def test_a_folder_as_users_keep_it_gives_one_series(tmp_path):
    folder = save_series(noise_images(), tmp_path / "export" / "DICOM" / "Pätient 1")
    for path in sorted(folder.iterdir())[:8]:
        shutil.copy(path, tmp_path / f"Copy of {path.stem}.DCM")
        path.rename(path.with_suffix(""))
    (folder / "._0001.dcm").write_bytes(b"\0\5\x16\7")
    (folder / "Thumbs.db").write_bytes(b"\xd0\xcf")
    (folder / "README.TXT").touch()
    (folder / "loop").symlink_to(tmp_path)
    assert np.array_equal(decode(*find_series(tmp_path)).volume.hu, noise().hu)


def test_files_without_a_preamble_are_read(tmp_path):
    for index, image in enumerate(noise_images()):
        del image.file_meta
        image.save_as(tmp_path / f"IM{index}", implicit_vr=True)
    assert np.array_equal(decode(*find_series(tmp_path)).volume.hu, noise().hu)


def test_a_zip_is_read_in_place_whatever_its_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "study.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for index, path in enumerate(save_series(noise_images(), tmp_path / "ct").iterdir()):
            archive.writestr(["../../", "/", "a\\b", "ü/"][index % 4] + str(index), path.read_bytes())
    before = set(tmp_path.parent.rglob("*"))
    assert np.array_equal(decode(*find_series(tmp_path / "study.ZIP")).volume.hu, noise().hu)
    assert set(tmp_path.parent.rglob("*")) == before


@pytest.mark.parametrize("name", ["broken.dcm", "broken.zip", "broken.nii.gz"])
def test_a_damaged_file_is_named_and_spares_the_rest(tmp_path, name):
    save_series(noise_images(), tmp_path / "good")
    (tmp_path / name).write_bytes(b"not what its name says")
    good, bad = find_series(tmp_path)
    assert np.array_equal(decode(good).volume.hu, noise().hu)
    with pytest.raises(UnreadableError, match=f"{name} is corrupt or truncated"):
        decode(bad)


def test_patients_who_share_an_id_and_a_study_uid_stay_apart(tmp_path):
    same = {"PatientID": "ANON", "StudyInstanceUID": "1.2.840.99.1"}
    for name in "AB":
        save_series(noise_images(PatientName=name, **same), tmp_path / name)
    assert len(group_by_study(find_series(tmp_path))) == 2


@pytest.mark.parametrize("value", ["", "0"])
def test_anonymised_patients_without_uids_stay_apart(tmp_path, value):
    blank = dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "PatientID"), value)
    for seed in (0, 1):
        save_series(noise_images(seed=seed, SOPInstanceUID="1.2.3", **blank), tmp_path / str(seed))
    (first,), (second,) = group_by_study(find_series(tmp_path))
    assert np.array_equal(decode(first).volume.hu, noise(seed=0).hu)
    assert np.array_equal(decode(second).volume.hu, noise(seed=1).hu)


def save_nifti(path, array, affine):
    nibabel.save(nibabel.Nifti1Image(array.T, RAS_LPS @ affine), path)
    return path


@pytest.mark.parametrize("layout", ["LPS", "RAS", "sagittal", "float", "4D"])
def test_nifti_in_any_layout_is_read_and_masks_return_to_its_grid(tmp_path, layout):
    truth = noise()
    array, affine = reorient(truth, "xy" if layout == "RAS" else "")
    if layout == "sagittal":
        array, affine = array.transpose(2, 0, 1), affine[:, [1, 2, 0, 3]]
    array = {"float": array.astype(np.float32), "4D": array[None]}.get(layout, array)
    source = save_nifti(tmp_path / "ct.nii.gz", array, affine)
    scan = decode(*find_series(source))
    assert np.array_equal(scan.volume.hu, truth.hu)
    assert scan.volume.affine == pytest.approx(truth.affine, abs=1e-4)

    write_labels(tmp_path / "mask.nii.gz", (scan.volume.hu > 0).astype(np.uint8), scan.grid, "")
    mask, image = (SimpleITK.ReadImage(path) for path in (tmp_path / "mask.nii.gz", source))
    assert not SimpleITK.GetArrayFromImage(mask != (image > 0)).any()  # ITK refuses grids that differ


def test_nifti_that_would_give_a_wrong_answer_is_declined(tmp_path):
    truth = noise()
    nibabel.save(nibabel.Nifti1Image(truth.hu.T, None), tmp_path / "unoriented.nii")
    save_nifti(tmp_path / "nan.nii", np.where(truth.hu > 0, truth.hu, np.nan), truth.affine)
    save_nifti(tmp_path / "phases.nii", np.stack([truth.hu] * 2), truth.affine)
    for name, reason in (
        ("unoriented", "left and right are unknown"),
        ("nan", "NaN"),
        ("phases", "not one 3D"),
    ):
        with pytest.raises(DeclinedError, match=reason):
            decode(*find_series(tmp_path / f"{name}.nii"))
