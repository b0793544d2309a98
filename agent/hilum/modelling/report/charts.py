"""Figures as SVG. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.cluster import hierarchy

from hilum import about
from hilum.bundles.steps import Index, Matrix

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"] * 2
_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 8,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, for editing
    "svg.hashsalt": about.NAME,
    "text.parse_math": False,  # a $ in a user's name for a column is no formula
}

type Line = tuple[Matrix, Matrix]


def _svg[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, bytes]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> bytes:
        # The warnings are of glyphs that its font lacks, and that the reader's browser will have.
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            figure, file = draw(*args, **kwargs), io.BytesIO()
            figure.supxlabel(about.NOTICE, x=0.995, ha="right", size=5.5, color="#777777")
            figure.savefig(file, format="svg", dpi=150, metadata={"Date": None, "Creator": about.NAME})
        return file.getvalue()

    return drawn


def _canvas(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _short(names: Sequence[str], most: int = 52) -> list[str]:
    printable = ("".join(letter if letter.isprintable() else " " for letter in name) for name in names)
    return [
        name if len(name) <= most else f"{name[: most // 3]}…{name[-2 * most // 3 :]}" for name in printable
    ]


@_svg
def curves(
    lines: Mapping[str, Line], x: str, y: str, *, diagonal: bool = True, style: str = "line"
) -> Figure:
    figure = _canvas(3.9, 3.9 + 0.15 * len(lines))
    axes = figure.subplots()
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color="#999999", linewidth=1)
    looks: Any = {
        "line": {},
        "steps": {"drawstyle": "steps-post"},
        "points": {"marker": "o", "markersize": 4},
    }
    drawn = [
        axes.plot(*line, color=COLOURS[place % len(COLOURS)], linewidth=1.4, **looks[style])[0]
        for place, line in enumerate(lines.values())
    ]
    axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    axes.legend(drawn, _short(list(lines), 64), loc="upper center", bbox_to_anchor=(0.45, -0.14))
    return figure


@_svg
def heat_map(
    values: Matrix,
    rows: Sequence[str],
    columns: Sequence[str],
    legend: str,
    form: str = "{:.2f}",
    **labels: str,
) -> Figure:
    """With its numbers written in."""
    rows, columns = _short(rows), _short(columns, 24)
    margin = 0.07 * max(map(len, rows))
    figure = _canvas(max(3.9, 1.3 + margin + 0.5 * len(columns)), max(3.2, 1.5 + 0.26 * len(rows)))
    axes = figure.subplots()
    dark = 0.4 * np.nanmin(values) + 0.6 * np.nanmax(values)
    axes.pcolormesh(np.ma.masked_invalid(values), cmap="Blues", edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if value > dark else "black"
            axes.text(
                column + 0.5,
                row + 0.5,
                form.format(value),
                ha="center",
                va="center",
                color=colour,
                in_layout=False,
            )
    _label_cells(axes, rows, columns)
    axes.set(title=legend, **labels)
    return figure


@_svg
def correlations(values: Matrix, names: Sequence[str]) -> Figure:
    matrix = np.nan_to_num(np.corrcoef(values.T))
    order = hierarchy.leaves_list(hierarchy.linkage(np.abs(matrix), "average"))
    figure = _canvas(8.5, 1.2 + 0.14 * len(names))
    axes = figure.subplots()
    image = axes.pcolormesh(matrix[np.ix_(order, order)], cmap="RdBu_r", vmin=-1, vmax=1)
    labels = [f"{name}  {place}" for place, name in enumerate(_short([names[each] for each in order]), 1)]
    _label_cells(axes, labels, [str(place) for place in range(1, len(names) + 1)], rotation=0)
    axes.set_aspect("equal")
    axes.tick_params(labelsize=6.5)
    figure.colorbar(image, label="Pearson r", shrink=0.6)
    return figure


@_svg
def clustered(scaled: Matrix, names: Sequence[str], y: Index, classes: Sequence[str]) -> Figure:
    """Features by patients, both in the order of Ward's clustering."""
    figure = _canvas(9, 2.4 + 0.15 * len(names))
    tree, strip, axes = figure.subplots(3, height_ratios=[4, 1, max(6, len(names))])
    scaled = scaled.clip(-3, 3)
    patients = hierarchy.dendrogram(hierarchy.linkage(scaled, "ward"), no_plot=True)
    features = hierarchy.leaves_list(hierarchy.linkage(scaled.T, "ward"))
    forks = (
        np.pad(patients[key], ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        for key in ("icoord", "dcoord")
    )
    tree.plot(*forks, color="#555555", linewidth=0.5)
    tree.set_xlim(0, 10 * len(y))
    handles = [Patch(color=colour) for colour in COLOURS[: len(classes)]]
    figure.legend(handles, _short(classes), loc="outside upper right", ncols=min(6, len(classes)))
    palette = ListedColormap(COLOURS[: len(classes)])
    strip.pcolormesh(
        y[None, patients["leaves"]], cmap=palette, vmin=0, vmax=len(classes) - 1, rasterized=True
    )
    image = axes.pcolormesh(
        scaled[np.ix_(patients["leaves"], features)].T, cmap="RdBu_r", vmin=-3, vmax=3, rasterized=True
    )
    _label_cells(axes, _short([names[each] for each in features]), [])
    axes.set_xlabel("Patients")
    axes.tick_params(labelsize=6.5)
    tree.axis("off")
    strip.axis("off")
    figure.colorbar(image, ax=axes, label="z-score", shrink=0.6)
    return figure


@_svg
def box_plots(panels: Mapping[str, Mapping[str, Matrix]], across: int = 3) -> Figure:
    """A panel for each title, with a box for each group. Whiskers reach 1.5 times the box."""
    across = min(across, len(panels))
    down = -(-len(panels) // across)
    figure = _canvas(max(4.2, 3 * across), 0.3 + 2.6 * down)
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes, (title, groups) in zip(grid, panels.items(), strict=False):
        boxes = axes.boxplot(
            list(groups.values()), patch_artist=True, showfliers=False, medianprops={"color": "black"}
        )
        for box, colour in zip(boxes["boxes"], COLOURS * len(groups), strict=False):
            box.set(facecolor=colour, alpha=0.6)
        slant: Any = {"rotation": 40, "ha": "right"} if sum(map(len, groups)) > 24 else {}
        axes.set_xticks(range(1, len(groups) + 1), _short(list(groups), 24), **slant)
        axes.set_title(_short([title], 46)[0], size=7.5)
    for axes in grid[len(panels) :]:
        axes.axis("off")
    return figure


@_svg
def stacked_bars(values: Matrix, names: Sequence[str], parts: Sequence[str], label: str) -> Figure:
    figure = _canvas(7.5, 1.2 + 0.2 * len(names))
    axes = figure.subplots()
    starts = values.cumsum(axis=1) - values
    bars = [
        axes.barh(range(len(names)), values[:, place], left=starts[:, place], color=COLOURS[place])
        for place in range(len(parts))
    ]
    axes.set_yticks(range(len(names)), _short(names))
    axes.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    if len(parts) > 1:
        axes.legend(bars, _short(parts), loc="lower right")
    return figure


@_svg
def swarm(shap: Matrix, ranks: Matrix, names: Sequence[str], label: str) -> Figure:
    """A dot for each patient and feature, coloured by the rank of its value."""
    figure = _canvas(7.5, 1.2 + 0.2 * len(names))
    axes = figure.subplots()
    heights = np.arange(len(names)) + np.random.default_rng(0).uniform(-0.28, 0.28, shap.shape)
    axes.axvline(0, color="#999999", linewidth=0.6)
    dots = axes.scatter(
        shap, heights, 7, ranks, cmap="coolwarm", vmin=0, vmax=1, linewidths=0, rasterized=True
    )
    axes.set_yticks(range(len(names)), _short(names))
    axes.set(xlabel=_short([label], 70)[0], ylim=(len(names) - 0.4, -0.6))
    figure.colorbar(dots, label="Feature value", shrink=0.5).set_ticks([0, 1], labels=["low", "high"])
    return figure


def _label_cells(axes: Axes, rows: Sequence[str], columns: Sequence[str], rotation: int = 40) -> None:
    slant: Any = (
        {"rotation": rotation, "ha": "right"} if rotation and max(map(len, columns), default=0) > 5 else {}
    )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **slant)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
