"""How sure the networks were of a study's masks, and when that is too little. All limits are rules."""

from dataclasses import dataclass

from torch import Tensor

from hilum.segmentation.slices import OPACITY, lung_logit
from hilum.segmentation.survey import Survey

UNSURE_LOGIT = 1.0  # odds between 27 and 73 in a hundred
MAX_LUNG_ML = 11_000
MAX_UNSURE_OUTLINE = 0.15
MAX_UNSURE_SIDE = 0.05
MAX_UNSURE_OPACITY = 0.05
MAX_UNMARKED_HU = -650  # the haziest free-breathing scans of the training data are at -700
MIN_AGREEMENT = 0.75
MIN_ROLL_CERTAINTY = 0.5


@dataclass(frozen=True)
class Quality:
    """Shares are of the lung volume."""

    lung_ml: float
    unsure_outline: float
    unsure_side: float
    unsure_opacity: float
    sure_opacity: float
    unmarked_hu: float  # the median of the lung outside opacities
    agreement: float  # the smaller of the two passes' lung volumes, over the larger
    roll_certainty: float

    @classmethod
    def measure(cls, logits: Tensor, sides: Tensor, hu: Tensor, voxel_ml: float, survey: Survey) -> Quality:
        """From the slice network's logits, and the labels of `Lung` that were kept of them."""
        sample = logits[:, :, ::2, ::2]
        inside = sides[:, ::2, ::2] > 0

        def share(mask: Tensor) -> float:
            return int(mask.count_nonzero()) / max(1, int(inside.count_nonzero()))

        lung_ml = int(sides.count_nonzero()) * voxel_ml
        return cls(
            lung_ml=lung_ml,
            unsure_outline=share(lung_logit(sample).abs() < UNSURE_LOGIT),
            unsure_side=share(inside & ((sample[1] - sample[2]).abs() < UNSURE_LOGIT)),
            unsure_opacity=share(inside & (sample[OPACITY].abs() < UNSURE_LOGIT)),
            sure_opacity=share(inside & (sample[OPACITY] >= UNSURE_LOGIT)),
            unmarked_hu=float(hu[:, ::2, ::2][inside & (sample[OPACITY] <= 0)].median()),
            agreement=min(lung_ml, survey.lung_ml) / max(lung_ml, survey.lung_ml),
            roll_certainty=survey.roll_certainty,
        )

    @property
    def doubts(self) -> tuple[str, ...]:
        faults = {
            f"A lung volume of {self.lung_ml / 1000:.0f} litres is not plausible.": self.lung_ml
            > MAX_LUNG_ML,
            "The outline of the lungs is uncertain.": self.unsure_outline > MAX_UNSURE_OUTLINE,
            "The left and the right lung could not be told apart.": self.unsure_side > MAX_UNSURE_SIDE,
            "Opacities could not be told from haze.": (
                self.unsure_opacity > max(MAX_UNSURE_OPACITY, self.sure_opacity)
            ),
            "The lungs are dense throughout, from diffuse disease or a breath out: opacity may be missed.": (
                self.unmarked_hu > MAX_UNMARKED_HU
            ),
            "Two estimates of the lung volume disagree.": self.agreement < MIN_AGREEMENT,
            "It is unclear how the patient lies.": self.roll_certainty < MIN_ROLL_CERTAINTY,
        }
        return tuple(sentence for sentence, holds in faults.items() if holds)
