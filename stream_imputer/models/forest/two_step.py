"""The two forests: whether it rained, and if so how much."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_imputer.domain.arrays import Array, Floats
from stream_imputer.models.forest.examples import Labels
from stream_imputer.models.forest.features import Features
from stream_imputer.models.trees import Forest

P = dict(ct=12, cl=25, cs=20000, rt=16, rl=30, rs=30000, mf=0.3)
SCALE_MM, GUESS_MM, GUESS_CHANCE, WET_GUESS_MM, OWN_SIDES = range(5)
"""The first columns of the forests' inputs."""


def forest_inputs(features: Features, guess: Floats, tip_mm: float) -> Floats:
    """`gaps x inputs`, from the features and the net's answer."""
    depth, chance = guess
    guess_mm = depth * features.scale_mm
    wet_guess_mm = np.maximum(guess_mm / (chance + 0.02), tip_mm)
    first = [features.scale_mm, guess_mm, chance, wet_guess_mm, features.own_sides, depth, chance, np.log(wet_guess_mm)]
    return np.concatenate([first, features.gap]).T


@dataclass(frozen=True)
class TwoStep:
    """Forests cannot extrapolate, so the regressor predicts the depth over a first guess, which can."""

    classifier: Forest
    regressor: Forest

    @classmethod
    def fit(cls, inputs: Floats, labels: Labels, rng: np.random.Generator) -> Self:
        from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier

        seed = int(rng.integers(2**32))
        wet = labels.depth_mm > 0
        # Weighted by scale, the examples count about equally, and the forests' errors count in millimetres.
        weight = labels.weight * inputs[:, SCALE_MM]
        classifier = RandomForestClassifier(
            P["ct"], min_samples_leaf=P["cl"], max_samples=min(P["cs"], len(wet)), random_state=seed
        ).fit(inputs, wet, weight)
        rows = rng.permutation(np.flatnonzero(wet))[: P["rs"]]
        guess_mm = inputs[rows, WET_GUESS_MM]
        regressor = ExtraTreesRegressor(P["rt"], min_samples_leaf=P["rl"], max_features=P["mf"], random_state=seed)
        regressor.fit(inputs[rows], labels.depth_mm[rows] / guess_mm, labels.weight[rows] * guess_mm)
        return cls(Forest.from_sklearn(classifier), Forest.from_sklearn(regressor))

    @classmethod
    def joined(cls, parts: Sequence["TwoStep"]) -> Self:
        return cls(Forest.joined(part.classifier for part in parts), Forest.joined(part.regressor for part in parts))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Self:
        return cls(Forest.from_arrays(arrays, f"{name}.classifier"), Forest.from_arrays(arrays, f"{name}.regressor"))

    def to_arrays(self, name: str) -> dict[str, Array]:
        return self.classifier.to_arrays(f"{name}.classifier") | self.regressor.to_arrays(f"{name}.regressor")

    def predict(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The chance of rain, and the expected depth: that chance times the depth if it rained."""
        inputs = np.ascontiguousarray(inputs)
        chance = self.classifier.predict(inputs)
        return chance, chance * self.regressor.predict(inputs) * inputs[:, WET_GUESS_MM]
