"""Deciding, study by study, what to wait for, what to analyse and what to publish.

Each decision is made afresh from the ledger, so it can be repeated after any crash or any late image.
"""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy.orm import Session

from hilum.analysis import selection
from hilum.imaging.errors import UnreadableError
from hilum.imaging.preference import preference
from hilum.imaging.series import DicomSeries
from hilum.node import clinical, jobs, outbox, priors, reviews, routing
from hilum.node.completeness import Patience, doubt
from hilum.node.intake import Intake, keep_patient, patient_in
from hilum.node.settings import Settings
from hilum.node.tables import ACTIVE, UNDECIDED, JobRow, JobState, SeriesRow, SeriesState, StudyRow

log = logging.getLogger(__name__)


@dataclass
class Candidate:
    row: SeriesRow
    series: DicomSeries
    inputs: str

    @property
    def job(self) -> JobRow | None:
        """The latest job on exactly these images."""
        live = (job for job in reversed(self.row.jobs) if job.state != JobState.CANCELLED)
        return next((job for job in live if job.inputs == self.inputs), None)


class _NotAnalysedError(Exception):
    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate


class Assembly:
    """One look at one study."""

    def __init__(
        self, session: Session, study: StudyRow, intake: Intake, patience: Patience, settings: Settings
    ) -> None:
        self._session = session
        self._study = study
        self._intake = intake
        self._patience = patience
        self._settings = settings
        self._now = time.time()

    def advance(self) -> None:
        study = self._study
        study.due_at = None
        sending = self._intake.is_being_sent(study.id)
        done_at = max(self._patience.sender_done_at(row, association_open=sending) for row in study.series)
        if done_at > self._now:
            for row in study.series:
                if any(job.state in ACTIVE for job in row.jobs):
                    self._cancel_stale_jobs(row, jobs.inputs_of(jobs.digests(self._session, row.id)))
            self._look_again_at(done_at)
            return
        # An anonymiser can give two patients one study UID. Neither may pass over or supersede the other.
        patients: dict[object, list[Candidate]] = defaultdict(list)
        for row in study.series:
            if not row.removed and (candidate := self._load(row)):
                patients[candidate.series.first.patient].append(candidate)
        for candidates in patients.values():
            if any(each.row.state in UNDECIDED for each in candidates):
                self._decide(candidates, self._published(candidates))
            for each in candidates:  # after any result is published, so that late news never holds one up
                if each.row.state == SeriesState.ANALYSED and each.job and self._is_outdated(each.job):
                    log.info(
                        "Series %d: its clinical values, its prior or its review has changed", each.row.id
                    )
                    jobs.start_afresh(each.row)

    def _published(self, candidates: list[Candidate]) -> JobRow | None:
        """A result stands even when its images have been removed."""
        rows = [each.row for each in candidates]
        gone = [row for row in self._study.series if row.removed and patient_in(row) == patient_in(rows[0])]
        return jobs.latest_published(rows + gone)

    def _context(self, row: SeriesRow) -> jobs.Context:
        review = reviews.governing(self._session, row)
        return jobs.Context(
            clinical.values_for(self._session, row, self._settings.matching),
            priors.prior_for(self._session, row, self._settings),
            review.id if review else None,
        )

    def _is_outdated(self, job: JobRow) -> bool:
        context = self._context(job.series)
        if not priors.is_followed(job.series, self._settings):
            context = context._replace(prior=job.prior)
        return context != jobs.Context.of(job)

    def _load(self, row: SeriesRow) -> Candidate | None:
        digests = jobs.digests(self._session, row.id)
        inputs = jobs.inputs_of(digests)
        self._cancel_stale_jobs(row, inputs)
        try:
            series = DicomSeries(self._intake.header(row.id, each) for each in digests)
        except (UnreadableError, OSError) as error:
            _set(row, SeriesState.FAILED, f"An image in the spool cannot be read: {error}")
            return None
        keep_patient(row, series.instances)
        return Candidate(row, series, inputs)

    def _decide(self, candidates: list[Candidate], published: JobRow | None) -> None:
        eligible = {each.series: each for each in candidates if not each.series.refusal}
        for each in candidates:
            if refusal := each.series.refusal:
                self._decline(each.row, str(refusal), final=not each.series.unfinished)
        ranked = [eligible[series] for series in selection.rank(eligible)]

        for each in candidates:
            if (reason := doubt(each.row, each.series)) and self._wait(each.row, reason):
                return self._hold(ranked, each)
        try:
            chosen = selection.choose(ranked, self._reach)
            if chosen:
                self._check_predecessor(chosen, published)
        except _NotAnalysedError as pending:
            each = pending.candidate
            if not (each.job and each.job.state in ACTIVE):
                jobs.create(each.row, each.inputs, self._context(each.row), published)
                routing.assign(each.row, self._settings)
            _set(each.row, SeriesState.QUEUED, None)
            return self._hold(ranked, each)

        for each in ranked[: ranked.index(chosen) + 1] if chosen else ():
            reach = self._reach(each)
            if reach and not reach.both_ends and self._wait(each.row, "The lungs are cut off."):
                return self._hold(ranked, each)
        for each in ranked:
            self._conclude(each, chosen, published)
        return None

    def _reach(self, candidate: Candidate) -> selection.Reach | None:
        job = candidate.job
        if job is None or job.state in ACTIVE:
            raise _NotAnalysedError(candidate)
        return (
            selection.Reach(**job.outcome["reach"])
            if job.state == JobState.ANALYSED and job.outcome
            else None
        )

    def _check_predecessor(self, chosen: Candidate, published: JobRow | None) -> None:
        """An SR names the one that it replaces, so a result made before that one was out is made again."""
        job = chosen.job
        assert job
        if job.predecessor is not published and not _same_content(job, published):
            raise _NotAnalysedError(chosen)

    def _conclude(self, each: Candidate, chosen: Candidate | None, published: JobRow | None) -> None:
        job = each.job
        if job and each is chosen and (advantage := _advantage_of_removed(published, each)):
            _set(
                each.row, _set_aside(each.row, published), f"Passed over for an earlier result, {advantage}."
            )
        elif job and each is chosen:
            if not (published and _same_content(job, published)):  # as when a PACS sends a study again
                if published and published.series.removed:  # so no look at the study will reach it
                    _set(published.series, SeriesState.SUPERSEDED, f"Passed over for {each.series.name}.")
                published, job.published_at = job, self._now
                job.outcome = (job.outcome or {}) | {"preference": preference(each.series.stacks[0])}
                priors.published(self._session, each.row, self._settings)
            if not (self._study.fetched_until or published.removed):
                outbox.enqueue(published, self._settings)  # for those that do not have it yet
            _set(each.row, SeriesState.ANALYSED, job.reason)
        elif job and job.state == JobState.DECLINED:
            self._decline(each.row, job.reason or "", final=False)
        elif job and job.state == JobState.FAILED:
            _set(each.row, SeriesState.FAILED, job.reason)
        elif chosen:
            _set(each.row, _set_aside(each.row), selection.passed_over(each.series, chosen.series))

    def _cancel_stale_jobs(self, row: SeriesRow, inputs: str) -> None:
        for job in row.jobs:
            if job.state in ACTIVE and job.inputs != inputs:
                job.state = JobState.CANCELLED

    def _decline(self, row: SeriesRow, reason: str, *, final: bool) -> None:
        if final or not self._wait(row, reason):
            _set(row, SeriesState.DECLINED, reason)

    def _wait(self, row: SeriesRow, reason: str) -> bool:
        """Wait for more of a series, unless it has been quiet for long enough."""
        quiet_at = self._patience.quiet_at(row)
        if quiet_at <= self._now or row.state not in UNDECIDED:
            return False
        _set(row, SeriesState.WAITING, f"{reason} More images may follow.")
        self._look_again_at(quiet_at)
        return True

    def _hold(self, ranked: list[Candidate], cause: Candidate) -> None:
        for each in ranked:
            if each is not cause and each.row.state in UNDECIDED:
                _set(each.row, SeriesState.WAITING, f"It waits for {cause.series.name}.")

    def _look_again_at(self, moment: float) -> None:
        self._study.due_at = min(moment, self._study.due_at or moment)


def _same_content(job: JobRow, published: JobRow | None) -> bool:
    if not (published and published.outcome and job.outcome):
        return False
    if published.removed and not any(each.file.endswith(".dcm") for each in published.deliveries):
        return False  # it is wanted again, and cannot be sent again
    return bool(job.outcome["dicom"]["fingerprint"] == published.outcome["dicom"]["fingerprint"])


def _advantage_of_removed(published: JobRow | None, chosen: Candidate) -> str | None:
    """Part of a study can come again after the whole has been removed, and must not replace its better."""
    job = chosen.job
    if not (published and published.removed and published.outcome and job and job.outcome):
        return None
    earlier, now = (selection.Reach(**each["reach"]) for each in (published.outcome, job.outcome))
    if not now.complete and (earlier.complete or earlier.beats(now)):
        return "which shows more of the lungs"
    if published.series is chosen.row or (not earlier.complete and (now.complete or now.beats(earlier))):
        return None
    suited = tuple(published.outcome.get("preference", ()))  # where it is not known, the earlier one stays
    return "which suits as well or better" if suited <= preference(chosen.series.stacks[0]) else None


def _set_aside(row: SeriesRow, standing: JobRow | None = None) -> SeriesState:
    replaced = any(job.published_at for job in row.jobs) and not (standing and standing.series is row)
    return SeriesState.SUPERSEDED if replaced else SeriesState.PASSED_OVER


def _set(row: SeriesRow, state: SeriesState, reason: str | None) -> None:
    if row.state != state:
        log.info("Series %d: %s", row.id, state)  # reasons can quote DICOM values, and stay in the ledger
    row.state, row.reason = state, reason
