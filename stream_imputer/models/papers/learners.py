"""The three learners. Each fits to plain arrays, and predicts from them without the library that fitted it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from stream_imputer.domain.arrays import Array, Floats
from stream_imputer.models.options import Options
from stream_imputer.models.papers.perceptron import fit_layers, run_layers
from stream_imputer.models.trees import Forest

Choice = Mapping[str, Any]
Predict = Callable[[Floats], Floats]

_MOST_TIMES_THE_RECORD = 3


class Learner(ABC):
    """`grid` lists each hyperparameter's candidates, the default first.

    `space` is what Bayesian optimisation searches: a list of choices, or a tuple of two bounds.
    """

    grid: ClassVar[Mapping[str, list[Any]]]
    space: ClassVar[Mapping[str, list[Any] | tuple[float, float]]]
    most_rows: ClassVar[float] = np.inf

    @abstractmethod
    def fit(self, features: Floats, target: Array, choice: Choice, options: Options) -> dict[str, Array]:
        """`choice` holds a value for some of the hyperparameters; the others take their defaults."""

    @abstractmethod
    def load(self, arrays: Mapping[str, Array]) -> Predict: ...

    def with_defaults(self, choice: Choice) -> dict[str, Any]:
        return {name: candidates[0] for name, candidates in self.grid.items()} | dict(choice)


class RandomForest(Learner):
    """A classifier that gives the chance of True for a boolean target; otherwise a regressor."""

    grid: ClassVar = {"max_features": ["sqrt", "log2"], "min_samples_leaf": [3, 1, 10]}
    space: ClassVar = {"max_features": ["sqrt", "log2", "all"], "tree_share": (0.1, 1.0), "min_samples_leaf": (1, 10)}

    def fit(self, features: Floats, target: Array, choice: Choice, options: Options) -> dict[str, Array]:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        choice = self.with_defaults(choice)
        forest = (RandomForestClassifier if target.dtype == bool else RandomForestRegressor)(
            n_estimators=max(1, round(options.trees * choice.get("tree_share", 1))),
            max_features=None if choice["max_features"] == "all" else choice["max_features"],
            min_samples_leaf=choice["min_samples_leaf"],
            n_jobs=-1 if features.size > 100_000 else 1,
            random_state=options.seed,
        )
        return Forest.from_sklearn(forest.fit(features, target)).to_arrays("trees")

    def load(self, arrays: Mapping[str, Array]) -> Predict:
        return Forest.from_arrays(arrays, "trees").predict


class _Standardised(Learner):
    """Sees each input as its distance from the training mean, in standard deviations.

    Such learners extrapolate without limit, so a prediction stops at three times the largest depth in training.
    """

    @abstractmethod
    def fit_standard(self, features: Floats, target: Floats, choice: Choice, seed: int) -> dict[str, Array]: ...

    @abstractmethod
    def predict_standard(self, arrays: Mapping[str, Array], features: Floats) -> Floats: ...

    def fit(self, features: Floats, target: Array, choice: Choice, options: Options) -> dict[str, Array]:
        mean, spread = features.mean(axis=0, dtype=np.float64), features.std(axis=0, dtype=np.float64)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
        fitted = self.fit_standard((features - mean) * scale, target, self.with_defaults(choice), options.seed)
        return {"mean": mean, "scale": scale, "most_mm": np.array([_MOST_TIMES_THE_RECORD * target.max()]), **fitted}

    def load(self, arrays: Mapping[str, Array]) -> Predict:
        def predict(features: Floats) -> Floats:
            depth_mm = self.predict_standard(arrays, (features - arrays["mean"]) * arrays["scale"])
            return np.asarray(np.clip(depth_mm, 0, arrays["most_mm"]))

        return predict


class Perceptron(_Standardised):
    """Two hidden layers of rectified units; Bayesian optimisation may add a third, as in the daily paper."""

    grid: ClassVar = {"units": [20, 64], "epochs": [30, 10, 100]}
    space: ClassVar = {"units": [5, 10, 20], "hidden_layers": [2, 3], "epochs": (10, 200)}

    def fit_standard(self, features: Floats, target: Floats, choice: Choice, seed: int) -> dict[str, Array]:
        widths = (int(choice["units"]),) * choice.get("hidden_layers", 2)
        layers = fit_layers(features, target, widths, choice["epochs"], seed)
        return {f"layer{depth}": layer for depth, layer in enumerate(layers)}

    def predict_standard(self, arrays: Mapping[str, Array], features: Floats) -> Floats:
        return run_layers([arrays[name] for name in sorted(arrays) if name.startswith("layer")], features)


class SupportVectors(_Standardised):
    """Support-vector regression. Fitting costs more than the square of the rows, hence the cap."""

    grid: ClassVar = {"kernel": ["rbf", "linear"], "C": [10.0, 1.0], "epsilon": [0.01]}
    space: ClassVar = {"kernel": ["rbf", "linear", "poly"], "C": (0.1, 10.0), "epsilon": (0.01, 1.0)}
    most_rows = 2_000

    def fit_standard(self, features: Floats, target: Floats, choice: Choice, seed: int) -> dict[str, Array]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVR

        # The solver can circle a linear kernel's optimum for minutes without changing a prediction.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = SVR(gamma="auto", coef0=1, max_iter=100 * len(target), **choice).fit(features, target)
        return {
            "kernel": np.array([str(choice["kernel"])]),
            "vectors": fitted.support_vectors_.astype(np.float32),
            "weights": fitted.dual_coef_[0],
            "intercept": fitted.intercept_,
        }

    def predict_standard(self, arrays: Mapping[str, Array], features: Floats) -> Floats:
        from sklearn.metrics.pairwise import pairwise_kernels

        if not len(arrays["vectors"]):
            return np.full(len(features), arrays["intercept"][0])
        likeness = pairwise_kernels(features, arrays["vectors"], metric=str(arrays["kernel"][0]))
        return np.asarray(likeness @ arrays["weights"] + arrays["intercept"])
