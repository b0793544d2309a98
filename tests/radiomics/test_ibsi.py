"""The reference values of the Image Biomarker Standardisation Initiative, chapters 1 and 2."""

import csv
import math

import numpy as np
import pytest
import pywt
import SimpleITK

from hilum.radiomics import PRESETS, Settings, extract, filtered_images
from tests.radiomics.cases import SPACING, blobs, prepared_arrays, texture
from tests.radiomics.ibsi import FIRST_ORDER, OTHERS, TEXTURE

RANGE = {"resegment_range": (-1000, 400)}
LINEAR = {"voxel_mm": 2.0, "interpolator": "sitkLinear"}
CONFIGURATIONS = {
    "digital_phantom": {"voxel_mm": None, "bin_width": 1},
    "A": {"voxel_mm": None, "resegment_range": (-500, 400), "bin_width": 25, "bin_minimum": -500},
    "B": LINEAR | {"voxel_mm": (0, 2, 2), "resegment_range": (-500, 400), "bin_count": 32},
    "C": LINEAR | RANGE | {"bin_width": 25, "bin_minimum": -1000},
    "D": LINEAR | {"resegment_outliers": 3, "bin_count": 32},
    "E": RANGE | {"voxel_mm": 2.0, "resegment_outliers": 3, "bin_count": 32},
}
# The ending of IBSI's tags for matrices with directions and without, and the settings that give them.
AGGREGATIONS = [
    ("3D_avg", "3D", {}),
    ("3D_comb", "3D", {"weighting_norm": "no_weighting"}),
    ("2_5D_avg", "2_5D", {"force_2d": True}),
    ("2_5D_comb", "2_5D", {"force_2d": True, "weighting_norm": "no_weighting"}),
]


def read(path):
    image = SimpleITK.ReadImage(path)
    return SimpleITK.GetArrayFromImage(image), image.GetSpacing()[::-1]


def phantom(shared, name):
    (image, spacing), (mask, _) = (
        read(shared / f"tables/ibsi1/{name}_{part}.nii.gz") for part in ("image", "mask")
    )
    return image.astype(np.int16), mask > 0, spacing


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def by_tag(values, image, tags):
    return {tag: values[f"{image}_{name}"] for tag, name in tags.items()}


def misses(ours, references):
    """References have three digits, so half of the last one adds to the tolerance."""
    return {
        tag: (ours[tag], value, tolerance)
        for tag, (value, tolerance) in references.items()
        if not abs(ours[tag] - value)
        <= tolerance + 0.5 * 10 ** (math.floor(math.log10(abs(value) or 1e-3)) - 2)
    }


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_features(shared, name):
    inputs, ours = phantom(shared, "digital" if name == "digital_phantom" else "ct"), {}
    for directed, undirected, chosen in AGGREGATIONS:
        settings = Settings(
            convention="ibsi", features=PRESETS["severity"].features, **CONFIGURATIONS[name], **chosen
        )
        tags = {
            f"{tag}_{directed if tag.startswith(('cm', 'rlm')) else undirected}": each
            for tag, each in TEXTURE.items()
        }
        ours |= by_tag(extract(*inputs, settings), "original", FIRST_ORDER | OTHERS | tags)
    references = {
        row["tag"]: (float(row["value"]), float(row["tolerance"]))
        for row in table(shared / "tables/ibsi1/reference_values.csv")
        if row["config"] == name and row["tag"] in ours and row["value"]
    }
    assert misses(ours, references) == {}
    assert len(references) == (267 if name == "digital_phantom" else 149)


@pytest.mark.parametrize(
    ("test", "source", "image", "chosen"),
    [
        ("1_a_1", "checkerboard", "mean-15", {"padding": "zero"}),
        ("1_a_2", "checkerboard", "mean-15", {"padding": "nearest"}),
        ("1_a_3", "checkerboard", "mean-15", {"padding": "periodic"}),
        ("1_a_4", "checkerboard", "mean-15", {"padding": "mirror"}),
        ("1_b_1", "impulse", "mean-15", {"padding": "zero", "force_2d": True}),
        ("2_a", "impulse", "log-sigma-3-mm-3D", {"padding": "zero", "sigma": [3]}),
        ("2_b", "checkerboard", "log-sigma-5-mm-3D", {"padding": "mirror", "sigma": [5]}),
        ("2_c", "checkerboard", "log-sigma-5-mm-2D", {"padding": "mirror", "sigma": [5], "force_2d": True}),
        ("5_a_1", "impulse", "wavelet-LHL", {"padding": "zero", "wavelet": "db2"}),
        ("6_a_1", "sphere", "wavelet-HHL", {"padding": "periodic", "wavelet": "coif1"}),
    ],
)
def test_response_maps(shared, test, source, image, chosen):
    kind = {"mean": "Mean", "log": "LoG", "wavelet": "Wavelet"}[image.split("-")[0]]
    settings = Settings(convention="ibsi", image_types=kind, mean_width=15, **chosen)
    ours = dict(filtered_images(*read(shared / f"tables/ibsi2/phantoms/{source}.nii.gz"), settings))[image]
    expected, _ = read(shared / f"tables/ibsi2/response_maps/{test}-ValidCRM.nii.gz")
    # IBSI allows 1% of the range.
    np.testing.assert_allclose(ours, expected, rtol=0, atol=0.001 * np.ptp(expected))


@pytest.mark.parametrize("in_3d", [False, True], ids=["A", "B"])
def test_features_of_filtered_ct(shared, in_3d):
    images = {"1": "original", "2": "mean-5", "3": f"log-sigma-1-5-mm-{2 + in_3d}D"}
    settings = Settings(
        1.0 if in_3d else None,
        convention="ibsi",
        force_2d=not in_3d,
        image_types={"Original": {}, "Mean": {"mean_width": 5}, "LoG": {"sigma": [1.5]}},
        features="firstorder",
        pad_distance=10,
        **RANGE,
    )
    values, rows = (
        extract(*phantom(shared, "ct"), settings),
        table(shared / "tables/ibsi2/reference_values.csv"),
    )
    for number, image in images.items():
        references = {
            row["feature_tag"]: (float(row["consensus_value"]), float(row["tolerance"]))
            for row in rows
            if row["filter_id"] == f"{number}.{'AB'[in_3d]}" and row["feature_tag"] in FIRST_ORDER
        }
        assert misses(by_tag(values, image, FIRST_ORDER), references) == {}, image
        assert len(references) == 15


def test_deeper_wavelet_levels_are_those_of_the_stationary_transform():
    image = texture((8, 12, 16), dtype=float)
    ours = dict(filtered_images(image, SPACING, Settings(convention="ibsi", image_types="Wavelet", level=2)))
    np.testing.assert_allclose(ours["wavelet2-HLL"], pywt.swtn(image, "coif1", 2)[0]["aad"], atol=1e-9)


@pytest.mark.parametrize("interpolator", ["sitkLinear", "sitkLanczosWindowedSinc"])
def test_whole_numbers_are_rounded_after_resampling(interpolator):
    image, settings = texture((6, 9, 8)), Settings(convention="ibsi", interpolator=interpolator)
    whole, exact = (
        prepared_arrays(each, blobs(image.shape), SPACING, settings)[0] for each in (image, image / 1)
    )
    assert whole.dtype == image.dtype
    np.testing.assert_allclose(whole, exact, rtol=0, atol=0.500001)
