"""The demo's picture: one storm at a few gauges, with the gaps filled and the hidden truth beside them."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, date2num
from matplotlib.figure import Figure

from stream_imputer.domain.atomic import replacing

_STEPS, _GAUGES = 42, 3
_MEASURED, _FILLED = "#8fa9c0", "#e69f00"


def draw_storm(records: pd.DataFrame, path: Path) -> None:
    """`records` is the long table with a `true_mm` column. Shows where the most rain was lost."""
    lost = records.assign(lost_mm=records.true_mm.where(records.status == "imputed", 0) ** 0.5)
    lost_mm = lost.pivot(index="time", columns="station", values="lost_mm")
    middle = int(lost_mm.sum(axis=1).rolling(_STEPS // 2, center=True, min_periods=1).sum().to_numpy().argmax())
    storm = lost_mm.iloc[max(middle - _STEPS // 2, 0) : middle + _STEPS // 2]

    shown = records[records.time.isin(storm.index)]
    # First the gauges that show both measured and filled rain, then the one that lost the most.
    mixed = (storm.sum() * shown[shown.status == "observed"].groupby("station").rain_mm.sum()).nlargest(_GAUGES - 1)
    stations = [*mixed.index, storm.sum().drop(mixed.index).idxmax()]

    figure = Figure(figsize=(9, 5.4), layout="constrained")
    panels = figure.subplots(_GAUGES, sharex=True)
    for axes, station in zip(panels, stations, strict=True):
        _draw_gauge(axes, shown[shown.station == station])
        axes.set_ylabel(f"{station}\nmm per 10 min")
    panels[-1].xaxis_date()
    panels[-1].xaxis.set_major_formatter(DateFormatter("%H:%M"))  # type: ignore[no-untyped-call]
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle("A simulated storm, streamed with gaps and filled")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _draw_gauge(axes: Axes, records: pd.DataFrame) -> None:
    records = records.assign(time=date2num(records.time))  # type: ignore[no-untyped-call]
    measured, filled = records[records.status != "imputed"], records[records.status == "imputed"]
    width = 8 / (24 * 60)
    axes.bar(measured.time, measured.rain_mm, width, color=_MEASURED, label="measured")
    axes.bar(filled.time, filled.rain_mm, width, color=_FILLED, label="filled")
    axes.vlines(filled.time, filled.low_mm, filled.high_mm, color="#9a6a00", linewidth=1, label="90% range")
    axes.plot(filled.time, filled.true_mm, "o", color="black", markersize=3, clip_on=False, label="hidden truth")
    axes.spines[["top", "right"]].set_visible(False)
