"""The route of a series in the ledger: its plugins, its destinations and its urgency."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib.metadata import entry_points
from multiprocessing import get_context

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import object_session

from hilum.analysis.setup import Setup
from hilum.imaging import dicomfile
from hilum.imaging.errors import UnreadableError
from hilum.node import routing_rules
from hilum.node.routing_rules import ADDRESSED, Decision
from hilum.node.settings import Settings
from hilum.node.spool import Spool
from hilum.node.tables import InstanceRow, SeriesRow

_AT = "images_at"  # a record holds for the images that had come by then


def recorded(row: SeriesRow) -> Decision:
    return Decision.model_validate(row.route or {})


def assign(row: SeriesRow, settings: Settings) -> Decision:
    decision = route_of(row, settings)
    row.route = decision.model_dump(mode="json") | {_AT: row.last_at}
    return decision


def route_of(row: SeriesRow, settings: Settings) -> Decision:
    """By today's rules. What was kept from a destination stays kept, until it is sent to the node again."""
    earlier = recorded(row)
    if (header := header_of(row, settings)) is None:
        ruled = {key for route in settings.routes for key in route.actions if key in ADDRESSED}
        return earlier.model_copy(update={key: () for key in ruled if getattr(earlier, key) is None})
    today = routing_rules.decide(
        settings.routes, settings.destinations, row.sender, header, pressed=bool(row.pressed)
    )
    if (row.route or {}).get(_AT) != row.last_at:
        return today
    # Taking the rules away must not open every destination to it.
    limits = {key: getattr(earlier, key) for key in ADDRESSED if getattr(today, key) is None}
    kept_from = tuple(dict.fromkeys((*earlier.kept_from, *today.kept_from)))
    return today.model_copy(update=limits | {"kept_from": kept_from})


def header_of(row: SeriesRow, settings: Settings) -> Dataset | None:
    """None if its images are gone."""
    session = object_session(row)
    assert session
    images = select(InstanceRow.digest).filter_by(series_id=row.id).order_by(InstanceRow.identity)
    if digests := session.scalars(images).all():
        with suppress(UnreadableError, OSError), dicomfile.reading("It"):
            return dicomfile.load(Spool(settings.data).image(row.id, middle(digests)), pixels=False)
    return None


def middle[T](images: Sequence[T]) -> T:
    """The one that speaks for its series. A localizer or a dose page lies at an end."""
    return images[len(images) // 2]


def check_plugins(settings: Settings) -> None:
    """Raises `ValueError`. Only loading a model or a file tells its name, so another process does that."""
    named = {name for route in settings.routes for name in route.plugins or ()}
    if named and not named <= entry_points(group="hilum.plugins").names:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            routing_rules.check_plugins(settings.routes, pool.submit(_names, settings.setup()).result())


def _names(setup: Setup) -> list[str]:
    from hilum.bundles.roster import roster

    return [name for each in roster(Setup(files=setup.files)) for name in (each.name, each.source) if name]
