"""The ring buffer: every gauge's raw readings of the last days, in pages of a few steps each."""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_imputer.domain.arrays import Array, Bools, Floats, Ints, kernel
from stream_imputer.domain.readings import Readings
from stream_imputer.domain.time import Grid

# One sortable key holds a reading's identity: its stamp, then its gauge.
_GAUGE_BITS = 15
_GAUGE_MASK = (1 << _GAUGE_BITS) - 1

Page = tuple[Ints, Floats]
"""Keys in order, and their values."""

_EMPTY: Page = (np.empty(0, np.int64), np.empty(0))


class Ring:
    """An interval can hold any number of readings per gauge, since tips and finer gauges need that.

    `changed` collects the numbers of the pages that were written or dropped.
    """

    def __init__(self, grid: Grid, page_steps: int) -> None:
        self.grid, self.page_steps = grid, page_steps
        self.pages: dict[int, Page] = {}
        self.changed: set[int] = set()
        self.held = np.zeros(_GAUGE_MASK + 1, np.int64)
        """How many readings each gauge has in the ring."""

    def add(self, readings: Readings) -> Bools:
        """Store readings, given in order of arrival. Returns which of them changed anything."""
        keys, values = to_page(readings)
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        numbers = self.grid.step_of(keys >> _GAUGE_BITS) // self.page_steps
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1)).tolist()
        news = np.zeros(len(keys), bool)
        for start, stop in zip(starts, [*starts[1:], len(keys)], strict=False):
            number = int(numbers[start])
            held_keys, held_values = self.pages.get(number, _EMPTY)
            page = _merge(held_keys, held_values, keys[start:stop], values[start:stop], news[start:stop], self.held)
            if news[start:stop].any():
                self.pages[number] = page
                self.changed.add(number)
        arrived = np.empty_like(news)
        arrived[order] = news
        return arrived

    def put(self, number: int, page: Page) -> None:
        """Replace a page; an empty one is dropped."""
        np.subtract.at(self.held, self.pages.pop(number, _EMPTY)[0] & _GAUGE_MASK, 1)
        np.add.at(self.held, page[0] & _GAUGE_MASK, 1)
        if len(page[0]):
            self.pages[number] = page
        self.changed.add(number)

    def pop(self, number: int, names: Sequence[str]) -> Readings:
        readings = to_readings(self.pages.get(number, _EMPTY), names)
        if len(readings):
            self.put(number, _EMPTY)
        return readings

    def remove(self, readings: Readings) -> None:
        unwanted = to_page(readings)[0]
        for number in np.unique(self.grid.step_of(readings.stamp_ms) // self.page_steps).tolist():
            keys, values = self.pages[number]
            keep = ~np.isin(keys, unwanted)
            self.put(number, (keys[keep], values[keep]))

    def renumber(self, new_index: Ints) -> None:
        for number, page in list(self.pages.items()):
            self.put(number, renumbered(page, new_index))

    def between(self, names: Sequence[str], first_step: float, last_step: float) -> Readings:
        """The readings stamped within these steps, in time order. Either bound may be infinite."""
        keys, values = zip(_EMPTY, *self._pages(first_step, last_step), strict=True)
        return to_readings((np.concatenate(keys), np.concatenate(values)), names)

    def steps_heard(self, gauges: int, first_step: float, last_step: float, backwards: bool = False) -> Iterator[int]:
        """The steps, in order, that hold a reading of one of the first `gauges` gauges."""
        for keys, _ in self._pages(first_step, last_step, backwards):
            steps = np.unique(self.grid.step_of(keys[keys & _GAUGE_MASK < gauges] >> _GAUGE_BITS)).tolist()
            yield from reversed(steps) if backwards else steps

    def _pages(self, first_step: float, last_step: float, backwards: bool = False) -> Iterator[Page]:
        for number in sorted(self.pages, reverse=backwards):
            first, last = number * self.page_steps, (number + 1) * self.page_steps - 1
            if first_step <= first and last <= last_step:
                yield self.pages[number]
            elif first_step <= last and first <= last_step:
                keys, values = self.pages[number]
                edges = (int(max(first, first_step)) - 1, int(min(last, last_step)))
                start, stop = np.searchsorted(keys, [self.grid.end_ms(edge) + 1 << _GAUGE_BITS for edge in edges])
                yield keys[start:stop], values[start:stop]


def to_page(readings: Readings) -> Page:
    return (readings.stamp_ms << _GAUGE_BITS) | readings.gauge, readings.value


def to_readings(page: Page, names: Sequence[str]) -> Readings:
    keys, values = page
    return Readings(names, keys.astype(np.int32) & _GAUGE_MASK, keys >> _GAUGE_BITS, values)


def renumbered(page: Page, new_index: Ints) -> Page:
    keys = (page[0] & ~_GAUGE_MASK) | new_index[page[0] & _GAUGE_MASK]
    order = np.argsort(keys, kind="stable")
    return keys[order], page[1][order]


@kernel
def _merge(keys: Ints, values: Floats, new_keys: Ints, new_values: Floats, news: Bools, held: Array) -> Page:
    """The later reading wins, except that a null never replaces a value. Marks in `news` what changed the page."""
    merged_keys, merged_values = np.empty(len(keys) + len(new_keys), np.int64), np.empty(len(keys) + len(new_keys))
    old = count = 0
    for new in range(len(new_keys) + 1):
        while old < len(keys) and (new == len(new_keys) or keys[old] <= new_keys[new]):
            merged_keys[count], merged_values[count] = keys[old], values[old]
            old, count = old + 1, count + 1
        if new == len(new_keys):
            break
        if count == 0 or merged_keys[count - 1] != new_keys[new]:
            merged_keys[count], merged_values[count], news[new] = new_keys[new], new_values[new], True
            held[new_keys[new] & _GAUGE_MASK] += 1
            count += 1
        elif not np.isnan(new_values[new]) and new_values[new] != merged_values[count - 1]:
            merged_values[count - 1], news[new] = new_values[new], True
    return merged_keys[:count].copy(), merged_values[:count].copy()
