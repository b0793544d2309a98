"""`hilum fetch`."""

from collections import Counter
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from hilum.cli.common import AeTitle, Config, Data, explained, fail, printable, settings_from

if TYPE_CHECKING:
    from hilum.node.ledger import Ledger
    from hilum.node.retrieval import Archive, FoundStudy

RETRIEVED, WANTED, HELD, SKIPPED = "retrieved", "to retrieve", "already here", "skipped"
PARTIAL, FAILED, NOT_FOUND = "incomplete", "not retrieved", "not found"
TROUBLE = (PARTIAL, FAILED, NOT_FOUND)
NAMED_DAYS = {"today": 0, "yesterday": 1}


def fetch(
    accessions: Annotated[
        list[str] | None, typer.Argument(help="Accession numbers.", show_default=False)
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DAY", help="The first day, as 2024-03-31, 31.3.2024 or yesterday.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DAY", help="The last day.", show_default="today")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="AE@HOST:PORT", help="The PACS.", show_default="priors_from"),
    ] = None,
    retrieve_by: Annotated[str | None, typer.Option(help="auto, get or move.", show_default="auto")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be retrieved.")] = False,
    config: Config = None,
    data: Data = None,
    ae_title: AeTitle = None,
) -> None:
    """Pull CT studies from a PACS into the running node. Exits with 1 if one was not retrieved."""
    from hilum.node import durable
    from hilum.node.ledger import Ledger, LedgerError
    from hilum.node.logs import configure_logging
    from hilum.node.network import UnreachableError
    from hilum.node.retrieval import Archive
    from hilum.node.settings import Destination

    settings = settings_from(config, data=data, ae_title=ae_title, retrieve_by=retrieve_by)
    parts = (part.strip() for each in accessions or () for part in each.split(","))
    numbers = list(dict.fromkeys(filter(None, parts)))
    if not (numbers or since):
        fail("Name accession numbers, or a first day with --since.")
    with explained(ValueError, LedgerError):
        days = _days(since, until)
        pacs = Destination.parse(source) if source else settings.priors_from
        if not pacs:
            fail("Name the PACS with --from AE@host:port, or set priors_from.")
        ledger = (
            None if dry_run and not Ledger(settings.data).path.exists() else Ledger.existing(settings.data)
        )
    if ledger and not dry_run and not durable.is_held(ledger.node_lock):
        fail(f"No node is running on {settings.data}. Start it with `hilum serve`.")

    configure_logging()
    run = _Run(Archive(settings.ae_title, pacs), ledger, settings.retrieve_by, days, dry_run)
    for number in numbers or [""]:
        try:
            run.request(number)
        except UnreachableError as error:
            run.say(FAILED, number or run.span, f"{pacs}: {error}.")
    summary = ", ".join(f"{count} {state}" for state, count in run.counts.items())
    print(f"\n{summary}." if summary else f"The PACS has no CT from {run.span}.")
    if run.counts[RETRIEVED] or run.counts[PARTIAL]:
        print("`hilum status` shows what becomes of them.")
    raise typer.Exit(int(any(run.counts[state] for state in TROUBLE)))


def _days(since: str | None, until: str | None) -> tuple[date, date] | None:
    from hilum.sheets.times import day_comes_first, time_of

    def day(text: str) -> date:
        if (ago := NAMED_DAYS.get(text.strip().casefold())) is not None:
            return date.today() - timedelta(ago)
        return datetime.fromtimestamp(time_of(text, day_comes_first([since or "", until or ""]))).date()

    if not since:
        if until:
            raise ValueError("--until needs a first day, with --since.")
        return None
    first, last = day(since), day(until or "today")
    if first > last:
        raise ValueError(f"The first day, {first}, is after the last, {last}.")
    return first, last


class _Run:
    def __init__(
        self, archive: Archive, ledger: Ledger | None, method: str, days: tuple[date, date] | None, dry: bool
    ) -> None:
        self._archive, self._ledger, self._method, self._days, self._dry = archive, ledger, method, days, dry
        self._node_stopped = False
        self.span = f"{days[0]} to {days[1]}" if days else ""
        self.counts: Counter[str] = Counter()

    def say(self, state: str, subject: str, reason: str = "") -> None:
        self.counts[state] += 1
        label = typer.style(f"{state:<15}", "red" if state in TROUBLE else None)
        typer.echo(label + printable(subject) + (f"\n{'':<15}{printable(reason)}" if reason else ""))

    def request(self, number: str) -> None:
        """One accession number, or with none every study of the days."""
        from hilum.node.network import UnreachableError

        found = self._archive.studies(self._days, accession_number=number)
        studies = [
            each for each in found if number in ("", each.header.accession_number) and self._fits(each)
        ]
        if number and not studies:
            when = f" from {self.span}" if self._days else ""
            self.say(NOT_FOUND, number, f"The PACS has no CT with exactly this accession number{when}.")
        for study in reversed(studies):  # a prior before the study that follows it
            header = study.header
            day = f"{datetime.fromtimestamp(header.studied_at):%Y-%m-%d}" if header.studied_at else ""
            subject = ", ".join(
                filter(None, [day, header.patient_id, header.accession_number, study.description])
            )
            try:
                state, amount, reason = self._take(study, named=bool(number))
            except UnreachableError as error:
                state, amount, reason = FAILED, "", f"{self._archive.source}: {error}."
            self.say(state, f"{subject}: {amount}" if amount else subject, reason)

    def _fits(self, study: FoundStudy) -> bool:
        moment = study.header.studied_at
        if not self._days or moment is None:
            return not self._days
        return self._days[0] <= datetime.fromtimestamp(moment).date() <= self._days[1]

    def _take(self, study: FoundStudy, *, named: bool) -> tuple[str, str, str]:
        """What became of it, how much that is, and why."""
        from hilum.node import pulls, shortlist

        if not named and shortlist.is_elsewhere(study.description):
            return SKIPPED, "", "It names another part of the body. Give its accession number to pull it."
        series = shortlist.volumes(self._archive.series(study.uid))
        if not series:
            return FAILED if named else SKIPPED, "", "It has no series that could be a CT volume."
        total = sum(each.images or 0 for each in series) if all(each.images for each in series) else None
        amount = f"{len(series)} series" + (f", {total} images" if total else "")
        if self._ledger and pulls.is_at_hand(self._ledger, study.uid, series):
            return HELD, amount, ""
        if self._dry or not self._ledger:
            return WANTED, amount, ""
        if self._node_stopped:
            return FAILED, amount, "The node has stopped."
        source = self._archive.source
        try:
            images, error = pulls.pull(self._ledger, source, self._method, study.uid, series)
        except pulls.NodeStoppedError:
            self._node_stopped = True
            return FAILED, amount, "The node has stopped. It retrieves this study when it starts again."
        if error:
            came = f" The node has {images} of the images." if images else ""
            return PARTIAL if images else FAILED, amount, f"{source}: {error}.{came}"
        return RETRIEVED, f"{len(series)} series, {images} images", ""
