"""Draws the figures of `results`, at the width of a paper's column and safe for colour-blind readers."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from secml_suite.results import Confusion, Dots, Drawing, Figure, Heatmap, Plot, Text

_OKABE_ITO = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "osD^vP<X"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "figure.titlesize": 9.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a class's name is text
    "text.usetex": False,
}


def _short(label: str, width: int = 48) -> str:
    return label if len(label) <= width else f"{label[: width // 2]}…{label[-width // 2 :]}"


def _legend(canvas: Canvas, handles: list, labels: list[str]) -> None:
    if len(labels) > 1:
        columns = min(len(labels), max(64 // (max(map(len, labels)) + 7), 1))
        canvas.set_figheight(canvas.get_figheight() + 0.17 * -(-len(labels) // columns))
        canvas.legend(handles, labels, loc="outside lower center", ncols=columns)


def _plot(canvas: Canvas, axes: Axes, plot: Plot) -> None:
    handles = []
    for place, series in enumerate(plot.series):
        colour, marked = _OKABE_ITO[place % 8], series.style in ("marked", "points")
        line = {"dashed": "--", "points": "none"}.get(series.style, "-")
        marker = _MARKERS[place % 8] if marked and (len(series.x) <= 30 or series.style == "points") else None
        handles += axes.plot(series.x, series.y, color=colour, ls=line, lw=1.3, marker=marker, ms=3.5)
        if series.low is not None and series.high is not None:
            if len(series.x) > 1:
                axes.fill_between(series.x, series.low, series.high, color=colour, alpha=0.18, lw=0)
            else:
                axes.vlines(series.x, series.low, series.high, color=colour)
    axes.set(xlabel=plot.xlabel, ylabel=plot.ylabel)
    axes.grid()
    if plot.logarithmic:
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    if plot.fraction:
        axes.set_ylim(-0.01, 1.01)
    if all(float(x).is_integer() for series in plot.series for x in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    _legend(canvas, handles, [_short(series.label) for series in plot.series])


def _dots(canvas: Canvas, axes: Axes, dots: Dots) -> None:
    handles = []
    for place, series in enumerate(dots.series):
        rows = np.array(series.x) + 0.7 * ((place + 0.5) / len(dots.series) - 0.5)
        handles += axes.plot(series.y, rows, _MARKERS[place % 8], color=_OKABE_ITO[place % 8], ms=4)
        axes.hlines(rows, series.low or series.y, series.high or series.y, color=_OKABE_ITO[place % 8], lw=1.2)
    axes.set_yticks(range(len(dots.rows)), [textwrap.fill(_short(row, 72), 30) for row in dots.rows], fontsize=8)
    axes.set(xlabel=dots.xlabel, ylim=(len(dots.rows) - 0.5, -0.5))
    axes.grid(axis="x")
    if dots.fraction:
        axes.set_xlim(-0.01, 1.01)
    canvas.set_figheight(1.0 + len(dots.rows) * max(0.12 * len(dots.series), 0.42))
    _legend(canvas, handles, [_short(series.label) for series in dots.series])


def _confusion(canvas: Canvas, axes: Axes, confusion: Confusion) -> None:
    counts = np.array(confusion.counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    canvas.set_figheight(3.9)
    canvas.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="Share of the true class", shrink=0.8)
    names = [_short(name, 16) for name in confusion.classes]
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(names) <= 16:
        for row, column in np.argwhere(shares >= 0.005):
            share = shares[row, column]
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", size=6, color=colour)


def _heatmap(canvas: Canvas, axes: Axes, heatmap: Heatmap) -> None:
    image = axes.imshow(heatmap.values, cmap="viridis", origin="lower", aspect="auto")
    canvas.colorbar(image, label=heatmap.label)
    for axis, ticks in ((axes.xaxis, heatmap.columns), (axes.yaxis, heatmap.rows)):
        stride = -(-len(ticks) // 18)
        axis.set_ticks(range(0, len(ticks), stride), ticks[::stride], fontsize=7)
    axes.set(xlabel=heatmap.xlabel, ylabel=heatmap.ylabel)


def _drawing(canvas: Canvas, axes: Axes, drawing: Drawing) -> None:
    box, handles = {"boxstyle": "round", "facecolor": "white", "edgecolor": "#555555"}, {}
    for place, marks in enumerate(drawing.marks):
        points = list(zip(marks.x, marks.y, strict=True))
        if marks.radius:
            for centre in points:
                axes.add_patch(Circle(centre, marks.radius, fill=False, color="#bbbbbb", lw=0.8))
        (handles[marks.label],) = axes.plot(marks.x, marks.y, _MARKERS[place % 8], color=_OKABE_ITO[place % 8], ms=3)
        for point, text in zip(points, marks.texts, strict=False):
            axes.text(*point, text, ha="center", va="center", size=7, bbox=box, zorder=4)
    for arrow in drawing.arrows:
        gap = 13 if any(marks.texts for marks in drawing.marks) else 0
        style = {
            "arrowstyle": "-|>",
            "color": "#555555",
            "lw": 0.3 + 2.2 * arrow.weight,
            "shrinkA": gap,
            "shrinkB": gap,
        }
        axes.annotate("", arrow.end, arrow.start, arrowprops=style)
        middle, upright = tuple(np.add(arrow.start, arrow.end) / 2), arrow.start[0] == arrow.end[0]
        place_text: Any = {"xytext": (6, 0), "va": "center"} if upright else {"xytext": (0, 6), "ha": "center"}
        axes.annotate(arrow.text, middle, textcoords="offset points", size=8, color=_OKABE_ITO[1], **place_text)
    axes.set(aspect="equal")
    axes.margins(0.08, 0.12)
    axes.set_axis_off()
    _legend(canvas, list(handles.values()), list(handles))


def _text(canvas: Canvas, axes: Axes, text: Text) -> None:
    lines = text.text.splitlines()
    size = min(520 / max(map(len, lines)), 11)
    canvas.set_figheight(0.7 + len(lines) * size / 60)
    axes.text(0.5, 0.5, text.text, family="monospace", size=size, ha="center", va="center", ma="left", linespacing=1.1)
    axes.set_axis_off()


_DRAWERS: dict[str, Callable[[Canvas, Axes, Any], None]] = {
    "plot": _plot,
    "dots": _dots,
    "confusion": _confusion,
    "heatmap": _heatmap,
    "drawing": _drawing,
    "text": _text,
}


def write(figure: Figure, stem: Path) -> str:
    """Writes `stem.png` and `stem.pdf`, and returns the PNG as a data URI."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # such as a glyph that the font lacks
        canvas = Canvas(figsize=(4.6, 3.1), layout="constrained")
        axes = canvas.add_subplot()
        canvas.suptitle(textwrap.fill(figure.title, 60))
        _DRAWERS[figure.kind](canvas, axes, figure)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=200)
        canvas.set_layout_engine("none")  # laid out once is enough
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".png").write_bytes(png.getbuffer())
    stem.with_suffix(".pdf").write_bytes(pdf.getbuffer())
    return f"data:image/png;base64,{base64.b64encode(png.getbuffer()).decode()}"
