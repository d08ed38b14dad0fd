"""Figures across runs: those that a named sweep asks for, and one for each setting that a user has swept."""

from collections import defaultdict
from collections.abc import Sequence

from secml_suite.report.families import Family, Section, describe
from secml_suite.report.named_sweeps import Chart
from secml_suite.results import Dots, Figure, Plot, Series

_MOST_SERIES = 8
_MOST_DOTS = 24
_MOST_SWEPT = 4


def _metrics(title: str, families: Sequence[Family], names: Sequence[str], x: str | None, xlabel: str) -> Figure | None:
    """Against the setting `x` where that is a number in every family; else a row a family."""
    values = [family.newest.run.params.get(x or "") for family in families]
    try:
        places: list[float] = [float(value or "") for value in values]
        numeric = len(set(places)) == len(places)
    except ValueError:
        numeric = False
    if not numeric:
        families = families[:_MOST_DOTS]
        places = list(range(len(families)))
    ordered = sorted(zip(places, families, strict=True), key=lambda pair: pair[0])
    series, fraction = [], True
    limits = {metric.limit for family in families for metric in family.metrics.values()} - {"accuracy/clean"}
    for name in names:
        if points := {place: family.metrics[name] for place, family in ordered if name in family.metrics}:
            estimates = [metric.estimate for metric in points.values()]
            style = "dashed" if name in limits and numeric else "marked"
            series.append(Series.of(name, list(points), estimates, style=style))
            fraction &= all(metric.fraction for metric in points.values())
    if not series:
        return None
    kinds = {each.label.partition("/")[0] for each in series}
    measure = kinds.pop().replace("_", " ").capitalize().replace("Auc", "AUC") if len(kinds) == 1 else "Value"
    if numeric:
        return Plot(title=title, xlabel=xlabel, ylabel=measure, series=series, fraction=fraction)
    return Dots(title=title, xlabel=measure, rows=[each.label for each in families], series=series, fraction=fraction)


def _curves(chart: Chart, families: Sequence[Family]) -> Figure | None:
    """The first metric for each value of the setting `by`; then the other metrics, from the fullest such curve."""
    alike: dict[str, list[Family]] = defaultdict(list)
    for family in families:
        if (params := family.newest.run.params).get(chart.x or "") not in ("None", "null"):
            alike[params[chart.by or ""]].append(family)
    parts = [(label, own, chart.metrics[:1]) for label, own in alike.items()]
    parts.append(("", max(alike.values(), key=len, default=[]), chart.metrics[1:]))
    drawn = [(label, _metrics(chart.title, own, names, chart.x, chart.xlabel or "")) for label, own, names in parts]
    plots = [(label, plot) for label, plot in drawn if isinstance(plot, Plot)]
    series = [each.model_copy(update={"label": label or each.label}) for label, plot in plots for each in plot.series]
    series = [each for each in series if len(each.x) > 1]
    return plots[0][1].model_copy(update={"series": series}) if series else None


def _overlay(chart: Chart, families: Sequence[Family]) -> Figure | None:
    plots = [(family, plot) for family in families if isinstance(plot := family.figure(chart.figure or ""), Plot)]
    plots = [(family, plot) for family, plot in plots if plot.xlabel == plots[0][1].xlabel]
    series = [
        each.model_copy(update={"label": family.label})
        for family, plot in plots
        for each in plot.series
        if each.label == chart.series
    ]
    return plots[0][1].model_copy(update={"title": chart.title, "series": series[:_MOST_SERIES]}) if series else None


def declared(chart: Chart, section: Section, free: Sequence[str]) -> Figure | None:
    """None until the store holds enough of the chart's configurations."""
    if chart.among is None:
        varied = (family for family in section.families if set(family.settings) <= {chart.x, chart.by})
        families = list({describe(family.settings): family for family in reversed(list(varied))}.values())  # the newest
    else:
        wanted = chart.metrics[0] if chart.metrics else None
        families = [family for where in chart.among if (family := section.find(where, free, wanted))]
    if chart.figure and not chart.series:
        found = families[0].figure(chart.figure) if families else None
        return found and found.model_copy(update={"title": f"{chart.title}: {found.title}"})
    if len(families) < 2:
        return None
    if chart.figure:
        return _overlay(chart, families)
    if chart.by:
        return _curves(chart, families)
    return _metrics(chart.title, families, chart.metrics, chart.x, chart.xlabel or chart.x or "")


def swept(section: Section) -> dict[str, Figure]:
    """For each of the most varied settings, the leading metrics of the most families that differ only in it."""
    lines = {}
    for key in dict.fromkeys(key for family in section.families for key in family.settings):
        alike: dict[str, list[Family]] = defaultdict(list)
        for family in reversed(section.families):
            alike[describe({name: value for name, value in family.settings.items() if name != key})].append(family)
        lines[key] = max(alike.items(), key=lambda item: len(item[1]))
    figures = {}
    for key, (rest, families) in sorted(lines.items(), key=lambda item: -len(item[1][1]))[:_MOST_SWEPT]:
        title = f"Against {key}" + ("" if rest == "defaults" else f", with {rest}")
        if len(families) > 1 and (figure := _metrics(title, families, list(families[0].metrics)[:3], key, key)):
            figures[f"against_{key}"] = figure
    return figures
