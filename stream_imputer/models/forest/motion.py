"""How the rain is moving, from the order in which it reaches the donors."""

import numpy as np

from stream_imputer.domain.arrays import Floats, kernel
from stream_imputer.models.forest.windows import NOW, SLOTS, STEPS, Windows

_HEADINGS = np.arange(6) * np.pi / 6
_VELOCITIES = np.array(
    [[speed * np.cos(heading), speed * np.sin(heading)] for speed in (0.35, 0.75, 1.3, 2.1) for heading in _HEADINGS],
    np.float32,
)
"""In donor spacings a step. Each also stands for its opposite, whose fit is the negative of its own."""
_TAPER = np.exp(-np.abs(np.arange(STEPS) - NOW) / 20).astype(np.float32)[:, None, None]
_LAGS = 2
_SHARPNESS = 2.0


def find_motion(windows: Windows) -> tuple[Floats, Floats]:
    """The velocity (`2 x gaps`, east and north), and the strength of the evidence. Zero without coordinates.

    If rain moves from one donor to another, the first's readings resemble the second's later ones more than its
    earlier ones. Each trial velocity predicts that excess for every pair; they are averaged by how well they fit.
    """
    series = (windows.depth_mm - 0.5 * windows.depth_mm.mean(axis=0)) * _TAPER
    energy = np.square(series).sum(axis=0)
    series /= np.sqrt(energy + 0.5 * energy[1:].mean(axis=0) + 0.05)
    match, norm = np.zeros((2, len(_VELOCITIES), series.shape[-1]), np.float32)
    _match_velocities(series, windows.place, windows.listed, _VELOCITIES, match, norm)
    fit = match / np.sqrt(norm + 1)
    best = np.abs(fit).max(axis=0)
    onward, backward = np.exp(_SHARPNESS * (fit - best)), np.exp(_SHARPNESS * (-fit - best))
    total = (onward + backward).sum(axis=0) + np.exp(-_SHARPNESS * best)
    return (_VELOCITIES[:, :, None] * (onward - backward)[:, None]).sum(axis=0) / total, best


@kernel
def _match_velocities(
    series: Floats, place: Floats, listed: Floats, velocities: Floats, match: Floats, norm: Floats
) -> None:
    gaps = series.shape[2]
    excess, east, north = np.empty(gaps, np.float32), np.empty(gaps, np.float32), np.empty(gaps, np.float32)
    for one in range(1, SLOTS):
        for other in range(1, one):
            for gap in range(gaps):
                both = listed[one, gap] * listed[other, gap]
                east[gap] = both * (place[0, other, gap] - place[0, one, gap])
                north[gap] = both * (place[1, other, gap] - place[1, one, gap])
            for lag in range(1, _LAGS + 1):
                excess.fill(0)
                for step in range(STEPS - lag):
                    for gap in range(gaps):
                        excess[gap] += (
                            series[step, one, gap] * series[step + lag, other, gap]
                            - series[step, other, gap] * series[step + lag, one, gap]
                        )
                for trial in range(len(velocities)):
                    # Likeness is taken as 1 / (1 + squared distance), between places that drift with the rain.
                    drift_east, drift_north = velocities[trial, 0] * lag, velocities[trial, 1] * lag
                    base = np.float32(1 + (lag / 3) ** 2 + drift_east**2 + drift_north**2)
                    twice_east, twice_north = np.float32(2 * drift_east), np.float32(2 * drift_north)
                    for gap in range(gaps):
                        apart = base + east[gap] * east[gap] + north[gap] * north[gap]
                        along = twice_east * east[gap] + twice_north * north[gap]
                        expected = (along + along) / (apart * apart - along * along)
                        match[trial, gap] += expected * excess[gap]
                        norm[trial, gap] += expected * expected
