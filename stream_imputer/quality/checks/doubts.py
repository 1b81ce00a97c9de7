"""What the checks find."""

from typing import NamedTuple, Self

import numpy as np

from stream_imputer.domain.arrays import Bools, Ints, kernel
from stream_imputer.domain.depth_window import NEVER_DOUBTED

FLAG_OF_NUMBER = np.array([0, *(1 << bit for bit in range(32))], np.uint32)


class Doubts(NamedTuple):
    """Each field is `gauges x rows`."""

    lag: Ints
    """How many steps after a reading it is first doubted."""
    flag_number: Ints
    """The flag of the check that first doubts it, counted from 1. A stream holds many, so it is kept to a byte."""
    confirmed_lag: Ints
    """How many steps after a reading the evidence is strong enough to replace it. Never less than `lag`."""
    given_up_late: Bools
    """Each unbroken run at a gauge is a stretch whose rain is right in sum but wrong in time."""

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> Self:
        lag = np.full(shape, NEVER_DOUBTED, np.int8)
        return cls(lag, np.zeros(shape, np.uint8), lag.copy(), np.zeros(shape, bool))

    def flags(self, rows: slice | int = slice(None)) -> Ints:
        return FLAG_OF_NUMBER[self.flag_number[:, rows]]


@kernel
def doubt(doubts: Doubts, gauge: int, row: int, lag: int, flag: int, confirmed: bool) -> None:
    """Record a doubt of a reading, raised `lag` steps after it. The earliest stands, as does the earliest confirmed."""
    if lag < doubts.lag[gauge, row]:
        doubts.lag[gauge, row], doubts.flag_number[gauge, row] = lag, round(np.log2(flag)) + 1
    if confirmed and lag < doubts.confirmed_lag[gauge, row]:
        doubts.confirmed_lag[gauge, row] = lag
