"""The default method: a random-forest classifier, then a forest regressor, pooled over all gauges.

An estimate passes through `windows`, `features` (with `motion` and `kriging`), `attention`, `two_step` and
`calibration`. Up to the forests, the gaps are the last axis of every array, so that each step is vectorised over them.
Nothing sums over that axis or goes through BLAS: a gap's result is the same to the bit in any batch.
"""

from stream_imputer.models.forest.estimator import PooledForest

__all__ = ["PooledForest"]
