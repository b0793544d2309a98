"""The extent of lung opacity, on two published scales.

The 25-point score is from Pan et al. (Radiology 2020;295:715), and CT-0 to CT-4 from Morozov et al.
(doi:10.1101/2020.05.20.20100362). Both were made for readers' estimates; here they grade measured volumes.
"""

from hilum import Detail, Finding, Study, plugin

FLAG_PERCENT = 1.0
FLAG_LOBE_ML = 25  # one focus of about 3.5 cm, which in large lungs is only half a percent
URGENT_GRADE = 3


@plugin(name="severity", version="1.0")
def severity(study: Study) -> Finding:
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
