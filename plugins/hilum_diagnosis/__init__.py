"""Whether there are opacities that suggest pneumonia, and then their pattern. See MODEL_CARD.md."""

import json
import math
from dataclasses import replace
from importlib.resources import files

from hilum import Detail, Finding, SiteModel, Study, plugin

MODEL = json.loads(files(__name__).joinpath("model.json").read_text("utf-8"))
THRESHOLD = 0.5
TYPICAL, INDETERMINATE, OTHER = "typical of COVID-19", "indeterminate", "more like another pneumonia"


def features(study: Study) -> list[float]:
    """Each grows with disease, so that more of it can never look healthier."""
    total = study.measurements.total
    return [math.log1p(total.opacity_ml), math.log1p(study.foci[0].ml if study.foci else 0)]


@plugin(name="diagnosis", version="1.0")
def diagnosis(study: Study, site_model: SiteModel | None = None) -> Finding:
    if site_model:
        return site_model(study)
    logit = MODEL["intercept"] + math.sumprod(MODEL["weights"], features(study))
    probability, total = 1 / (1 + math.exp(-logit)), study.measurements.total
    largest = f", and the largest focus {study.foci[0].ml:.0f} ml" if study.foci else ""
    finding = Finding(
        label="Opacities that suggest pneumonia",
        value="found" if probability >= THRESHOLD else "not found",
        probability=probability,
        flag=probability >= THRESHOLD,
        basis=f"Trained model, on {MODEL['patients']} public patients",
        reasons=(f"Opacities take {total.opacity_ml:.0f} ml{largest}.",),
    )
    if not finding.flag:
        if study.coverage.much_missing or study.masks.doubts:
            reasons = ("Too little of the lungs is seen well to say that there are none.", *finding.reasons)
            return replace(finding, value="not assessed", probability=None, reasons=reasons, abstains=True)
        return replace(finding, reasons=(*finding.reasons, "This does not rule out pneumonia or COVID-19."))
    name, why = pattern(study)
    return replace(
        finding,
        basis=f"{finding.basis}; the pattern is by an unvalidated rule",
        reasons=(*finding.reasons, why, "Tumour, collapse and oedema can look the same."),
        details={"pattern": Detail("Pattern (unvalidated rule)", name)},
    )


def pattern(study: Study) -> tuple[str, str]:
    """The limits are Hilum's own."""
    measured, foci = study.measurements, study.foci
    total = measured.total
    solid = total.consolidation_ml / total.opacity_ml
    in_one_lobe = max(lobe.opacity_ml for lobe in measured.lobes.values()) / total.opacity_ml
    small = sum(focus.ml < 1 for focus in foci)
    sides = {focus.lobe.lung for focus in foci if focus.ml >= 1 and focus.pleura_mm <= 5}
    if solid >= 0.6 and in_one_lobe >= 0.7:
        return OTHER, f"They are {solid:.0%} consolidation, and {in_one_lobe:.0%} lie in one lobe."
    if small >= 25:
        return OTHER, f"There are {small} small nodular foci."
    if study.coverage.much_missing:
        return INDETERMINATE, "Much of the lungs is not in the scan."
    if (total.opacity_percent or 0) > 75:
        return INDETERMINATE, "They are diffuse."
    if solid <= 0.6 and len(sides) == 2:
        return TYPICAL, f"They are {1 - solid:.0%} ground glass, and reach the pleura of both lungs."
    return INDETERMINATE, "They are not ground glass at the pleura of both lungs, nor lobar, nor nodular."
