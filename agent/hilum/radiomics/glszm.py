"""Grey level size zones: patches of one level, connected by faces, edges or corners."""

from functools import cache, partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hilum.radiomics import size_matrix
from hilum.radiomics.discretisation import Discretised, Levels
from hilum.radiomics.distributions import Features
from hilum.radiomics.kernels import kernel, parts_for, shared
from hilum.radiomics.region import Axes, Indices, Region, directions, ring

Labels = NDArray[np.uint32]


def features(image: Discretised) -> Features:
    # No zone holds two levels, so cores can share the levels: each takes a range with as many voxels.
    voxels, parts = np.cumsum(image.histogram), parts_for(image.region.voxel_count)
    cuts = np.searchsorted(voxels, np.linspace(0, voxels[-1], parts + 1)[1:-1]).tolist()
    ranges = pairwise(sorted({0, *cuts, len(voxels)}))
    found = shared(image.pool, partial(zones, image.levels, image.region, image.axes), ranges)
    size, level = map(np.concatenate, zip(*found, strict=True))
    # Only the sizes that occur get a column: one zone can hold millions of voxels.
    sizes = np.flatnonzero(np.bincount(size))
    rank = np.zeros(sizes[-1] + 1, np.intp)
    rank[sizes] = np.arange(len(sizes))
    column = rank[size]
    shape = (1, len(image.histogram), len(sizes))
    counts = np.bincount(level * np.intp(len(sizes)) + column, minlength=shape[1] * shape[2]).reshape(shape)
    return size_matrix.features(
        image,
        counts,
        sizes,
        small="SmallArea",
        large="LargeArea",
        size="SizeZone",
        thing="Zone",
        counted="Zone",
    )


def zones(
    levels: Levels, region: Region, axes: Axes, wanted: tuple[int, int] = (0, 1 << 16)
) -> tuple[Labels, Levels]:
    """The size and the level of each zone, from the first level `wanted` to before the second."""
    parent, size = np.zeros((2, region.voxel_count), np.uint32)
    level, steps = np.zeros(region.voxel_count, np.uint16), region.steps(directions(axes))
    labels = _label_zones(levels, wanted, region.spans, steps, _links(axes), ring(steps), parent, size, level)
    roots = np.flatnonzero(size[:labels] > 0)
    return size[roots], level[roots]


@cache
def _links(axes: Axes) -> NDArray[np.int8]:
    """For each set of earlier neighbours, as bits: one neighbour from each touching group, then −1.

    Earlier neighbours of one level that touch each other are in one zone already, so one stands for all.
    """
    ways = directions(axes)
    touching = (np.abs(ways[:, None] - ways).max(axis=2) <= 1) @ (1 << np.arange(len(ways)))
    links = np.full((1 << len(ways), 8), -1, np.int8)
    _fill_links(touching, links)
    return links


@kernel
def _fill_links(touching: NDArray[np.int64], links: NDArray[np.int8]) -> None:
    for members in range(len(links)):
        left, groups = members, 0
        for first in range(len(touching)):
            if left >> first & 1:
                links[members, groups] = first
                groups += 1
                group, previous = 1 << first, 0
                while group != previous:
                    previous = group
                    for other in range(len(touching)):
                        if group >> other & 1:
                            group |= touching[other] & members
                left &= ~group


@kernel
def _label_zones(
    levels: Levels,
    wanted: tuple[int, int],
    spans: Indices,
    steps: Indices,
    links: NDArray[np.int8],
    recent: Labels,
    parent: Labels,
    size: Labels,
    level: Levels,
) -> int:
    """Union-find in one pass. Leaves each zone's size and level at its root label, and size 0 elsewhere."""
    wrap = np.uint64(len(recent) - 1)
    labels = 0
    for span in range(len(spans)):
        for voxel in range(spans[span, 0], spans[span, 1]):
            if not wanted[0] <= levels[voxel] < wanted[1]:
                continue
            alike = 0
            for direction in range(len(steps)):
                alike |= (levels[voxel - steps[direction]] == levels[voxel]) << direction
            if alike:
                zone, link = recent[(voxel - steps[links[alike, 0]]) & wrap], 1
                while links[alike, link] >= 0:
                    one, other = (
                        _root(parent, zone),
                        _root(parent, recent[(voxel - steps[links[alike, link]]) & wrap]),
                    )
                    zone = min(one, other)
                    parent[max(one, other)] = zone
                    link += 1
            else:
                zone = np.uint32(labels)
                parent[zone], level[zone] = zone, levels[voxel]
                labels += 1
            recent[voxel & wrap] = zone
            size[zone] += 1
    for label in range(labels - 1, 0, -1):  # a parent always has a lower label than its children
        if parent[label] != label:
            size[parent[label]] += size[label]
            size[label] = 0
    return labels


@kernel
def _root(parent: Labels, label: np.uint32) -> np.uint32:
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label
