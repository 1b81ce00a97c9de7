"""The default method's forests, averaged with the neural nets that feed them."""

from dataclasses import replace

from stream_imputer.domain.arrays import Floats
from stream_imputer.models.forest import PooledForest
from stream_imputer.models.forest.two_step import GUESS_CHANCE, GUESS_MM, Answers, TwoStep


class Blend(PooledForest):
    """Costs the same as the forest alone, since the nets run either way."""

    @staticmethod
    def answer(forests: TwoStep, inputs: Floats) -> Answers:
        forest = forests.answer(inputs)
        chance, mean_mm = (forest.chance + inputs[:, GUESS_CHANCE]) / 2, (forest.mean_mm + inputs[:, GUESS_MM]) / 2
        return replace(forest, chance=chance, mean_mm=mean_mm)
