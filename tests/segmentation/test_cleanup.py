import numpy as np
import pytest

from hilum.segmentation.cleanup import drop_specks, fill_bullae, keep_lung_tissue, keep_main_pieces
from hilum.segmentation.masks import Lung


@pytest.fixture
def sides():
    sides = np.zeros((20, 40, 60), np.uint8)
    sides[2:18, 5:30, 5:25] = Lung.RIGHT
    sides[2:18, 5:30, 35:55] = Lung.LEFT
    return sides


def test_an_island_is_dropped(sides):
    found = sides.copy()
    found[5:9, 34:38, 28:32] = Lung.LEFT
    assert np.array_equal(keep_main_pieces(found), sides)


def test_a_patch_of_the_wrong_side_joins_the_lung_around_it(sides):
    found = sides.copy()
    found[2:5, 5:9, 5:9] = Lung.LEFT
    assert np.array_equal(keep_main_pieces(found), sides)


def test_a_lung_split_in_two_keeps_both_parts(sides):
    sides[7, :, :30] = 0
    assert np.array_equal(keep_main_pieces(sides), sides)


def test_a_speck_does_not_stand_in_for_a_missing_lung(sides):
    sides[sides == Lung.LEFT] = 0
    found = sides.copy()
    found[5:8, 10:13, 40:43] = Lung.LEFT
    assert np.array_equal(keep_main_pieces(found), sides)


@pytest.mark.parametrize(
    ("inside", "outside", "kept"),
    [(-850, 30, True), (-945, -100, True), (-100, 30, True), (-998, 100, False), (-850, -1000, False)],
    ids=["lung", "emphysema", "consolidation", "air in plastic", "foam in air"],
)
def test_lung_is_tissue_inside_a_wall(sides, inside, outside, kept):
    hu = np.where(sides, inside, outside).astype(np.float32)
    assert np.array_equal(keep_lung_tissue(sides, hu), sides * kept)


@pytest.mark.parametrize(("hole_hu", "filled"), [(-985, True), (40, False)], ids=["bulla", "tissue"])
def test_only_a_hole_of_air_is_filled(sides, hole_hu, filled):
    found = sides.copy()
    found[5:12, 10:20, 5:20] = 0
    hu = np.where(found == sides, -900, hole_hu).astype(np.float32)
    expected = sides if filled else found.copy()
    fill_bullae(found, hu)
    assert np.array_equal(found, expected)


def test_specks_are_judged_in_millilitres():
    opacity = np.zeros((4, 20, 20), bool)
    opacity[0, :2, :2] = opacity[2:, 10:15, 10:15] = True
    assert drop_specks(opacity, voxel_ml=0.01).sum() == 50
    assert drop_specks(opacity, voxel_ml=0.05).sum() == 54
