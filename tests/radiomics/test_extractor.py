"""`RadiomicsFeatureExtractor` beside pyradiomics', built and called alike."""

import sys
from dataclasses import replace
from unittest import mock

import nibabel
import numpy as np
import pytest
import SimpleITK

from hilum import about
from hilum.phantom.series import ct_series, save_series
from hilum.radiomics import PRESETS, RadiomicsFeatureExtractor, Settings, extract
from hilum.radiomics.itk import Frame
from hilum.radiomics.reading import read_image
from tests.radiomics import oracle
from tests.radiomics.cases import SPACING, blobs, only, texture, to_itk

SHAPE, ORIGIN = (12, 26, 28), (-171.3, -180.9, 1403.7)
VOXELS = texture(SHAPE)
LABELS = (blobs(SHAPE) & only(SHAPE, np.s_[3:9, 7:20, 8:])) * (1 + (np.arange(SHAPE[2]) > 16)).astype(
    np.uint8
)
IMAGE, MASK = to_itk(VOXELS, SPACING, ORIGIN), to_itk(LABELS, SPACING, ORIGIN)
RESAMPLED = {"resampledPixelSpacing": [1.1, 1.2, 1.5]}

PARAMETERS = """
imageType:
  Original: {}
  LoG: {sigma: [1.0, 2]}
  Wavelet: {binWidth: 10}
featureClass:
  shape: [Sphericity, Compactness1]
  glcm: [Idn, Contrast]
  firstorder:
setting:
  normalize: true
  normalizeScale: 100
  resampledPixelSpacing: [1, 1, 0]
  padDistance: 10
  voxelArrayShift: 300
  label: 2
"""


def assert_same_results(ours, theirs):
    oracle.assert_same(ours, theirs)
    assert len(ours) == len(theirs)
    inputs = [name for name in theirs if name.startswith(("diagnostics_Image", "diagnostics_Mask"))]
    assert [name for name in ours if name in inputs] == inputs
    for name in inputs:
        assert ours[name] == (
            theirs[name] if isinstance(theirs[name], str) else pytest.approx(theirs[name])
        ), name


def moved(image, shift=(0, 0, 0), turn=0.0):
    copy = SimpleITK.Image(image)
    copy.SetOrigin(np.add(image.GetOrigin(), shift).tolist())
    copy.SetDirection((np.cos(turn), -np.sin(turn), 0, np.sin(turn), np.cos(turn), 0, 0, 0, 1))
    return copy


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"label": 2, "additionalInfo": False},
        RESAMPLED | {"interpolator": SimpleITK.sitkBSpline, "resegmentRange": [-550, -420]},
        {"resampledPixelSpacing": list(SPACING[::-1])},
        {"preCrop": True, "padDistance": 2, "resegmentRange": [-550]},
        {"resegmentRange": [-550]},
    ],
    ids=str,
)
def test_results_and_diagnostics(settings):
    assert_same_results(*oracle.both(IMAGE, MASK, **settings))


def test_2d_images():
    assert_same_results(
        *oracle.both(IMAGE[:, :, 5], MASK[:, :, 5], {"setting": {"resampledPixelSpacing": [1, 1]}})
    )


def test_paths_and_a_parameter_file(tmp_path):
    image, mask, parameters = (str(tmp_path / name) for name in ("ct.nii.gz", "mask.nrrd", "p.yaml"))
    SimpleITK.WriteImage(IMAGE, image)
    written = SimpleITK.Image(MASK)
    written.CopyInformation(SimpleITK.ReadImage(image))
    SimpleITK.WriteImage(written, mask)
    (tmp_path / "p.yaml").write_text(PARAMETERS)
    assert_same_results(*oracle.both(image, mask, parameters))


@pytest.mark.parametrize("spacing", [(2.5, 0.7, 0.7), (1.5, 0.75, 0.75)])
def test_ties_in_the_mask_fall_as_in_pyradiomics(spacing):
    image, mask = to_itk(VOXELS.astype(float), spacing, ORIGIN), to_itk(LABELS, spacing, ORIGIN)
    oracle.assert_same(*oracle.both(image, mask, resampledPixelSpacing=[1, 1, 1]))


def test_methods_change_the_extractor_alike():
    results = []
    for extractor in (RadiomicsFeatureExtractor(), oracle.featureextractor.RadiomicsFeatureExtractor()):
        extractor.loadJSONParams('{"setting": {"binCount": 12}}')
        extractor.enableAllImageTypes()
        for name in ("Wavelet", "LBP2D", "LBP3D"):
            extractor.enableImageTypeByName(name, False)
        extractor.enableImageTypes(LoG={"sigma": [1.5]})
        extractor.disableAllFeatures()
        extractor.enableFeatureClassByName("ngtdm")
        extractor.enableFeaturesByName(firstorder=["Mean", "StandardDeviation"], shape=[])
        extractor.addProvenance(False)
        extractor.settings["force2D"] = True
        results.append(oracle.quietly(extractor.execute, IMAGE, MASK, label=2))
    assert_same_results(*results)


def test_new_extractors_list_the_same_defaults():
    ours, theirs = RadiomicsFeatureExtractor(), oracle.featureextractor.RadiomicsFeatureExtractor()
    for name in ("settings", "enabledImagetypes", "enabledFeatures", "featureClassNames"):
        assert getattr(ours, name) == getattr(theirs, name)


def test_channel_of_a_segmentation():
    mask = SimpleITK.Compose(MASK == 2, MASK == 1)
    assert_same_results(*oracle.both(IMAGE, mask, label_channel=1))
    with pytest.raises(ValueError, match="channels end at 1"):
        RadiomicsFeatureExtractor().execute(IMAGE, mask, label_channel=2)


@pytest.mark.parametrize("settings", [{}, RESAMPLED], ids=["as is", "resampled"])
@pytest.mark.parametrize(
    ("mask", "difference"),
    [
        (MASK[5:, 4:, 2:], "size"),
        (moved(MASK, (-0.3, 0.2, 1)), "origin"),
        (moved(MASK, (-2, 0, 0), 0.05), "origin"),
    ],
    ids=["cropped", "shifted", "turned"],
)
def test_mask_on_another_grid(mask, difference, settings):
    with pytest.raises(ValueError, match=f"another grid than the image: its {difference}.*correctMask"):
        RadiomicsFeatureExtractor(**settings).execute(IMAGE, mask)
    assert_same_results(*oracle.both(IMAGE, mask, correctMask=True, **settings))


def test_geometry_tolerance():
    mask = moved(MASK, (0.005, 0, 0))
    with pytest.raises(ValueError, match="geometryTolerance"):
        RadiomicsFeatureExtractor().execute(IMAGE, mask)
    ours = RadiomicsFeatureExtractor(geometryTolerance=0.01).execute(IMAGE, mask)
    oracle.assert_same(ours, RadiomicsFeatureExtractor().execute(IMAGE, MASK))
    assert_same_results(*oracle.both(IMAGE, mask, geometryTolerance=0.01, **RESAMPLED))


def test_a_dicom_folder_with_a_missing_slice_is_not_stretched(tmp_path):
    images = ct_series(VOXELS, np.diag([0.7, 0.7, 2.5, 1.0]))
    assert read_image(save_series(images, tmp_path / "whole"), "image").GetSpacing()[2] == 2.5
    with pytest.raises(ValueError, match="not evenly spaced"):
        read_image(save_series(images[:5] + images[6:], tmp_path / "gap"), "image")


def test_an_infinite_voxel_outside_the_mask_does_not_flatten_a_scaled_image():
    image = np.where(only(SHAPE, (0, 0, 0)), np.inf, VOXELS)
    with pytest.raises(ValueError, match="infinite voxels near"):
        extract(image, LABELS > 0, SPACING, Settings(voxel_mm=None, image_types=["Square"]))


@pytest.mark.parametrize(
    ("image", "mask", "options", "cause"),
    [
        (IMAGE, MASK * 0, {}, "the mask is empty"),
        (IMAGE, MASK, {"label": 3}, r"no label 3, only \[1, 2\]"),
        (IMAGE, MASK, {"voxelBased": True}, "no voxelBased"),
        (IMAGE, MASK[:, :, 5], {}, "mask has 2 dimensions"),
        (IMAGE, moved(MASK, (500, 0, 0)), {}, "reaches outside the image"),
        (IMAGE, to_itk(only(SHAPE, np.s_[3, 3, 3:9]), SPACING, ORIGIN), {}, "minimumROIDimensions is 2"),
        (IMAGE, to_itk(only(SHAPE, (3, 3, 3)), SPACING, ORIGIN), {}, "one voxel"),
        (SimpleITK.Compose(IMAGE, IMAGE), MASK, {}, "2 channels"),
        (VOXELS, MASK, {}, "path or a SimpleITK image, not ndarray"),
        ("nowhere.nii", MASK, {}, "image nowhere.nii does not exist"),
        (IMAGE, __file__, {}, "cannot be read"),
    ],
)
def test_bad_input_is_refused_by_cause(image, mask, options, cause):
    with pytest.raises(ValueError, match=cause):
        RadiomicsFeatureExtractor(correctMask=True).execute(image, mask, **options)


@pytest.fixture
def nifti(tmp_path):
    def write(name, array):
        nibabel.save(nibabel.Nifti1Image(array.T, np.eye(4)), tmp_path / name)
        return tmp_path / name

    return write


def test_nan_in_a_nifti_file_is_not_taken_for_zero(nifti):
    image = np.where(LABELS == 2, np.nan, VOXELS).astype(np.float32)
    paths = nifti("ct.nii", image), nifti("mask.nii", LABELS)
    assert RadiomicsFeatureExtractor().execute(*paths)["original_firstorder_Mean"] == pytest.approx(
        VOXELS[LABELS == 1].mean()
    )
    with pytest.raises(ValueError, match="NaN or infinite voxels inside"):
        RadiomicsFeatureExtractor().execute(*paths, label=2)


@pytest.mark.parametrize("dtype", [np.uint8, ">i2", np.float32])
def test_scaled_nifti_file_reads_as_in_itk(tmp_path, dtype):
    stored = nibabel.Nifti1Image(
        VOXELS.T[..., None] / 3,
        np.diag([-0.7, 0.8, 2, 1]),
        nibabel.Nifti1Header(endianness=np.dtype(dtype).byteorder),
    )
    stored.set_data_dtype(dtype)
    nibabel.save(stored, tmp_path / "ct.nii")
    ours, theirs = read_image(tmp_path / "ct.nii", "image"), SimpleITK.ReadImage(tmp_path / "ct.nii")
    assert (SimpleITK.Hash(ours), Frame.of(ours)) == (SimpleITK.Hash(theirs), Frame.of(theirs))


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz"])
def test_truncated_nifti_file_is_not_filled_with_zeros(nifti, name):
    path = nifti(name, VOXELS)
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.raises(ValueError, match="cannot be read"):
        RadiomicsFeatureExtractor().execute(path, nifti("mask.nii", LABELS))


def test_huge_image_is_refused_by_its_header(tmp_path):
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n"
    )
    with pytest.raises(ValueError, match="past the limit"):
        RadiomicsFeatureExtractor().execute(tmp_path / "huge.nrrd", MASK)


def test_several_labels_in_one_pass():
    extractor = RadiomicsFeatureExtractor(**RESAMPLED)
    results = extractor.executeLabels(IMAGE, MASK, np.array([2, 1]))
    assert list(results.items()) == [(label, extractor.execute(IMAGE, MASK, label)) for label in (2, 1)]
    assert results[1]["diagnostics_Notice"] == about.NOTICE
    with pytest.raises(ValueError, match="labels is empty"):
        extractor.executeLabels(IMAGE, MASK, [])


def test_engine_pyradiomics_runs_the_original():
    result = oracle.quietly(RadiomicsFeatureExtractor(engine="pyradiomics", binCount=9).execute, IMAGE, MASK)
    assert "diagnostics_Versions_PyRadiomics" in result
    oracle.assert_same(RadiomicsFeatureExtractor(binCount=9).execute(IMAGE, MASK), result)
    inputs = VOXELS, LABELS > 0, SPACING
    with mock.patch("hilum.radiomics.extraction.measure", side_effect=AssertionError):
        theirs = oracle.quietly(extract, *inputs, Settings(engine="pyradiomics"))
    oracle.assert_same(extract(*inputs), theirs)


def test_engine_pyradiomics_gets_settings_as_hilum_understood_them():
    loose = {
        "setting": RESAMPLED | {"interpolator": "sitklinear", "padDistance": None, "correctMask": True},
        "featureClass": {"firstorder": ["variance"]},
    }
    theirs = oracle.quietly(RadiomicsFeatureExtractor(loose, engine="pyradiomics").execute, IMAGE, MASK[2:])
    oracle.assert_same(RadiomicsFeatureExtractor(loose).execute(IMAGE, MASK[2:]), theirs)
    assert type(theirs["original_firstorder_Variance"]) is np.float64


def test_engine_pyradiomics_names_what_is_missing():
    with pytest.raises(ValueError, match="lacks resizeBox"):
        extract(VOXELS, LABELS > 0, SPACING, replace(PRESETS["diagnosis"], engine="pyradiomics"))
    with (
        mock.patch.dict(sys.modules, {"radiomics.featureextractor": None}),
        pytest.raises(ValueError, match="how to install"),
    ):
        RadiomicsFeatureExtractor(engine="pyradiomics").execute(IMAGE, MASK)
