"""Synthetic scans, stored in the many ways in which scanners store them."""

from copy import deepcopy
from functools import cache

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate
from scipy import ndimage

from hilum.imaging.discovery import find_series
from hilum.imaging.volume import Volume
from hilum.phantom import LESIONS, Lesion, chest
from hilum.phantom.anatomy import GROUND_GLASS
from hilum.phantom.series import ct_series, save_series
from tests.support.programs import call

LEFT_LESION = (Lesion((88, 40, 120), 40, GROUND_GLASS),)  # x runs to the patient's left
CONVERTERS = {
    uid.ImplicitVRLittleEndian: ("dcmconv", "+ti"),
    uid.ExplicitVRBigEndian: ("dcmconv", "+tb"),
    uid.DeflatedExplicitVRLittleEndian: ("dcmconv", "+td"),
    uid.RLELossless: ("dcmcrle",),
    uid.JPEGLossless: ("dcmcjpeg", "+el"),
    uid.JPEGLosslessSV1: ("dcmcjpeg", "+e1"),
    uid.JPEGLSLossless: ("dcmcjpls",),
}
SYNTAXES = [*CONVERTERS, uid.JPEG2000Lossless]


@cache
def small_chest(lesions=LESIONS, **options):
    return chest(lesions, **{"pixel_mm": 2, "step_mm": 5} | options)


def chest_images(lesions=LESIONS, step_mm=5, **attributes):
    volume = small_chest(lesions, step_mm=step_mm)
    return ct_series(volume.hu, volume.affine, **attributes)


def noise(shape=(16, 6, 8), spacing=(0.7, 0.9, 5.0), seed=0):
    """A small volume in which any misplaced voxel shows."""
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -11, 23, -170
    return Volume(np.random.default_rng(seed).integers(-1024, 3000, shape, np.int16), affine)


def noise_images(shape=(16, 6, 8), step_mm=5.0, seed=0, **attributes):
    volume = noise(shape, (0.7, 0.9, step_mm), seed)
    return ct_series(volume.hu, volume.affine, **attributes)


def reorient(volume, flips=(), swap=False):
    """The same anatomy on another grid. `flips` are among x, y and z; `swap` exchanges rows and columns."""
    hu, affine = volume.hu, volume.affine.copy()
    for column in map("xyz".index, flips):
        hu = np.flip(hu, 2 - column)
        affine[:, 3] += affine[:, column] * (hu.shape[2 - column] - 1)
        affine[:, column] *= -1
    return (hu.swapaxes(1, 2), affine[:, [1, 0, 2, 3]]) if swap else (hu, affine)


def tilt(volume, degrees):
    """Scan the same anatomy with a tilted gantry: the slices lean, and the table still moves along z."""
    affine, angle = volume.affine.copy(), np.radians(degrees)
    affine[1:3, 1] = affine[1, 1] * np.cos(angle), affine[1, 1] * np.sin(angle)
    affine[:3, 3] += (volume.affine - affine)[:3, 1] * volume.hu.shape[1] / 2
    to_source = (np.linalg.inv(volume.affine) @ affine)[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]
    return ndimage.affine_transform(volume.hu, to_source, order=1, mode="nearest"), affine


def as_multiframe(images):
    whole = deepcopy(images[0])
    whole.SOPClassUID = uid.EnhancedCTImageStorage

    def macro(source, *keywords):
        item = Dataset()
        for keyword in keywords:
            item[keyword] = source[keyword]
            whole.pop(keyword, None)
        return [item]

    common = Dataset()
    common.PlaneOrientationSequence = macro(images[0], "ImageOrientationPatient")
    common.PixelMeasuresSequence = macro(images[0], "PixelSpacing", "SliceThickness")
    whole.SharedFunctionalGroupsSequence = [common]
    whole.PerFrameFunctionalGroupsSequence = [Dataset() for _ in images]
    for group, image in zip(whole.PerFrameFunctionalGroupsSequence, images, strict=True):
        group.PlanePositionSequence = macro(image, "ImagePositionPatient")
        group.PixelValueTransformationSequence = macro(image, "RescaleSlope", "RescaleIntercept")
    whole.NumberOfFrames = len(images)
    whole.PixelData = b"".join(image.PixelData for image in images)
    return whole


def to_jpeg_2000(image):
    """DCMTK, which makes the other syntaxes, has no free encoder for this one."""
    stream = imagecodecs.jpeg2k_encode(image.pixel_array, codecformat="j2k", reversible=True)
    image.PixelData = encapsulate([stream])
    image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    image.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    return image


def transcoded(images, syntax, folder):
    if syntax == uid.JPEG2000Lossless:
        return save_series(map(to_jpeg_2000, images), folder)
    for path in sorted(save_series(images, folder).iterdir()):
        call(*CONVERTERS[syntax], path, path.with_suffix(".new"))
        assert dcmread(path.with_suffix(".new").replace(path)).file_meta.TransferSyntaxUID == syntax
    return folder


def one_series(images, folder):
    (series,) = find_series(save_series(images, folder))
    return series


def decode(series):
    return series.decoders()[0]()
