import json

import pytest

from hilum.radiomics import PRESETS, RadiomicsFeatureExtractor, Settings, dump_settings, load_settings

CLEAN = """\
imageType:
  Original: {}
  LoG:
    sigma: [1.0, 3]
    binCount: 32
featureClass:
  firstorder:
  glcm: [Contrast, Idm]
setting:
  binWidth: 10
  resampledPixelSpacing: [0.7, 0.8, 0]
  interpolator: sitkLinear
  geometryTolerance: 1e-4
  weightingNorm:
"""
EXPECTED = Settings(
    (0, 0.8, 0.7),
    bin_width=10,
    interpolator="sitkLinear",
    minimum_roi_dimensions=2,
    image_types={"Original": {}, "LoG": {"sigma": [1.0, 3], "bin_count": 32, "bin_width": None}},
    features={"firstorder": None, "glcm": ["Contrast", "Idm"]},
)


def load(folder, content):
    (folder / "p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder / "p.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.lower(),
        "---\n# Mine\n\n" + CLEAN.replace("Original: {}", "Original:").replace("sitkLinear", "2"),
        json.dumps(dump_settings(EXPECTED), indent="\t"),
    ],
    ids=["clean", "Windows", "UTF-16", "lower case", "other forms", "JSON"],
)
def test_files_as_users_save_them(tmp_path, content):
    assert load(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("setting: {binWidht: 5}", "no setting 'binWidht': did you mean binWidth"),
        ("voxelSetting: {kernelRadius: 2}", "no section 'voxelSetting'"),
        ("setting: {kernelRadius: 2}", "no setting 'kernelRadius'"),
        ("imageType: {Gabor: {}}", "no image type 'Gabor'"),
        ("imageType: {LoG: {normalize: true}}", "normalize cannot differ between image types"),
        ("imageType: {LoG: {sigma: 3}}", "sigma must be a list"),
        ("imageType: {Wavelet: {wavelet: coif99}}", "no wavelet 'coif99'"),
        ("imageType: [Original]", "imageType must hold lines"),
        ("featureClass: {gldzm: }", "no feature class 'gldzm'"),
        ("featureClass: {glcm: [Roughness]}", "no glcm feature 'Roughness'"),
        ("featureClass: {glcm: Contrast}", "features of glcm must be a list"),
        ("setting:\n  binWidth: 2,5", "binWidth must be a positive number, not '2,5'"),
        ("setting: {resampledPixelSpacing: None}", "resampledPixelSpacing must be a list"),
        ("setting: {resampledPixelSpacing: 1}", "resampledPixelSpacing must be a list"),
        ("setting: {normalize: 1}", "normalize must be true or false"),
        ("setting: {label: 0}", "label must be a whole number"),
        ("setting: {binWidth: 5, BINWIDTH: 6}", "given twice"),
        ("setting:\n  binWidth: 5\n  binWidth: 6", "line 3 is not valid YAML: found duplicate key"),
        ("setting:\n\tbinWidth: 5", "line 2 is not valid YAML"),
        ("# nothing", "holds no parameters"),
        pytest.param("#" * (2**20 + 1), "past the limit", id="large"),
    ],
)
def test_mistakes_are_refused_by_name(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        load(tmp_path, content)


def test_keyword_that_hilum_lacks_is_refused():
    with pytest.raises(ValueError, match="no setting 'maskedKernel'"):
        RadiomicsFeatureExtractor(maskedKernel=True)


def test_empty_interpolator_turns_resampling_off():
    assert (
        load_settings({"setting": {"resampledPixelSpacing": [1, 1, 1], "interpolator": None}}).voxel_mm
        is None
    )


def test_feature_that_pyradiomics_removed_is_named(caplog):
    assert load_settings({"featureClass": {"glcm": ["Dissimilarity", "Id"]}}).features == (("glcm", ("Id",)),)
    assert "Dissimilarity is left out" in caplog.text


@pytest.mark.parametrize(
    "settings",
    [
        *PRESETS.values(),
        Settings(),
        Settings(None, 8, image_types={"Square": {"bin_width": 3.5}, "Wavelet": {"bin_count": 5}}),
        Settings(bin_width=4, bin_count=9, image_types={"LoG": {"sigma": [2], "bin_width": 2}}),
    ],
)
def test_settings_survive_json(settings):
    again = load_settings(json.loads(json.dumps(dump_settings(settings))))
    assert (again, hash(again)) == (settings, hash(settings))
