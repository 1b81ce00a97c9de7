"""Scores of fills against what was measured. docs/evaluation.md defines each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_imputer.domain.arrays import Bools, Floats
from stream_imputer.models.interface import Estimates

SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")

_HEAVY_QUANTILE = 0.95
_MISSED_BELOW = 0.25
_ROUNDING_MM = 1e-3


@dataclass(frozen=True)
class Thresholds:
    """A fill is called wet from half a tip. Heavy rain is the top twentieth of the network's wet readings."""

    tip_mm: float
    heavy_mm: float

    @classmethod
    def of(cls, depth_mm: Floats, tip_mm: float) -> "Thresholds":
        return cls(tip_mm, float(np.quantile(depth_mm[depth_mm > 0], _HEAVY_QUANTILE, method="higher")))


def depth_scores(measured_mm: Floats, fill_mm: Floats) -> dict[str, float]:
    """`r2` is the share of variance explained. `squared_correlation`, the daily paper's R², forgives bias and scale."""
    measured_mm, fill_mm = measured_mm.astype(np.float64), fill_mm.astype(np.float64)
    error_mm, own, fills = measured_mm - fill_mm, measured_mm - _mean(measured_mm), fill_mm - _mean(fill_mm)
    return {
        "r2": 1 - _ratio(error_mm @ error_mm, own @ own),
        "squared_correlation": _ratio((own @ fills) ** 2, (own @ own) * (fills @ fills)),
        "rmse_mm": float(np.sqrt(_mean(error_mm**2))),
        "mae_mm": _mean(np.abs(error_mm)),
        "mbe_mm": _mean(error_mm),
        "total_ratio": _ratio(fill_mm.sum(), measured_mm.sum()),
    }


def rain_scores(wet: Bools, called_wet: Bools) -> dict[str, float]:
    """`dry_accuracy` is what calling everything dry would score."""
    hits, dry_hits = np.sum(wet & called_wet), np.sum(~wet & ~called_wet)
    f1 = _ratio(2 * hits, wet.sum() + called_wet.sum())
    dry_f1 = _ratio(2 * dry_hits, (~wet).sum() + (~called_wet).sum())
    return {
        "accuracy": _ratio(hits + dry_hits, len(wet)),
        "dry_accuracy": _mean(~wet),
        "precision": _ratio(hits, called_wet.sum()),
        "recall": _ratio(hits, wet.sum()),
        "f1": f1,
        "weighted_f1": float(np.nan_to_num([f1, dry_f1]) @ [_mean(wet), _mean(~wet)]),
    }


def all_scores(measured_mm: Floats, found: Estimates, thresholds: Thresholds) -> dict[str, float]:
    """A reading left unfilled counts as a fill of no rain."""
    fill_mm, wet, heavy = np.nan_to_num(found.rain_mm), measured_mm > 0, measured_mm >= thresholds.heavy_mm
    covered = (found.low_mm - _ROUNDING_MM <= measured_mm) & (measured_mm <= found.high_mm + _ROUNDING_MM)
    return {
        "readings": len(measured_mm),
        "wet_readings": int(wet.sum()),
        "heavy_readings": int(heavy.sum()),
        **depth_scores(measured_mm, fill_mm),
        **rain_scores(wet, fill_mm >= thresholds.tip_mm / 2),
        "peak_ratio": _ratio(fill_mm[heavy].sum(), measured_mm[heavy].sum()),
        "heavy_missed": _mean(fill_mm[heavy] < _MISSED_BELOW * measured_mm[heavy]),
        "range_width_mm": _mean((found.high_mm - found.low_mm)[fill_mm > 0]),
        "cover": _mean(covered[fill_mm > 0]),
        "cover_heavy": _mean(covered[heavy]),
        "cover_filled_heavy": _mean(covered[fill_mm >= thresholds.heavy_mm]),
        "brier": _mean((np.nan_to_num(found.p_rain) - wet) ** 2),
        "unfilled": _mean(np.isnan(found.rain_mm)),
    }


def _ratio(top: Any, bottom: Any) -> float:
    return float(top / bottom) if bottom > 1e-12 else np.nan


def _mean(values: Floats | Bools) -> float:
    return _ratio(values.sum(dtype=np.float64), len(values))
