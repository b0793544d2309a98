"""Prometheus metrics. A label holds one of Hilum's own words or a configured destination, nothing else."""

import logging
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hilum import about
from hilum.analysis.priority import Priority
from hilum.analysis.stopwatch import STAGES
from hilum.node import outbox, overview
from hilum.node.ledger import Ledger
from hilum.node.loop import running_loops
from hilum.node.metrics_history import BOUNDS, Histogram, History
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.supervisor import Supervisor
from hilum.node.tables import DeliveryRow, DeliveryState, JobRow, JobState, SeriesRow, SeriesState, StudyRow

log = logging.getLogger(__name__)

UNDELIVERED = (*overview.OWING, DeliveryState.HELD)


class ProcessMetrics(Collector):
    """Of this process, and of the workers that it supervises."""

    def __init__(self, supervisors: Sequence[Supervisor]) -> None:
        self._supervisors = supervisors
        self._own = ProcessCollector(registry=None)

    def collect(self) -> Iterator[Metric]:
        yield _gauge("hilum_build_info", "The release.", "version", {about.VERSION: 1})
        errors: Counter[str] = Counter()
        for loop in running_loops():
            errors[loop.name] += loop.errors
        yield _counter("hilum_loop_errors", "Steps of a thread that ended in an error.", "loop", errors)
        yield from self._own.collect()
        yield from self._workers()

    def _workers(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for number, supervisor in enumerate(self._supervisors, 1):
            if not (process := supervisor.process):
                continue
            for each in ProcessCollector("hilum_worker", process.pid.__int__, registry=None).collect():
                family = families.setdefault(each.name, Metric(each.name, each.documentation, each.type))
                for sample in each.samples:
                    family.add_sample(sample.name, {"worker": str(number)}, sample.value)
        return families.values()


class NodeMetrics(Collector):
    """Read from the ledger and the spool at each scrape, so a restart changes none of them."""

    def __init__(self, settings: Settings, ledger: Ledger, spool: Spool) -> None:
        self._settings, self._ledger, self._spool = settings, ledger, spool
        self._destinations = [each.name for each in outbox.transports(settings)]
        self._history = History(ledger)
        self._scraping = threading.Lock()

    def collect(self) -> list[Metric]:
        """A part that fails leaves the others, which may show why."""
        found: list[Metric] = []
        parts: dict[str, Callable[[], Iterable[Metric]]] = {
            "spool": self._of_spool,
            "ledger": self._of_ledger,
            "history": self._of_history,
        }
        given = dict.fromkeys(parts, 0)
        with self._scraping:
            for name, part in parts.items():
                try:
                    families = list(part())
                except Exception:
                    log.exception("The metrics of the %s could not be read", name)
                else:
                    found += families
                    given[name] = bool(families)
        return [*found, _gauge("hilum_metrics_complete", "Whether a part is in this scrape.", "part", given)]

    def _of_spool(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "hilum_warm_workers", "Workers that are warm, on any machine.", len(self._spool.warm_workers())
        )
        yield GaugeMetricFamily(
            "hilum_incoming_objects",
            "Acknowledged objects that are not yet in the ledger.",
            sum(1 for _ in self._spool.incoming.iterdir()),
        )
        folders = {"spool": self._spool.root, "ledger": self._ledger.path.parent}
        disks = {name: shutil.disk_usage(folder) for name, folder in folders.items()}
        free, size = ({name: getattr(disk, key) for name, disk in disks.items()} for key in ("free", "total"))
        yield _gauge("hilum_disk_free_bytes", "Free space.", "disk", free)
        yield _gauge("hilum_disk_size_bytes", "The size of the file system.", "disk", size)
        yield GaugeMetricFamily(
            "hilum_disk_reserve_bytes",
            "With less than this free, images are refused.",
            self._settings.min_free_gb * 1e9,
        )

    def _of_ledger(self) -> Iterator[Metric]:
        with self._ledger.read() as session:
            states = session.execute(select(SeriesRow.state, func.count()).group_by(SeriesRow.state)).all()
            series = dict.fromkeys(map(str, SeriesState), 0) | dict(states) | overview.queue(session)
            yield _gauge("hilum_series", "Series in the ledger.", "state", series)
            yield _gauge(
                "hilum_oldest_series_age_seconds",
                "How long the oldest routed series has been in a state.",
                "state",
                _ages(_waiting_since(session)),
            )
            yield from self._of_outbox(session)

    def _of_outbox(self, session: Session) -> Iterator[Metric]:
        rows = session.execute(
            select(DeliveryRow.destination, DeliveryRow.state, func.count(), func.min(JobRow.published_at))
            .join(DeliveryRow.job)
            .where(DeliveryRow.state.in_(UNDELIVERED))
            .group_by(DeliveryRow.destination, DeliveryRow.state)
        )
        counts = {(name, str(state)): 0 for name in self._destinations for state in UNDELIVERED}
        since: dict[str, float | None] = dict.fromkeys(self._destinations)
        for name, state, count, published_at in rows:
            counts[name, state] = count
            if state == DeliveryState.PENDING:
                since[name] = published_at
        family = GaugeMetricFamily(
            "hilum_deliveries", "Objects and flags that a destination lacks.", labels=("destination", "state")
        )
        for labels, count in counts.items():
            family.add_metric(labels, count)
        yield family
        yield _gauge(
            "hilum_oldest_delivery_age_seconds",
            "The age of the oldest result that is pending for a destination.",
            "destination",
            _ages(since),
        )

    def _of_history(self) -> Iterator[Metric]:
        if not (totals := self._history.totals()):
            return
        # A series that starts at zero lets `increase` see the first event.
        results = dict.fromkeys(map(str, Priority), 0) | totals.results
        yield _counter("hilum_results", "Published results.", "priority", results)
        delivered = dict.fromkeys(self._destinations, 0) | totals.delivered
        yield _counter("hilum_delivered", "Objects and flags that were taken.", "destination", delivered)
        yield _histogram(
            "hilum_stage_seconds",
            "The time of each stage of a published result.",
            "stage",
            dict.fromkeys(("queue", *STAGES), Histogram.empty()) | totals.stages,
        )
        yield _histogram(
            "hilum_turnaround_seconds",
            "From a series' last image until a destination has its whole result.",
            "destination",
            dict.fromkeys(self._destinations, Histogram.empty()) | totals.turnaround,
        )


def _waiting_since(session: Session) -> dict[str, float | None]:
    """Priors and fetched studies go last on purpose, so they are left out."""
    routed = StudyRow.fetched_until.is_(None) & ~StudyRow.pulled
    series = select(func.min(SeriesRow.last_at)).join(SeriesRow.study).where(routed)
    since: dict[str, float | None] = {
        state: session.scalar(series.where(SeriesRow.state == state))
        for state in map(str, (SeriesState.RECEIVING, SeriesState.WAITING))
    }
    for name, state, moment in (
        ("queued", JobState.QUEUED, JobRow.queued_at),
        ("analysing", JobState.RUNNING, JobRow.started_at),
    ):
        jobs = select(func.min(moment)).join(JobRow.series).join(SeriesRow.study)
        since[name] = session.scalar(jobs.where(routed, JobRow.state == state))
    return since


def _ages(since: Mapping[str, float | None]) -> dict[str, float]:
    now = time.time()
    return {label: max(0.0, now - (moment or now)) for label, moment in since.items()}


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(GaugeMetricFamily(name, meaning, labels=[label]), values)


def _counter(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(CounterMetricFamily(name, meaning, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _histogram(name: str, meaning: str, label: str, values: Mapping[str, Histogram]) -> Metric:
    family = HistogramMetricFamily(name, meaning, labels=[label])
    bounds = [*map(floatToGoString, BOUNDS), "+Inf"]
    for key, each in values.items():
        family.add_metric([key], list(zip(bounds, accumulate(each.counts), strict=True)), each.seconds)
    return family
