"""Inverse distance weighting. It needs no history, so it also serves on day one."""

from functools import cached_property
from typing import Self

import numpy as np

from stream_imputer.domain.arrays import Bools, Floats, Ints
from stream_imputer.domain.network import Network
from stream_imputer.domain.progress import Progress
from stream_imputer.domain.scene import Scene
from stream_imputer.models.interface import Estimates, Estimator
from stream_imputer.models.options import Options

_CLOSEST_KM = 0.01


class InverseDistance(Estimator):
    """Weights are distance to the minus `power`; without coordinates, correlation to the fourth power."""

    @classmethod
    def fit(cls, history: Scene, labelled: Bools, network: Network, options: Options, progress: Progress) -> Self:
        return cls(network, options, {})

    def donors(self) -> Ints:
        return self.network.neighbours

    @cached_property
    def _weights(self) -> Floats:
        donors = self.donors()
        distance_km = self.network.stations.distance_km(np.arange(len(donors))[:, None], donors)
        by_distance = np.maximum(distance_km, _CLOSEST_KM) ** -self.options.power
        placed = np.all(np.isfinite(by_distance) | (donors < 0), axis=1, keepdims=True)
        return np.where(donors >= 0, np.where(placed, by_distance, self.network.correlation**4), 0.0)

    def estimate(self, scene: Scene, gauge: Ints, row: Ints, lookahead: int) -> Estimates:
        depth_mm = scene.seen(self.donors()[gauge], row[:, None], 0, lookahead)
        weights = np.where(np.isnan(depth_mm), 0.0, self._weights[gauge])
        with np.errstate(invalid="ignore"):
            weights /= weights.sum(axis=1, keepdims=True)
        rain_mm = (weights * np.nan_to_num(depth_mm)).sum(axis=1)
        return Estimates(rain_mm, (weights * (depth_mm > 0)).sum(axis=1), 0 * rain_mm, 3 * rain_mm)
