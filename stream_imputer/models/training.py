"""Fits a method to a checked history."""

import numpy as np

from stream_imputer.domain.network import Network
from stream_imputer.domain.progress import Progress, unwatched
from stream_imputer.domain.scene import Scene
from stream_imputer.models.model import Model
from stream_imputer.models.options import Options
from stream_imputer.models.registry import estimator_class


def can_learn_from(history: Scene) -> bool:
    """Whether the history holds enough rain for a learned method to beat interpolation."""
    return len(history.depth_mm) > 1 and int(np.count_nonzero(history.trusted_mm() > 0)) >= 300


def fit_model(history: Scene, network: Network, options: Options, progress: Progress = unwatched) -> Model:
    labelled = np.ones(history.rows, bool)
    return Model.of(estimator_class(options.method).fit(history, labelled, network, options, progress))
