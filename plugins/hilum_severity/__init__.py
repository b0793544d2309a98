"""The extent of lung opacity, on two published scales, and the risk of a severe course.

The 25-point score is from Pan et al. (Radiology 2020;295:715), and CT-0 to CT-4 from Morozov et al.
(doi:10.1101/2020.05.20.20100362). Both were made for readers' estimates; here they grade measured volumes.
"""

from dataclasses import replace

from hilum import Detail, Finding, SiteModel, Study, plugin
from hilum_severity.risk import LASSAU_NEEDS, extent_grade, risk_by_lassau, risk_from_extent

FLAG_PERCENT = 1.0
FLAG_LOBE_ML = 25  # one focus of about 3.5 cm, which in large lungs is only half a percent
URGENT_GRADE = 3


@plugin(name="severity", version="1.1")
def severity(study: Study, site_model: SiteModel | None = None) -> Finding:
    scores = _extent(study)
    if study.coverage.much_missing:
        return replace(
            scores, reasons=(*scores.reasons, "No risk is given, since much of the lungs is missing.")
        )
    percent = float(scores.value)
    scores = _with(
        scores,
        "trained model",
        risk=Detail("Risk from extent, if COVID-19 is confirmed", 100 * risk_from_extent(percent), "%"),
    )
    if site_model:
        return _with_site_risk(scores, site_model(study))
    if missing := [word for name, word in LASSAU_NEEDS.items() if name not in study.clinical]:
        return replace(
            scores, reasons=(*scores.reasons, f"Missing for the clinical risk: {', '.join(missing)}.")
        )
    known, grade = study.clinical, extent_grade(percent) if study.measurements.infected_lobes else 0
    inputs = (
        f"The clinical risk is for a {'man' if known['male'] else 'woman'} of {int(known['age'])}, "
        f"with SpO2 {known['spo2']:g}%, "
        f"platelets {known['platelets']:.0f} 10^9/L, "
        f"urea {known['urea']:.1f} mmol/L and extent grade {grade}."
    )
    risk = Detail("Clinical risk, if COVID-19 is confirmed", 100 * risk_by_lassau(grade, known), "%")
    return _with(scores, "published equation (Lassau 2021)", inputs, clinical_risk=risk)


def _with(finding: Finding, basis: str, *reasons: str, **risks: Detail) -> Finding:
    ((name, _),) = risks.items()
    basis = f"{finding.basis}; {name.replace('_', ' ')}: {basis}"[:1000]
    return replace(
        finding, basis=basis, reasons=(*finding.reasons, *reasons), details={**finding.details, **risks}
    )


def _with_site_risk(scores: Finding, site: Finding) -> Finding:
    if site.probability is None:
        return replace(scores, reasons=(*site.reasons, *scores.reasons), abstains=site.abstains)
    label = "Site's model, if COVID-19 is confirmed"
    risk = (
        Detail(label, site.value)
        if isinstance(site.value, str)
        else Detail(label, 100 * site.probability, "%")
    )
    return replace(_with(scores, site.basis, *site.reasons, site_risk=risk), flag=scores.flag or site.flag)


def _extent(study: Study) -> Finding:
    measured = study.measurements
    percent = measured.total.opacity_percent or 0.0
    score = sum(lobe_points(lobe.opacity_percent or 0.0) for lobe in measured.lobes.values() if lobe.involved)
    side, worse = max(measured.lungs.items(), key=lambda item: item[1].opacity_percent or 0.0)
    worse_percent = worse.opacity_percent or 0.0
    grade = lung_grade(worse_percent) if score else 0

    reasons = [f"{measured.infected_lobes} of 5 lobes are involved."]
    if grade:
        reasons.append(f"The grade follows the worse lung: the {side.name.lower()}, at {worse_percent:.1f}%.")
    return Finding(
        label="Lung involvement",
        value=percent,
        unit="%",
        flag=percent >= FLAG_PERCENT
        or any(lobe.opacity_ml >= FLAG_LOBE_ML for lobe in measured.lobes.values()),
        urgent=grade >= URGENT_GRADE,
        basis="Rule on measured opacity and estimated lobes",
        reasons=tuple(reasons),
        details={
            "score": Detail("CT severity score (0-25)", score),
            "grade": Detail("Extent grade (CT-0 to CT-4)", f"CT-{grade}"),
        },
    )


def lobe_points(percent: float) -> int:
    """1 to 5 for an involved lobe. Sources differ at exactly 50%, which scores 3 here."""
    return 1 if percent < 5 else 1 + lung_grade(percent)


def lung_grade(percent: float) -> int:
    """1 to 4 for an involved lung."""
    return 1 + sum(percent > limit for limit in (25, 50, 75))
