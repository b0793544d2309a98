"""The worklist, a study, and its review."""

import time
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from sqlalchemy.orm import Session

from hilum.analysis.priority import Priority
from hilum.analysis.review import Verdict
from hilum.node import corrections, reviews, worklist
from hilum.node.concordance import concordance
from hilum.node.tables import EntryRow
from hilum.web import views
from hilum.web.guard import Reviewer, Viewer
from hilum.web.routes.results import open_result
from hilum.web.schemas import MAX_ID, Agreement, Counts, Id, NewReview, State, Study, Worklist

router = APIRouter(tags=["Studies"])


@router.get("/studies")
def list_studies(
    visit: Viewer,
    view: Literal["open", "reviewed", "all"] = "open",
    q: Annotated[str, Query(max_length=200, description="Words of a name, an id or a description.")] = "",
    priority: Annotated[list[Priority] | None, Query()] = None,
    state: Annotated[list[State] | None, Query()] = None,
    trouble: bool = False,
    days: Annotated[float | None, Query(gt=0, le=1e5, description="Received within so many.")] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
) -> Worklist:
    """The worklist: open studies by priority and then by waiting time. Other views start at the newest."""
    now = time.time()
    since = now - days * 86400 if days else 0
    query = worklist.Query(view, q, priority or (), state or (), trouble, since, limit, offset)
    with visit.node.ledger.read() as session:
        entries, counts = worklist.search(session, query)
        lines = [views.entry(each, visit.node.settings) for each in entries]
    visit.saw("saw it in the worklist", *(each.id for each in lines))
    return Worklist(studies=lines, total=counts.total, counts=Counts(**asdict(counts)), now=now)


def _entry(session: Session, study: int) -> EntryRow:
    if not (entry := session.get(EntryRow, study)):
        raise HTTPException(404, f"There is no study {study}.")
    return entry


@router.get("/studies/{study}")
def show_study(study: Id, visit: Viewer) -> Study:
    """A study with its result, its reviews and its series."""
    with visit.node.ledger.read() as session:
        found = views.study(session, _entry(session, study), visit.node)
    visit.saw("opened the study", study)
    return found


@router.post(
    "/studies/{study}/reviews", responses={409: {"description": "The result has changed meanwhile."}}
)
def review_study(study: Id, review: NewReview, visit: Reviewer) -> Study:
    """Accept, reject or correct the standing result. The last two give a new one."""
    node, masks = visit.node, None
    if bool(review.edits) != (review.verdict == Verdict.CORRECTED):
        raise HTTPException(422, "Edits go with the verdict corrected, and with no other.")
    if review.edits:
        with node.ledger.read() as session:
            series = _entry(session, study).series
            seen, earlier = (
                reviews.seen_result(session, series, review.version),
                reviews.governing(session, series),
            )
        result = open_result(visit, seen.id).result
        try:
            opacities = corrections.painted(result, ((each.slice, each.runs) for each in review.edits))
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        masks = corrections.keep(
            node.spool, result, {"opacities": opacities}, earlier.masks if earlier else None
        )
    with node.ledger.write() as session:
        series, opinion = (
            _entry(session, study).series,
            review.model_dump(include={"label", "corads", "comment"}),
        )
        reviews.add(session, series, review.version, visit.caller.name, review.verdict, masks, **opinion)
        worklist.refresh(session, series.study)
        visit.did(session, f"{review.verdict} the result", study)
    node.wake()
    return show_study(study, visit)


@router.post("/studies/{study}/seen")
def put_away(study: Id, visit: Reviewer) -> Study:
    """Take a declined or failed study off the open worklist, until more of it comes or it is tried again."""
    with visit.node.ledger.write() as session:
        entry = _entry(session, study)
        if entry.state not in ("declined", "failed"):
            raise HTTPException(409, "It has a result, or one is on its way.")
        entry.seen_by = visit.caller.name
        worklist.refresh(session, entry.series.study)
        visit.did(session, "put it away unassessed", study)
    return show_study(study, visit)


@router.get("/agreement")
def agreement(visit: Reviewer) -> Agreement:
    """Automatic against reviewed results, and readers against each other."""
    with visit.node.ledger.read() as session:
        return Agreement(**concordance(session))
