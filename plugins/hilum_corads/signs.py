"""The signs of CO-RADS that can be measured. The paper gives no numbers, so every limit is Hilum's own."""

from dataclasses import dataclass

from hilum import Study

MIN_FOCUS_ML = 1.0
NEAR_MM = 5
ROUND = 0.5
NOISE_ML = 15  # the segmenter marks up to about this much in clear lungs, in thin rims
UNSEEN = (
    "Not measured: crazy paving, reversed halo, subpleural bands, thickened vessels, tree-in-bud, cavities, "
    "septal thickening, perihilar or peribronchovascular spread, effusion, and earlier lung disease."
)


@dataclass(frozen=True)
class Signs:
    present: bool
    ground_glass: bool
    near_pleura: bool
    multifocal: bool
    bilateral: bool
    rounded: bool
    with_subpleural_consolidation: bool
    lobar: bool
    nodular: bool
    diffuse: bool

    def in_words(self) -> list[str]:
        words = {
            "ground_glass": "ground glass",
            "near_pleura": "at the pleura or a fissure",
            "multifocal": "several foci",
            "bilateral": "both lungs",
            "rounded": "rounded foci",
            "with_subpleural_consolidation": "subpleural consolidation with it",
            "lobar": "lobar or segmental consolidation",
            "nodular": "many small nodules",
            "diffuse": "diffuse and even",
        }
        return [text for name, text in words.items() if getattr(self, name)]


def measure_signs(study: Study) -> Signs:
    total = study.measurements.total
    foci = [focus for focus in study.foci if focus.ml >= MIN_FOCUS_ML]
    hazy = [focus for focus in foci if focus.consolidation_share < 0.6]
    near = [focus for focus in hazy if min(focus.pleura_mm, focus.fissure_mm) <= NEAR_MM]
    rounded = [focus for focus in hazy if focus.roundness >= ROUND]
    dense = total.consolidation_ml >= 0.6 * total.opacity_ml
    in_one_lobe = max(lobe.opacity_ml for lobe in study.measurements.lobes.values()) >= 0.7 * total.opacity_ml
    subpleural_ml = sum(
        focus.ml * focus.consolidation_share for focus in near if focus.peripheral_share >= 0.4
    )
    return Signs(
        present=total.opacity_ml >= NOISE_ML or len(rounded) > 1 or any(focus.ml >= 3 for focus in rounded),
        ground_glass=bool(hazy),
        near_pleura=bool(near),
        multifocal=len(hazy) > 1,
        bilateral=len({focus.lobe.lung for focus in hazy}) > 1,
        rounded=len(rounded) > 1,
        with_subpleural_consolidation=subpleural_ml >= 20,
        lobar=dense and in_one_lobe and any(focus.share_of_lobe >= 0.05 for focus in foci),
        nodular=len(study.foci) - len(foci) >= 25,
        diffuse=(total.opacity_percent or 0) > 75 and not dense,
    )
