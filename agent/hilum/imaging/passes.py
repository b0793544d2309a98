"""Telling apart the passes of the scanner in a series that covers some positions more than once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hilum.imaging.stack import Slice

SAME_POSITION_MM = 0.02
SEAM_MM = 10.0  # sections that overlap by no more than this are one pass, scanned in steps


@dataclass
class Pass:
    slices: list[Slice]
    copies: list[tuple[Slice, Slice]] = field(default_factory=list)


def split_passes(slices: Sequence[Slice]) -> list[Pass]:
    """Split parallel slices so that no pass holds a position twice or mixes two breath-holds."""
    acquisitions: dict[object, list[Slice]] = defaultdict(list)
    for item in sorted(slices, key=_scan_order):
        frame = item.frame
        acquisitions[frame.acquisition, frame.kernel, frame.thickness, frame.image_type].append(item)

    sections, copies = [], []
    for acquisition in acquisitions.values():
        distinct: dict[object, Slice] = {}
        for item in acquisition:
            first = distinct.setdefault((item.instance.number, item.frame.index, _place(item)), item)
            if first is not item:
                copies.append((first, item))
        sections += [
            sorted(run, key=lambda item: item.height) for run in _split_repeats([*distinct.values()])
        ]

    passes: list[Pass] = []
    # The sort is stable, so sections that start together stay in the order of scanning.
    for section in sorted(sections, key=lambda section: _place(section[0])):
        host = next((each for each in passes if _continues(each.slices, section)), None)
        if host is None:
            passes.append(Pass(section))
        else:
            end = host.slices[-1].height + SAME_POSITION_MM
            host.slices += [item for item in section if item.height > end]
    for each in passes if copies else ():
        members = set(map(id, each.slices))
        each.copies = [pair for pair in copies if id(pair[0]) in members]
    return passes


def _scan_order(item: Slice) -> tuple[int, int, str, str]:
    instance, frame = item.instance, item.frame
    return instance.number or 0, frame.index, frame.acquisition[0].zfill(12), instance.sop_instance_uid


def _place(item: Slice) -> int:
    return round(item.height / SAME_POSITION_MM)


def _continues(earlier: list[Slice], section: list[Slice]) -> bool:
    overlap = earlier[-1].height - section[0].height
    return overlap <= SEAM_MM and section[-1].height > earlier[-1].height + SAME_POSITION_MM


def _split_repeats(slices: list[Slice]) -> list[list[Slice]]:
    """Passes are numbered either one after the other, or position by position."""
    repeats = max(Counter(map(_place, slices)).values())
    if repeats == 1:
        return [slices]
    runs = [[slices[0]]]
    for item in slices[1:]:
        run = runs[-1]
        step = _place(item) - _place(run[-1])
        if step == 0 or step * (run[-1].height - run[0].height) < 0:
            runs.append([item])
        else:
            run.append(item)
    if len(runs) <= 2 * repeats:
        return runs
    layers: list[list[Slice]] = [[] for _ in range(repeats)]
    seen: Counter[int] = Counter()
    for item in slices:
        layers[seen[_place(item)]].append(item)
        seen[_place(item)] += 1
    return layers
