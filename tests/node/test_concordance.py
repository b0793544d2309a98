import pytest
from sqlalchemy import select
from statsmodels.stats.inter_rater import fleiss_kappa

from hilum.agreement import icc
from hilum.analysis.review import Verdict
from hilum.node import reviews, worklist
from hilum.node.concordance import concordance
from hilum.node.tables import JobRow
from hilum.web.schemas import Agreement
from tests.node.worklists import Site

COVID, OTHER = "covid19", "other_pneumonia"
# The automatic involvement, the corrected one, and each reader's label.
STUDIES = [
    (10, 14, [COVID, COVID]),
    (30, 27, [COVID, OTHER]),
    (5, 9, [OTHER, OTHER]),
    (20, None, [COVID, COVID]),
]


def result(percent, **more):
    return {"priority": "high", "opacity_percent": percent, **more}


def review(site, job, reader, verdict, **more):
    with site.ledger.write() as session:
        series = session.get_one(JobRow, job).series
        reviews.add(session, series, reviews.version_of(session, series), reader, verdict, **more)
        worklist.refresh(session, series.study)
        return series.reviews[-1].id


def test_agreement_pairs_each_first_result_with_its_last_correction(tmp_path):
    site = Site(tmp_path)
    for automatic, corrected, labels in STUDIES:
        job = site.publish(result(automatic), state="analysed")
        if corrected:
            correction = review(site, job, "one", Verdict.CORRECTED, masks="drawn", label=OTHER)
            job = site.publish(result(corrected, review={"dice": corrected / 30}), after=job)
            with site.ledger.write() as session:
                session.scalar(select(JobRow).filter_by(id=job)).review_id = correction
        for reader, label in zip(("one", "two"), labels, strict=True):
            review(site, job, reader, Verdict.ACCEPTED, label=label)
    review(site, site.publish(result(90), state="analysed"), "one", Verdict.REJECTED)

    with site.ledger.read() as session:
        found = Agreement(**concordance(session))
    figures = {each.name: (each.value, each.n) for each in (*found.icc, *found.dice, *found.kappa)}
    assert found.verdicts == {"accepted": 1, "rejected": 1, "corrected": 3}
    assert found.points == [(10, 14), (30, 27), (5, 9), (20, 20)]
    expected = {
        "Involvement, corrected only": (float(icc([10, 30, 5], [14, 27, 9])), 3),
        "Opacities, accepted or corrected": ((50 / 30 + 1) / 4, 4),
        "Label": (fleiss_kappa([[2, 0], [1, 1], [0, 2], [2, 0]]), 4),
    }
    for name, figure in expected.items():
        assert figures[name] == pytest.approx(figure, abs=1e-3)
    assert figures["CO-RADS"] == (None, 0)
