"""Prevention: deny each flagged claim, and quarantine a source once the evidence against it has built up."""

import pandas as pd

from secml_suite.results import Results
from secml_suite.studies.pue import detection

_MOST_EVIDENCE = 4.0  # that one claim can give, in log-odds


def evidence(rows: pd.DataFrame) -> pd.Series:
    """The highest that the CUSUM of each source's log-odds has been, up to and with each of its claims."""
    sources = rows["source"]
    total = rows["log_odds"].clip(-_MOST_EVIDENCE, _MOST_EVIDENCE).groupby(sources).cumsum()
    return (total - total.groupby(sources).cummin().clip(upper=0)).groupby(sources).cummax()


def quarantine_level(holdout: pd.DataFrame, rate: float) -> float:
    """The evidence that at most the share `rate` of true primaries ever pass. One claim is never enough."""
    normal = holdout[holdout["label"] == 0]
    peaks = normal.assign(score=evidence(normal)).groupby("source").last()
    return max(detection.threshold(peaks, rate), _MOST_EVIDENCE)


def add_prevention(results: Results, rows: pd.DataFrame, level: float) -> None:
    """Adds the columns `quarantined` and `denied` to the test claims. Each claim asks for the same airtime."""
    rows["quarantined"] = evidence(rows) > level
    rows["denied"] = rows["flagged"] | rows["quarantined"]
    true, false = (rows[rows["label"] == label] for label in (0, 1))
    results.add_mean("prevention/airtime_recovered", false, "denied", baseline="detection_rate")
    results.add_mean("prevention/airtime_stolen", false.assign(granted=~false["denied"]), "granted")
    results.add_mean("prevention/primaries_denied", true, "denied")
    sources = rows.assign(free=~rows["quarantined"]).groupby("source")
    ends = sources.agg(
        label=("label", "first"), group=("group", "first"), caught=("quarantined", "any"), free=("free", "sum")
    )
    attackers = ends[ends["label"] == 1]
    results.add_mean("prevention/attackers_quarantined", attackers, "caught")
    results.add_mean("prevention/primaries_quarantined", ends[ends["label"] == 0], "caught")
    if len(caught := attackers[attackers["caught"]]):
        results.add_mean("prevention/claims_to_quarantine", caught.assign(claims=caught["free"] + 1.0), "claims")
