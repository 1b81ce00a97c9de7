"""Turns the forests' chance and expected depth into what is published, by what held-out days showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from stream_imputer.domain.arrays import Array, Floats
from stream_imputer.models.forest.examples import Labels

_MOST_WET_FILLS = 1.65
"""Fills above zero for each wet reading."""
_LEAST_FILL_TIPS = 0.03
_CALLED_WET_CHANCE = 0.38
_COVER = 0.915
_BANDS = 24
_FEWEST_IN_A_BAND = 150


@dataclass(frozen=True)
class Answers:
    """The forests' answers for some gaps, with `Features.own_sides`."""

    chance: Floats
    mean_mm: Floats
    own_sides: Floats

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Calibration:
    """`cut_mm`: the least expected depth that is not published as zero. `boost`: the share by which light rain is
    raised, to give back what the zeros drop. `dry_chance`: of rain, with none in reach. `chances` (`2 x bands`): the
    classifier's chance, and the share that was wet. `ranges` (`2 x 3 x bands`): the expected depth, then the ends of
    the range, for gaps without and with an own reading beside them.
    """

    tip_mm: Floats
    cut_mm: Floats
    boost: Floats
    dry_chance: Floats
    chances: Floats
    ranges: Floats

    @classmethod
    def fit(cls, answers: Answers, labels: Labels, dry: Labels, tip_mm: float) -> Self:
        """`labels` go with the answers; `dry` are those of the gaps with no rain in reach."""
        everything = Labels.joined([labels, dry])
        order = np.argsort(-answers.mean_mm)
        allowed = _MOST_WET_FILLS * everything.weight @ (everything.depth_mm > 0)
        last = np.searchsorted(np.cumsum(labels.weight[order])[:-1], allowed)
        cut_mm = max(answers.mean_mm[order[last]], _LEAST_FILL_TIPS * tip_mm)
        dry_chance = (dry.weight @ (dry.depth_mm > 0) + 0.5) / (dry.weight.sum() + 10)
        chances = [
            [np.average(of[band], weights=labels.weight[band]) for of in (answers.chance, labels.depth_mm > 0)]
            for band in _bands(answers.chance)
        ]
        chances = np.maximum.accumulate(np.array(chances).T, axis=1).clip(0.001, 0.999)
        draft = cls(*map(np.array, (tip_mm, cut_mm, 0.0, dry_chance)), chances, np.zeros((2, 3, 1)))
        return draft._keeping_total(answers, labels, everything)._covering(answers, labels)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Self:
        return cls(*(arrays[f"{name}.{field.name}"] for field in fields(cls)))

    def to_arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}.{field.name}": getattr(self, field.name) for field in fields(self)}

    def publish(self, answers: Answers) -> Floats:
        """`4 x gaps`, in the order of the fields of `Estimates`."""
        p_rain, rain_mm = self._fill(answers)
        low_mm, high_mm = np.empty((2, len(rain_mm)))
        for table, gaps in zip(self.ranges, (answers.own_sides == 0, answers.own_sides > 0), strict=True):
            mean_mm = answers.mean_mm[gaps]
            past_the_table = np.maximum(mean_mm / max(table[0, -1], self.tip_mm), 1)
            low_mm[gaps], high_mm[gaps] = (np.interp(mean_mm, table[0], end) * past_the_table for end in table[1:])
        return np.array([rain_mm, p_rain, np.minimum(low_mm, rain_mm), np.maximum(high_mm, rain_mm)])

    def _fill(self, answers: Answers) -> tuple[Floats, Floats]:
        p_rain, mean_mm, tip_mm = np.interp(answers.chance, *self.chances), answers.mean_mm, self.tip_mm
        rain_mm = mean_mm * (1 + self.boost / (1 + mean_mm / (4 * tip_mm))) * (mean_mm >= self.cut_mm)
        # Half a tip is where a reader takes a fill for rain, so near that mark the classifier decides the side.
        called_dry_mm = np.where(rain_mm < tip_mm, np.minimum(rain_mm, 0.47 * tip_mm), rain_mm)
        return p_rain, np.where(p_rain >= _CALLED_WET_CHANCE, np.maximum(rain_mm, 0.53 * tip_mm), called_dry_mm)

    def _keeping_total(self, answers: Answers, labels: Labels, everything: Labels) -> Self:
        boosts = np.linspace(-0.2, 0.5, 15)
        totals_mm = [labels.weight @ replace(self, boost=boost)._fill(answers)[1] for boost in boosts]
        return replace(self, boost=np.array(np.interp(everything.weight @ everything.depth_mm, totals_mm, boosts)))

    def _covering(self, answers: Answers, labels: Labels) -> Self:
        """Depths come in whole tips and a range often starts at zero, so the 5th to the 95th percentile would hold
        well over 90%. The upper percentile is lowered until the cover is right.
        """
        uppers = np.linspace(0.86, 0.98, 13)
        sides = (answers.own_sides == 0, answers.own_sides > 0)
        tables = np.array([_quantiles(answers.mean_mm, labels, side, np.r_[0.05, uppers]) for side in sides])
        for upper in range(len(uppers)):
            trial = replace(self, ranges=tables[:, [0, 1, 2 + upper]])
            rain_mm, _, low_mm, high_mm = trial.publish(answers)
            inside = (low_mm - 1e-4 <= labels.depth_mm) & (labels.depth_mm <= high_mm + 1e-4)
            if labels.weight @ (inside & (rain_mm > 0)) >= _COVER * (labels.weight @ (rain_mm > 0)):
                break
        return trial


def _bands(values: Floats) -> list[Array]:
    """The indices in groups of equal size, by rising value."""
    return np.array_split(np.argsort(values, kind="stable"), np.clip(len(values) // _FEWEST_IN_A_BAND, 1, _BANDS))


def _quantiles(mean_mm: Floats, labels: Labels, chosen: Array, levels: Floats) -> Floats:
    """`(1 + levels) x _BANDS`: each band's expected depth, then the quantiles of what was measured."""
    if chosen.sum() >= _FEWEST_IN_A_BAND:
        mean_mm, labels = mean_mm[chosen], labels[chosen]
    columns = [
        [
            np.average(mean_mm[band], weights=labels.weight[band]),
            *np.quantile(labels.depth_mm[band], levels, weights=labels.weight[band], method="inverted_cdf"),
        ]
        for band in _bands(mean_mm)
    ]
    table = np.maximum.accumulate(np.array(columns).T, axis=1)
    return np.pad(table, [(0, 0), (0, _BANDS - len(columns))], mode="edge")
