"""An estimate of the CO-RADS category (Prokop et al., Radiology 2020;296:E97). See MODEL_CARD.md."""

import re
from dataclasses import replace

from hilum import Detail, Finding, SiteModel, Study, plugin
from hilum_corads.signs import NOISE_ML, UNSEEN, Signs, measure_signs

SUSPICION = ("cannot be read", "very low", "low", "equivocal", "high", "very high")
FLAG_FROM = 4
MAX_NOISE_HU, MAX_BREATHING = 200, 0.6
CONTRAST = (
    "The scan has contrast, so this lies outside the definition of CO-RADS, which is for unenhanced CT."
)


@plugin(name="corads", version="1.0")
def corads(study: Study, site_model: SiteModel | None = None) -> Finding:
    if fault := unreadable(study):
        return _graded(0, (fault,), abstains=True)
    finding = _from_site(site_model(study)) if site_model else _by_rule(study)
    if study.contrast:
        outside = {"outside_definition": Detail("Outside the definition", "contrast")}
        return replace(finding, reasons=(CONTRAST, *finding.reasons), details={**outside, **finding.details})
    return finding


def unreadable(study: Study) -> str | None:
    if study.coverage.much_missing:
        return "The lungs are incomplete."
    if study.masks.doubts:
        return "The masks are doubtful."
    if study.artefacts.breathing > MAX_BREATHING:
        return "The lungs' outline jumps from slice to slice, as it does with breathing."
    return (
        f"The noise is heavy: {study.artefacts.noise_hu:.0f} HU."
        if study.artefacts.noise_hu > MAX_NOISE_HU
        else None
    )


def category_of(signs: Signs) -> tuple[int, str]:
    if not signs.present:
        return 1, f"Opacities are under Hilum's limit of {NOISE_ML} ml, so a small lesion is not ruled out."
    if signs.lobar or signs.nodular:
        return 2, "This points to another infection."
    if signs.diffuse or not (signs.ground_glass and signs.multifocal):
        return 3, "It is not ground glass in several separate foci."
    if not (signs.near_pleura and signs.bilateral):
        return 4, "The ground glass is in one lung, or away from the pleura."
    if signs.rounded or signs.with_subpleural_consolidation:
        return 5, "Both obligatory features are there, with a confirmatory pattern."
    return 4, "Both obligatory features are there, but no confirmatory pattern that can be measured."


def _by_rule(study: Study) -> Finding:
    signs = measure_signs(study)
    category, why = category_of(signs)
    found = [f"Found: {'; '.join(signs.in_words()) or 'opacity of no listed kind'}."] * signs.present
    clipped = ["The ends or sides of the lungs are cut off."] * (not study.coverage.complete)
    return _graded(category, (*found, why, *clipped, UNSEEN))


def _graded(category: int, reasons: tuple[str, ...], *, abstains: bool = False) -> Finding:
    return Finding(
        label="CO-RADS (rule-based estimate)",
        value=f"{category}, {SUSPICION[category]}",
        flag=category >= FLAG_FROM,
        basis="Rule on measured signs: an estimate, not validated against readers",
        reasons=reasons,
        details={"category": Detail("Category", category)},
        abstains=abstains,
    )


def _from_site(finding: Finding) -> Finding:
    """An image never gives category 6, whatever a model was trained on."""
    if finding.abstains or finding.value == "not applicable":
        return finding
    if not (grade := re.fullmatch(r"\D*([1-5])", finding.value) if isinstance(finding.value, str) else None):
        raise ValueError("the site's model corads must have the grades 1 to 5 for its classes")
    category = int(grade[1])
    return replace(
        finding,
        label="CO-RADS (site's model)",
        value=f"{category}, {SUSPICION[category]}",
        details={"category": Detail("Category", category), **finding.details},
    )
