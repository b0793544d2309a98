import numpy as np
from scipy import ndimage

from hilum.imaging.volume import Volume


def volume_of(hu, spacing):
    return Volume(np.asarray(hu).astype(np.int16), np.diag([*spacing[::-1], 1.0]))


def turn(array, degrees, order=0, fill=0):
    return ndimage.rotate(array, degrees, (1, 2), reshape=False, order=order, cval=fill)


def percent(masks):
    return 100 * np.count_nonzero(masks.opacities) / np.count_nonzero(masks.lungs)


def millilitres(labels, volume):
    return np.count_nonzero(labels) * volume.voxel_ml
