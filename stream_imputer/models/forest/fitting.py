"""Fits the default method by folds of days, so that all of the history is both learned from and held out.

Each fold has a net and a group of trees that never saw its days. Their answers on those days are what the other trees
learn from, and what the calibration is made of. In service, the nets are averaged and the groups form one forest.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

import numpy as np

from stream_imputer.domain.arrays import Array, Bools, Floats, Ints
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.network import Network
from stream_imputer.domain.progress import Progress
from stream_imputer.domain.scene import Scene
from stream_imputer.models.folds import FOLDS, deal_folds
from stream_imputer.models.forest.attention import AttentionNet, Lesson
from stream_imputer.models.forest.calibration import Calibration
from stream_imputer.models.forest.examples import Examples, Labels, draw_cells, make_examples
from stream_imputer.models.forest.neighbourhoods import Neighbourhoods, learn_neighbourhoods
from stream_imputer.models.forest.two_step import Answers, TwoStep, forest_inputs
from stream_imputer.models.forest.windows import BATCH

_EXAMPLES_PER_WET_READING, _FEWEST_EXAMPLES, _MOST_EXAMPLES = 5, 9_000, 270_000
_FEWEST_WET_EXAMPLES = 5
_LESSON_GAPS, _EPOCHS = 256, 5
_HEAVY_RAIN_STRESS = 1.25
"""The power of the scale by which the nets' loss is weighted: 1 is the Poisson loss, and 2 is like squared error."""
_Task, _Result = TypeVar("_Task"), TypeVar("_Result")
Answerer = Callable[[TwoStep, Floats], Answers]


def stage_name(live: bool) -> str:
    return "live" if live else "full"


@dataclass(frozen=True)
class Fit:
    """The model's arrays; each row's fold, or -1; and the neighbourhoods as learned without each fold."""

    arrays: dict[str, Array]
    fold_of_row: Ints
    pairs_without: list[dict[str, Array]]


def fit_by_folds(
    history: Scene, labelled: Bools, network: Network, seed: int, answer: Answerer, progress: Progress
) -> Fit:
    from threadpoolctl import threadpool_limits

    # The matrices are small: threads pay off across folds, and only spin inside BLAS.
    with threadpool_limits(1, "blas"):
        return _Fitting(history, labelled, network, seed, progress).run(answer)


class _Fitting:
    def __init__(self, history: Scene, labelled: Bools, network: Network, seed: int, progress: Progress) -> None:
        self.history, self.network, self.seed, self.progress = history, network, seed, progress
        self.labels_mm = history.trusted_mm()
        self.labels_mm[:, ~labelled] = np.nan
        self.fold_of_row = np.where(labelled, deal_folds(self.labels_mm, history.grid), -1)

    def run(self, answer: Answerer) -> Fit:
        pairs_without, examples = self._make_examples()
        nets = self._each("weighting donors", lambda fold: self._fit_net(fold, examples), range(FOLDS))
        inputs = self._each("guessing", lambda fold: self._guess(nets[fold], examples[fold]), range(FOLDS))
        arrays = pairs_without.pop()
        for fold, net in enumerate(nets):
            arrays |= net.to_arrays(f"net.{fold}")

        def grow(task: tuple[bool, int]) -> tuple[TwoStep, Answers]:
            live, fold = task
            own = [rows[each.labels.live == live] for rows, each in zip(inputs, examples, strict=True)]
            labels = Labels.joined([each.labels[each.labels.live == live] for each in _others(examples, fold)])
            forests = TwoStep.fit(np.concatenate(_others(own, fold)), labels, self._rng(3 + live, fold))
            return forests, answer(forests, own[fold])

        tasks = list(product((False, True), range(FOLDS)))
        grown = dict(zip(tasks, self._each("growing forests", grow, tasks), strict=True))
        for live in (False, True):
            for fold in range(FOLDS):
                arrays |= grown[live, fold][0].to_arrays(f"{stage_name(live)}.{fold}")
            answers = Answers.joined([grown[live, fold][1] for fold in range(FOLDS)])
            labels = Labels.joined([each.labels[each.labels.live == live] for each in examples])
            dry = Labels.joined([each.dry[each.dry.live == live] for each in examples])
            arrays |= Calibration.fit(answers, labels, dry, self.network.tip_mm).to_arrays(stage_name(live))
        return Fit(arrays, self.fold_of_row, pairs_without)

    def _make_examples(self) -> tuple[list[dict[str, Array]], list[Examples]]:
        """The neighbourhoods without each fold and, last, with all; and each fold's examples."""
        history, network, wet = self.history, self.network, int(np.count_nonzero(self.labels_mm > 0))
        if not wet:
            raise _too_little_rain()
        count = min(max(_EXAMPLES_PER_WET_READING * wet, _FEWEST_EXAMPLES), _MOST_EXAMPLES)
        cells = draw_cells(self.labels_mm, network, count, self._rng(0, 0))
        pairs = learn_neighbourhoods(self.labels_mm, network, self.fold_of_row)
        by_distance = Neighbourhoods.by_distance(network, pairs[-1])

        def make(fold: int) -> Examples:
            gauge, row, weight = (column[self.fold_of_row[cells[1]] == fold] for column in cells)
            near = Neighbourhoods.of(network, pairs[fold])
            return make_examples(history, network, (gauge, row, weight), near, by_distance, self._rng(1, fold))

        examples = self._each("making gaps", make, range(FOLDS))
        for each, live in product(examples, (False, True)):
            if np.count_nonzero(each.labels.depth_mm[each.labels.live == live]) < _FEWEST_WET_EXAMPLES:
                raise _too_little_rain()
        return pairs, examples

    def _fit_net(self, fold: int, examples: list[Examples]) -> AttentionNet:
        rng, taught = self._rng(2, fold), _others(examples, fold)
        net = AttentionNet.untrained(taught[0].features(rng.integers(0, len(taught[0].labels), 2_000)), rng)
        net.learn(_lessons(taught, rng), _EPOCHS * sum(len(each.labels) for each in taught) // _LESSON_GAPS)
        return net

    def _guess(self, net: AttentionNet, examples: Examples) -> Floats:
        starts = range(0, len(examples.labels), BATCH)
        batches = (examples.features(slice(start, start + BATCH)) for start in starts)
        return np.concatenate([forest_inputs(batch, net.predict(batch), self.network.tip_mm) for batch in batches])

    def _rng(self, purpose: int, fold: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, fold])

    def _each(self, stage: str, work: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        tasks, results = list(tasks), []
        self.progress(stage, 0, len(tasks))
        with ThreadPoolExecutor(FOLDS) as pool:
            for result in pool.map(work, tasks):
                results.append(result)
                self.progress(stage, len(results), len(tasks))
        return results


def _others(of_folds: list[_Result], fold: int) -> list[_Result]:
    return of_folds[:fold] + of_folds[fold + 1 :]


def _lessons(taught: list[Examples], rng: np.random.Generator) -> Iterator[Lesson]:
    while True:
        for examples in taught:
            which = rng.integers(0, len(examples.labels), _LESSON_GAPS)
            features, labels = examples.features(which), examples.labels[which]
            weight = (labels.weight * features.scale_mm**_HEAVY_RAIN_STRESS).astype(np.float32)
            yield Lesson(features, labels.depth_mm / features.scale_mm, weight)


def _too_little_rain() -> InputError:
    return InputError(
        "the history holds too little rain at gauges that report together to learn from; "
        "give a longer history, or --method idw"
    )
