"""The undecimated wavelet transform. A band's letters are for x, y and z: L is low-pass, H high-pass."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hilum.radiomics.devices import Array
from hilum.radiomics.lines import Taps
from hilum.radiomics.region import extent
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings


def bands(scene: Scene, settings: Settings) -> Iterator[tuple[str, Response]]:
    device, axes, ibsi = scene.device, scene.texture_axes(settings)[::-1], settings.convention == "ibsi"
    dtype = np.float32 if scene.image.dtype == np.float32 else np.float64
    filters = dict(zip("LH", _filter_bank(settings.wavelet, dtype), strict=True))
    half = len(filters["L"]) // 2
    # The transform proper spreads its filter out at each level. pyradiomics repeats it as it is.
    strides = [2**level if ibsi else 1 for level in range(settings.start_level + settings.level)]
    before, after = (half - 1) * sum(strides), half * sum(strides)
    image = scene.surroundings(
        axes, [before] * len(axes), [after] * len(axes), settings.padding or "periodic", not ibsi
    )

    def split(array: Array, stride: int, letters: str, band: str = "") -> Iterator[tuple[str, Array]]:
        """Depth first, so that bands share their first passes. A band lasts until the next is asked for."""
        if len(band) == len(axes):
            yield band, array
            return
        axis, offsets = axes[len(band)], np.arange(2 * half)[::-1] * stride
        for letter in letters:
            taps = Taps.sliding(filters[letter], offsets, array.shape[axis] - offsets[0], dtype)
            done = device.apply(array, [(axis, taps)], dtype, spare=spares.get(axis))
            if band + letter != "L" * len(axes):  # the next level starts from that one
                spares[axis] = done
            yield from split(done, stride, letters, band + letter)

    name = ""
    spares: dict[int, Array] = {}
    for level, stride in enumerate(strides, 1 - settings.start_level):
        before -= (half - 1) * stride
        box = tuple(
            slice(before, before + n) if a in axes else slice(None) for a, n in enumerate(extent(scene.box))
        )
        name = f"wavelet{level if level > 1 else ''}"
        spares.clear()
        made = split(image, stride, "LH" if level > 0 else "L")
        _, image = next(made)
        for band, array in made:
            yield f"{name}-{band}", scene.response(array[box])
    yield f"{name}-{'L' * len(axes)}", scene.response(image)


def _filter_bank(wavelet: Any, dtype: DTypeLike) -> Any:
    """The low-pass and the high-pass filter."""
    if not isinstance(wavelet, str):
        return wavelet
    import pywt

    # As the response to an impulse, because PyWavelets rounds its single-precision filters in its own way.
    length = pywt.Wavelet(wavelet).dec_len
    return pywt.swt(np.eye(length, dtype=dtype)[length // 2], wavelet, level=1)[0]
