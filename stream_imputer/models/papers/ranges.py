"""The chance of rain and the 90% range of an estimate, from what was measured beside like estimates on held-out days.

A table has four rows, and a column for each band of estimates: their mean, the share that was wet, and the 5th and
95th percentiles of what was measured.
"""

import numpy as np

from stream_imputer.domain.arrays import Floats

_FEWEST_IN_A_BAND = 60
_BANDS_TIPS = np.r_[1e-9, 2.0 ** np.arange(-6, 14, 0.5)]


def tabulate(signal_mm: Floats, measured_mm: Floats, tip_mm: float) -> Floats | None:
    """None where the cases are too few. From the heaviest down, thin bands join the next."""
    order = np.argsort(signal_mm, kind="stable")
    signal_mm, measured_mm = signal_mm[order], measured_mm[order]
    columns, end = [], len(order)
    for start in [*np.searchsorted(signal_mm, tip_mm * _BANDS_TIPS)[::-1], 0]:
        if end - start >= _FEWEST_IN_A_BAND:
            band = measured_mm[start:end]
            low_mm, high_mm = np.quantile(band, [0.05, 0.95])
            columns.append([signal_mm[start:end].mean(), np.mean(band > 0), low_mm, high_mm])
            end = start
    return np.array(columns[::-1]).T if len(columns) >= 3 else None


def look_up(table: Floats | None, signal_mm: Floats, tip_mm: float) -> tuple[Floats, Floats, Floats]:
    """`p_rain`, `low_mm` and `high_mm`, the range in whole tips. With no table, a rule of thumb."""
    if table is None:
        p_rain = signal_mm / (signal_mm + tip_mm)
        low_mm = np.maximum(0.1 * signal_mm - tip_mm, 0)
        high_mm = 2 * signal_mm + 1.5 * np.sqrt(signal_mm * tip_mm)
    else:
        # Below the lightest band, all three fall towards zero.
        table = np.insert(table, 0, 0, axis=1) if table[0, 0] > 0 else table
        p_rain, low_mm, high_mm = (np.interp(signal_mm, table[0], row) for row in table[1:])
        past_the_table = np.maximum(signal_mm / table[0, -1], 1)
        low_mm, high_mm = low_mm * past_the_table, high_mm * past_the_table
    return p_rain, np.round(low_mm / tip_mm) * tip_mm, np.round(high_mm / tip_mm) * tip_mm
