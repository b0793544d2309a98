"""Routing rules, as `[[routes]]` writes them, and what they decide for one header."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StrictBool, model_validator

from hilum.node.routing_tags import Condition, conditions, hint, like

if TYPE_CHECKING:
    from pydicom import Dataset

ADDRESSED = ("send_to", "flags_to")
ACTIONS = ("plugins", *ADDRESSED, "urgent")
URGENT_TAGS = ("RequestedProcedurePriority", "RequestAttributesSequence.RequestedProcedurePriority")

type Destinations = Mapping[str, Sequence[str]]  # the configured ones, under each key of ADDRESSED


class Route(BaseModel):
    """Each action is decided by the first rule that matches and sets it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^\w[\w .-]{0,47}$")
    senders: tuple[str, ...] | None = Field(default=None, min_length=1)
    tags: Annotated[tuple[Any, ...], PlainValidator(lambda table: conditions(table))] = ()
    unless: Annotated[tuple[Any, ...], PlainValidator(lambda table: conditions(table))] = ()

    plugins: tuple[str, ...] | None = None
    send_to: tuple[str, ...] | None = None
    flags_to: tuple[str, ...] | None = None
    urgent: StrictBool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.actions:
            raise ValueError(f"it does nothing: set one of {', '.join(ACTIONS)}")
        if any("@" in each for each in self.senders or ()):
            raise ValueError("its senders are AE titles alone. The setting senders ties each to an address")
        return self

    @property
    def actions(self) -> list[str]:
        return [action for action in ACTIONS if getattr(self, action) is not None]

    @property
    def is_default(self) -> bool:
        return not (self.senders or self.tags or self.unless)

    def mismatch(self, sender: str, header: Dataset) -> str | None:
        """Why it does not match. This quotes the header, so it is not for the log."""
        if self.senders and not any(like(sender, each) for each in self.senders):
            return f"the sender is {sender or 'unknown'}"
        for table, excludes in ((self.tags, False), (self.unless, True)):
            for each in table:
                if each.holds(header) == excludes:
                    return f"{each.name} is {', '.join(each.values(header)) or 'empty'}"
        return None


class Decision(BaseModel):
    """None means all. `rules` has the name of the rule that decided each action."""

    model_config = ConfigDict(frozen=True)

    rules: dict[str, str] = {}
    plugins: tuple[str, ...] | None = None
    send_to: tuple[str, ...] | None = None
    flags_to: tuple[str, ...] | None = None
    urgent: bool = False
    kept_from: tuple[str, ...] = ()

    @property
    def restricts(self) -> bool:
        return self.send_to is not None or self.flags_to is not None

    def allows(self, key: str, destination: str) -> bool:
        chosen = getattr(self, key)
        return destination not in self.kept_from and (chosen is None or destination in chosen)


def decide(
    routes: Sequence[Route],
    destinations: Destinations,
    sender: str,
    header: Dataset,
    *,
    pressed: bool = False,
) -> Decision:
    """`pressed` says that the sender asked for haste. A rule overrules that, and the header."""
    chosen: dict[str, Any] = {"urgent": pressed or any(each.holds(header) for each in _urgent_conditions())}
    rules: dict[str, str] = {}
    for route in (each for each in routes if each.mismatch(sender, header) is None):
        for action in (each for each in route.actions if each not in rules):
            rules[action], chosen[action] = route.name, getattr(route, action)
    kept_from = []
    for key in (each for each in ADDRESSED if each in chosen):
        chosen[key] = [resolve(each, destinations[key], key) for each in chosen[key]]
        kept_from += [each for each in destinations[key] if each not in chosen[key]]
    return Decision(rules=rules, kept_from=tuple(kept_from), **chosen)


@cache
def _urgent_conditions() -> tuple[Condition, ...]:
    return conditions({name: ["STAT", "HIGH"] for name in URGENT_TAGS})


def resolve(reference: str, destinations: Sequence[str], key: str) -> str:
    """A destination is named as the settings write it, or by its AE title alone."""
    found = [
        each for each in destinations if reference.rstrip("/") in (each, each.rpartition("@")[0] or each)
    ]
    if len(found) > 1:
        raise ValueError(f"{key}: {reference} could be {' or '.join(found)}. Write it in full")
    if not found:
        raise ValueError(
            f"{key}: {reference} is not among the destinations ({', '.join(destinations) or 'none'})"
        )
    return found[0]


def check_routes(routes: Sequence[Route], destinations: Destinations) -> None:
    defaults: dict[str, str] = {}
    for place, route in enumerate(routes, 1):
        if route.name in (each.name for each in routes[: place - 1]):
            raise ValueError(f"routes[{place}].name: another rule is named {route.name}")
        for action in route.actions:
            key = f"routes[{place}].{action}"
            if action in defaults:
                raise ValueError(
                    f"{key}: it never applies, since {defaults[action]} matches all. Put that last"
                )
            for reference in getattr(route, action) if action in ADDRESSED else ():
                resolve(reference, destinations[action], key)
            if route.is_default:
                defaults[action] = route.name
    # Sending all the rest everywhere could be a leak, and sending it nowhere a loss. So the site must say.
    for key in ADDRESSED:
        if key not in defaults and any(key in route.actions for route in routes):
            raise ValueError(
                f"routes: end with a rule that has {key} and no condition, for all other studies"
            )


def check_plugins(routes: Sequence[Route], known: Sequence[str]) -> None:
    for place, route in enumerate(routes, 1):
        for name in (each for each in route.plugins or () if each not in known):
            raise ValueError(f"routes[{place}].plugins: there is no plugin {name}{hint(name, list(known))}.")
