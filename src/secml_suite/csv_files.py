"""Users' CSV files, as spreadsheets and people write them, in chunks."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secml_suite import files
from secml_suite.errors import UserError

_MOST_TITLE_LINES = 50
_LONGEST_LINE = 2**20
_CHUNK_ROWS = 200_000


def _key(cell: str) -> str:
    """`Power (dB)` is `power_db`."""
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


def _header(path: Path, columns: Mapping[str, Sequence[str]], required: set[str]) -> tuple[int, str, list[str | None]]:
    """The header's line number, the delimiter, and what each of its cells names."""
    names = {spelling: name for name, others in columns.items() for spelling in (name, *others)}
    with path.open(encoding="utf-8-sig") as stream:
        lines = list(itertools.islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), _MOST_TITLE_LINES))
    candidates = [
        (number, delimiter, [names.get(_key(cell)) for cell in next(csv.reader([line], delimiter=delimiter), [])])
        for (number, line), delimiter in itertools.product(enumerate(lines, 1), ",;\t|")
    ]
    number, delimiter, cells = max(candidates, key=lambda each: len(set(each[2]) - {None}), default=(0, ",", []))
    if missing := "; ".join(" or ".join([name, *columns[name]]) for name in columns if name in required - set(cells)):
        raise UserError(f"{path} needs a header row with the columns: {missing}")
    if twice := [name for name in columns if cells.count(name) > 1]:
        raise UserError(f"{path}: line {number} has two columns for {twice[0]}; rename one")
    return number, delimiter, cells


def _parsed(path: Path, skipped_lines: int, **options: Any) -> Iterator[pd.DataFrame]:
    with path.open(encoding="utf-8-sig") as stream:
        for _ in range(skipped_lines):  # not pandas' skiprows, for which a title of several lines is one
            stream.readline(_LONGEST_LINE)
        yield from pd.read_csv(stream, chunksize=_CHUNK_ROWS, **options)


def chunks(
    path: Path, columns: Mapping[str, Sequence[str]], *, optional: Sequence[str] = (), numeric: Sequence[str] = ()
) -> Iterator[pd.DataFrame]:
    """The `columns`, each found by its name or another spelling. The index is the line, and an empty cell is NaN.

    Title rows, blank rows, repeated headers and other columns are passed over. The `numeric` ones become floats.
    """
    files.check(path)
    try:
        first, delimiter, cells = _header(path, columns, set(columns) - set(optional))
        places = {place: name for place, name in enumerate(cells) if name}
        reader = _parsed(
            path,
            first,
            sep=delimiter,
            names=range(len(cells) + 1),  # one more, to see rows that are too long
            dtype={place: str for place in range(len(cells) + 1) if places.get(place) not in numeric},
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        for chunk in reader:
            too_long = chunk[len(cells)].notna().to_numpy() | (not isinstance(chunk.index, pd.RangeIndex))
            if too_long.any():
                line = first + 1 + (chunk.index[too_long][0] if isinstance(chunk.index, pd.RangeIndex) else 0)
                raise UserError(f"{path}: line {line} has more cells than the header; are there decimal commas?")
            rows = chunk[list(places)].rename(columns=places).set_axis(chunk.index + first + 1)
            if len(rows := _cleaned(rows, columns)):
                yield rows.assign(**{name: numbers(rows[name], path) for name in numeric if name in rows})
    except UnicodeError:
        raise UserError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise UserError(f"{path} is not a table: {' '.join(str(error).split())}") from None


def _cleaned(rows: pd.DataFrame, columns: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    texts = [name for name in rows if not pd.api.types.is_any_real_numeric_dtype(rows[name])]
    for name in texts:
        stripped = rows[name].astype(str).str.strip()
        rows[name] = stripped.where(rows[name].notna() & (stripped != ""))
    if len(texts) == rows.shape[1]:
        suspects = rows[rows[texts[-1]].str.contains(r"[^\W\d_eE]", na=False)].drop_duplicates(texts[-1])
        for _, row in suspects.iterrows():
            if all(_key(str(row[name])) in (name, *columns[name]) for name in rows):
                rows = rows[(rows != row).any(axis=1)]
    return rows.dropna(how="all")


def numbers(column: pd.Series, path: Path) -> pd.Series:
    """With a point or a comma before the decimals, but not both, since one could then group thousands."""
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column.astype(float)
    text = column.str.replace("−", "-")
    commas, points = (text.str.contains(mark, regex=False, na=False) for mark in ",.")
    if commas.any() and points.any():
        line = max(commas.idxmax(), points.idxmax())
        raise UserError(f"{path}: {column.name} mixes decimal points and commas (line {line}: {column[line]})")
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(np.float64)
    if (wrong := values.isna() & text.notna() & ~text.str.casefold().isin(["nan", "na", "n/a", "#n/a", "null"])).any():
        raise UserError(
            f"{path}: line {wrong.idxmax()} has {column[wrong.idxmax()][:40]!r} for {column.name}, not a number"
        )
    return values
