"""Measured signal strength: POWDER's files, or a CSV with a row for each receiver's report."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from secml_suite import csv_files, files
from secml_suite.errors import UserError

MAX_VALUES = 50_000_000
COLUMNS = {
    "time": ("timestamp", "time_s", "datetime"),
    "transmitter": ("claimed_transmitter", "claimed", "tx"),
    "receiver": ("sensor", "rx"),
    "db": ("dbm", "rss", "rssi", "rss_db", "rss_dbm", "rssi_dbm", "power", "power_db", "power_dbm"),
    "label": ("attack",),
}
_LABELS = dict.fromkeys(("0", "0.0", "0,0", "false", "no", "normal"), 0.0)
_LABELS |= dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "attack"), 1.0)


@dataclass(frozen=True)
class Reports:
    """A row a claim, in the order of time: `claims` has its `time`, `transmitter` and `label` (NaN if unknown),
    and `db` a column for each receiver (NaN if it was silent). `nearest` names each site's neighbour, if known.
    """

    claims: pd.DataFrame
    db: pd.DataFrame
    nearest: dict[str, str]


def _moments(times: pd.Series, path: Path) -> pd.Series:
    distinct = times.drop_duplicates()  # a claim's reports share one
    return _parsed_times(distinct, path).iloc[pd.factorize(times)[0]].set_axis(times.index)


def _parsed_times(times: pd.Series, path: Path) -> pd.Series:
    if times.str.fullmatch(r"[-+\d.,eE]+").all() and not times.str.contains(r"\d-|\..*\.").any():
        return csv_files.numbers(times, path)
    found = pd.to_datetime(times, format="ISO8601", utc=True, errors="coerce")
    if found.isna().any():
        line = found.isna().idxmax()
        raise UserError(f"{path}: line {line} has the time {times[line][:40]!r}; write seconds or 2024-03-31 14:05:09")
    return found


def _csv(path: Path) -> Iterator[pd.DataFrame]:
    spellings: dict[tuple[str, str], str] = {}
    kinds = set()
    for rows in csv_files.chunks(path, COLUMNS, optional=["label"], numeric=["db"]):
        for name in ("time", "transmitter", "receiver"):
            if rows[name].isna().any():
                raise UserError(f"{path}: line {rows[name].isna().idxmax()} has no {name}")
        written = rows.get("label", pd.Series(None, rows.index, str))
        labels = written.str.casefold().map(_LABELS).astype(float)
        if (wrong := labels.isna() & written.notna()).any():
            line = wrong.idxmax()
            raise UserError(f"{path}: line {line} has the label {written[line][:40]!r}; write 0, 1 or nothing")
        for name in ("transmitter", "receiver"):
            codes, texts = pd.factorize(rows[name])
            rows[name] = texts.str.normalize("NFKC")[codes]
            for line, text in rows[name].drop_duplicates().items():
                if spellings.setdefault((name, text.casefold()), text) != text:
                    raise UserError(f"{path}: line {line} spells the {name} {text!r} in a second way")
        moments = _moments(rows["time"], path)
        kinds.add(moments.dtype.kind)
        if len(kinds) > 1:
            raise UserError(f"{path}: near line {rows.index[0]} the times change their form")
        yield rows.assign(label=labels, moment=moments)
    if not kinds:
        raise UserError(f"{path} has a header but no reports")


def _powder(paths: list[Path]) -> tuple[pd.DataFrame, dict[str, str]]:
    rows, places = [], {}
    for path in paths:
        files.check(path)
        try:
            for time, sample in json.loads(path.read_bytes()).items():
                places[path.stem] = np.radians(np.array(sample["tx_coords"], float).reshape(2))
                rows += [
                    (time, path.stem, name, float(db)) for db, _, _, name in sample["rx_data"] if name[:4] != "bus-"
                ]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(f"{path} is not a POWDER file of one transmitter ({error!r:.100})") from None
    if not rows:
        raise UserError(f"{paths[0].parent} has no reports of fixed receivers")
    latitude, longitude = np.transpose(list(places.values()))
    flat = np.column_stack([latitude, longitude * np.cos(latitude.mean())])
    neighbours = (cdist(flat, flat) + np.diag([np.inf] * len(flat))).argmin(1)
    sites = list(places)
    table = pd.DataFrame(rows, columns=["time", "transmitter", "receiver", "db"]).assign(label=np.nan)
    nearest = {site: sites[other] for site, other in zip(sites, neighbours, strict=True) if sites[other] != site}
    return table.assign(moment=_moments(table["time"], paths[0])), nearest


def _is_powder(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".json"


def read(path: Path) -> Reports:
    """The rows of one time and transmitter are one claim. A value that is not finite counts as no report."""
    if _is_powder(path):
        found = sorted(path.glob("[!.]*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
        if not found:
            raise UserError(f"{path} has no POWDER .json files; name a CSV file itself")
        return _assembled(path, *_powder(found))
    parts = []
    for rows in _csv(path):
        parts.append(rows)
        if sum(map(len, parts)) > MAX_VALUES:
            raise UserError(f"{path} is past the limit of {MAX_VALUES:,} reports")
    return _assembled(path, pd.concat(parts), {})


def _in_order(path: Path) -> bool:
    last: list = []
    for rows in _csv(path):
        if not rows["moment"].is_monotonic_increasing or any(rows["moment"].iloc[0] < each for each in last):
            return False
        last = [rows["moment"].iloc[-1]]
    return True


def stream(path: Path) -> Iterator[Reports]:
    """The same claims in parts, with little memory if the file is a CSV in the order of time."""
    if _is_powder(path) or not _in_order(path):
        yield read(path)
        return
    held = None
    for rows in _csv(path):
        rows = pd.concat([held, rows])
        unfinished = rows["moment"] == rows["moment"].iloc[-1]
        held = rows[unfinished]
        if not unfinished.all():
            yield _assembled(path, rows[~unfinished], {})
    yield _assembled(path, held, {})


def _assembled(path: Path, table: pd.DataFrame, nearest: dict[str, str]) -> Reports:
    claim = ["moment", "transmitter"]
    table = table.drop_duplicates([*claim, "receiver", "db", "label"])
    if (twice := table[table.duplicated([*claim, "receiver"])]).size:
        row = twice.iloc[0]
        raise UserError(f"{path}: {row.receiver} reports twice on {row.transmitter} at {row.time}; give finer times")
    grouped = table.groupby(claim)
    claims = grouped.agg(time=("time", "first"), label=("label", "max"), least=("label", "min")).reset_index()
    if (mixed := claims[claims["label"] > claims["least"]]).size:
        row = mixed.iloc[0]
        raise UserError(f"{path}: the claim of {row.transmitter} at {row.time} is labelled both 0 and 1")
    column, receivers = pd.factorize(table["receiver"], sort=True)
    if len(claims) * len(receivers) > MAX_VALUES:
        raise UserError(f"{path} is past the limit of {MAX_VALUES:,} claims × receivers")
    db = np.full((len(claims), len(receivers)), np.nan)
    db[grouped.ngroup(), column] = table["db"].where(np.isfinite(table["db"]))
    return Reports(claims[["time", "transmitter", "label"]], pd.DataFrame(db, columns=receivers), nearest)
