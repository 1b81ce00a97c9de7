"""The forests: whether it rained, how much if it did, and how far off such an estimate tends to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from stream_imputer.domain.arrays import Array, Floats
from stream_imputer.models.forest.examples import Labels
from stream_imputer.models.forest.features import KRIGED_GUESSES, Features
from stream_imputer.models.trees import Forest

SCALE_MM, GUESS_MM, GUESS_CHANCE, _DEPTH_UNIT_MM, _ERROR_UNIT_MM = range(5)
_KRIGED_MM = slice(5, 5 + KRIGED_GUESSES)
"""The first columns of `forest_inputs`."""

_TREES, _ERROR_TREES = 12, 6
"""For each fold."""
_CLASSIFIER_ROWS, _REGRESSOR_ROWS, _ERROR_ROWS = 20_000, 60_000, 40_000


@dataclass(frozen=True)
class Answers:
    """For each gap: the chance of rain, the expected depth and size of its error, and a row of kriged depths."""

    chance: Floats
    mean_mm: Floats
    error_mm: Floats
    kriged_mm: Floats

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def forest_inputs(features: Features, guess: Floats, tip_mm: float) -> Floats:
    """`gaps x inputs`, from the features and the nets' answer."""
    depth, chance = guess
    guess_mm = depth * features.scale_mm
    depth_unit_mm = np.sqrt(np.maximum(guess_mm / (chance + 0.02), tip_mm) * features.scale_mm)
    first = [features.scale_mm, guess_mm, chance, depth_unit_mm, guess_mm + tip_mm]
    kriged_mm = features.guesses[:KRIGED_GUESSES] * features.scale_mm
    return np.concatenate([first, kriged_mm, [guess_mm / depth_unit_mm, depth, chance], features.gap]).T


@dataclass(frozen=True)
class TwoStep:
    """Forests cannot extrapolate, so these predict in units made from the first guess, which can."""

    classifier: Forest
    regressor: Forest
    error: Forest

    @classmethod
    def fit(cls, inputs: Floats, labels: Labels, leaf_rows: int, rng: np.random.Generator) -> Self:
        from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier

        wet = labels.depth_mm > 0
        shared = {"min_samples_leaf": leaf_rows, "random_state": int(rng.integers(2**32)), "n_jobs": -1}

        def regress(target_mm: Floats, unit: int, rows: Array, trees: int) -> Forest:
            # Weighting by the unit makes a leaf's ratio that of its totals, so no rain is lost in it.
            unit_mm, regressor = inputs[rows, unit], ExtraTreesRegressor(trees, max_features=0.3, **shared)
            regressor.fit(inputs[rows], target_mm[rows] / unit_mm, labels.weight[rows] * unit_mm)
            return Forest.from_sklearn(regressor)

        classifier = RandomForestClassifier(
            _TREES, max_features=0.2, max_samples=min(_CLASSIFIER_ROWS, len(wet)), **shared
        ).fit(inputs, wet, labels.weight * inputs[:, SCALE_MM])
        rows = rng.permutation(len(wet))
        return cls(
            Forest.from_sklearn(classifier),
            regress(labels.depth_mm, _DEPTH_UNIT_MM, rows[wet[rows]][:_REGRESSOR_ROWS], _TREES),
            regress(np.abs(labels.depth_mm - inputs[:, GUESS_MM]), _ERROR_UNIT_MM, rows[:_ERROR_ROWS], _ERROR_TREES),
        )

    @classmethod
    def joined(cls, parts: Sequence["TwoStep"]) -> Self:
        return cls(*(Forest.joined(getattr(part, field.name) for part in parts) for field in fields(cls)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Self:
        return cls(*(Forest.from_arrays(arrays, f"{name}.{field.name}") for field in fields(cls)))

    def to_arrays(self, name: str) -> dict[str, Array]:
        forests = (getattr(self, field.name).to_arrays(f"{name}.{field.name}") for field in fields(self))
        return {key: array for arrays in forests for key, array in arrays.items()}

    def answer(self, inputs: Floats) -> Answers:
        """The expected depth is the chance of rain times the depth if it rained."""
        inputs = np.ascontiguousarray(inputs)
        chance = self.classifier.predict(inputs)
        wet_mm = self.regressor.predict(inputs) * inputs[:, _DEPTH_UNIT_MM]
        error_mm = self.error.predict(inputs) * inputs[:, _ERROR_UNIT_MM]
        return Answers(chance, chance * wet_mm, error_mm, inputs[:, _KRIGED_MM])
