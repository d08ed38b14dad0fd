"""Tables as CSV, LaTeX and Markdown, in which users' text stays text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from secml_suite.stats import Estimate

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
    | {"≥": r"$\geq$", "≤": r"$\leq$", "−": "$-$", "∞": r"$\infty$"}
)
_MARKDOWN = str.maketrans({"|": r"\|", "<": "&lt;", "\\": "&#92;", "\n": " "})

Cell = str | Estimate | None


def interval(estimate: Estimate, *, signed: bool = False) -> str:
    """`0.751 [0.730, 0.771]`, or the value alone where it is exact."""
    size = max(map(abs, estimate))
    if estimate.low == estimate.high:
        digits = ",.0f" if size >= 1000 else ".4g"
    else:
        digits = ",.0f" if size >= 100 else ".3f" if size >= 0.001 else ".3g"
    style = "+" * signed + digits
    value, low, high = (format(number, style) for number in estimate)
    return value if estimate.low == estimate.high else f"{value} [{low}, {high}]"


def text(cell: Cell) -> str:
    return interval(cell) if isinstance(cell, Estimate) else cell or ""


def markdown(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    lines = [
        header,
        ["---"] * len(header),
        *([text(cell).translate(_MARKDOWN).replace("](", "] (") for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value


def inert(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.assign(
        **{name: column.map(_inert) for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)}
    )
    return safe.rename(columns=_inert)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    inert(table).to_csv(path, index=False)


def write_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], stem: Path) -> None:
    """`stem.csv`, where an estimate takes three columns of numbers, and `stem.tex`, which needs booktabs."""
    columns: dict[str, list] = {}
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        if any(isinstance(cell, Estimate) for cell in cells):
            for place, suffix in enumerate(("", " low", " high")):
                columns[name + suffix] = [cell[place] if isinstance(cell, Estimate) else None for cell in cells]
        else:
            columns[name] = list(cells)
    write_csv(pd.DataFrame(columns), stem.with_suffix(".csv"))
    top, *body = (" & ".join(text(cell).translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows))
    lines = [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\toprule", top, r"\midrule", *body, r"\bottomrule"]
    stem.with_suffix(".tex").write_text("\n".join([*lines, "\\end{tabular}\n"]), encoding="utf-8")
