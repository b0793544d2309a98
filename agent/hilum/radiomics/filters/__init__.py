"""The image types. Each yields its images' names and responses, one after another to save memory."""

from collections.abc import Callable, Iterator

from hilum.radiomics.filters import gradient, intensity, laplacian, lbp2d, lbp3d, mean, wavelet
from hilum.radiomics.scene import Response, Scene
from hilum.radiomics.settings import Settings

FILTERS: dict[str, Callable[[Scene, Settings], Iterator[tuple[str, Response]]]] = {
    "Exponential": intensity.exponential,
    "Gradient": gradient.magnitude,
    "LBP2D": lbp2d.patterns,
    "LBP3D": lbp3d.patterns,
    "LoG": laplacian.of_gaussian,
    "Logarithm": intensity.logarithm,
    "Mean": mean.mean,
    "Original": intensity.original,
    "Square": intensity.square,
    "SquareRoot": intensity.square_root,
    "Wavelet": wavelet.bands,
}
