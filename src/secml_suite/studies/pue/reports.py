"""Measured signal strength: POWDER's files, or a CSV with a row for each receiver's report."""

import json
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
    if times.str.fullmatch(r"[-+\d.,eE]+").all() and not times.str.contains(r"\d-|\..*\.").any():
        return csv_files.numbers(times, path)
    clock_only = times.str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").all()
    found = pd.to_timedelta(times) if clock_only else pd.to_datetime(times, format="ISO8601", utc=True, errors="coerce")
    if found.isna().any():
        line = found.isna().idxmax()
        raise UserError(f"{path}: line {line} has the time {times[line][:40]!r}; write seconds or 2024-03-31 14:05:09")
    return found


def _csv(path: Path) -> pd.DataFrame:
    parts, count = [], 0
    for rows in csv_files.chunks(path, COLUMNS, optional=["label"], numeric=["db"]):
        if (count := count + len(rows)) > MAX_VALUES:
            raise UserError(f"{path} is past the limit of {MAX_VALUES:,} reports")
        for name in ("time", "transmitter", "receiver"):
            if rows[name].isna().any():
                raise UserError(f"{path}: line {rows[name].isna().idxmax()} has no {name}")
        written = rows.get("label", pd.Series(None, rows.index, str))
        labels = written.str.casefold().map(_LABELS).astype(float)
        if (wrong := labels.isna() & written.notna()).any():
            line = wrong.idxmax()
            raise UserError(f"{path}: line {line} has the label {written[line][:40]!r}; write 0, 1 or nothing")
        parts.append(rows.assign(label=labels))
    if not parts:
        raise UserError(f"{path} has a header but no reports")
    table = pd.concat(parts)
    for name in ("transmitter", "receiver"):
        names = table[name].drop_duplicates()
        if (twins := names[names.str.casefold().str.normalize("NFC").duplicated()]).size:
            raise UserError(f"{path}: line {twins.index[0]} spells the {name} {twins.iloc[0]!r} in a second way")
    return table.assign(moment=_moments(table["time"], path))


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


def read(path: Path) -> Reports:
    """The rows of one time and transmitter are one claim. A value that is not finite counts as no report."""
    if path.is_dir() or path.suffix.lower() == ".json":
        paths = (
            sorted(each for each in path.glob("[!.]*") if each.suffix.lower() == ".json") if path.is_dir() else [path]
        )
        if not paths:
            raise UserError(f"{path} has no POWDER .json files; name a CSV file itself")
        table, nearest = _powder(paths)
    else:
        table, nearest = _csv(path), {}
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
