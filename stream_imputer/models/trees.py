"""Fitted scikit-learn forests as plain arrays, and a kernel that evaluates them.

scikit-learn takes milliseconds a call and can be stored only as a pickle; this takes microseconds and stores as arrays.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stream_imputer.domain.arrays import Array, Floats, Ints, kernel

_COLUMN, _CHILD, _NUMBER = range(3)
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Forest:
    """`nodes` is uint32, `nodes x 3`: a column, a child, and the bits of a float32. `roots` is each tree's first node.

    A row moves to `child`, or to `child + 1` if its value in the column exceeds the number. Feature `f` is column
    `2f + 1` with NaN read as lowest, and `2f + 2` with NaN read as highest. Column 0 exceeds nothing, so a leaf is
    a node of column 0 that is its own child; its number is its prediction. Children count from their tree's root.
    """

    nodes: Ints
    roots: Ints

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """From a single-output forest. A regressor predicts its value, a classifier the chance of class 1 (True)."""
        is_one = (fitted.classes_ == 1).astype(float) if hasattr(fitted, "classes_") else np.ones(1)
        return cls.joined(cls(_pack(each.tree_, is_one), np.zeros(1, np.int64)) for each in fitted.estimators_)

    @classmethod
    def joined(cls, forests: Iterable["Forest"]) -> Self:
        """One forest holding the trees of all."""
        parts = list(forests)
        starts = np.cumsum([0] + [len(part.nodes) for part in parts[:-1]])
        roots = [part.roots + start for part, start in zip(parts, starts, strict=True)]
        return cls(np.concatenate([part.nodes for part in parts]), np.concatenate(roots))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Self:
        """The inverse of `to_arrays`. Raises ValueError if a walk could leave its tree or never end."""
        nodes = np.ascontiguousarray(arrays[f"{name}.nodes"].T, np.uint32)
        roots = arrays[f"{name}.roots"].astype(np.int64)
        sizes = np.diff(roots, append=len(nodes))
        if nodes.shape[1:] != (3,) or not len(roots) or roots[0] != 0 or sizes.min() < 1:
            raise ValueError(f"the trees of {name} are damaged")
        place, child = np.arange(len(nodes)) - np.repeat(roots, sizes), nodes[:, _CHILD].astype(np.int64)
        onward = (place < child) & (child + 1 < np.repeat(sizes, sizes))
        if not np.where(nodes[:, _COLUMN] == 0, child == place, onward).all():
            raise ValueError(f"the trees of {name} are damaged")
        return cls(nodes, roots)

    def to_arrays(self, name: str) -> dict[str, Array]:
        # Field by field, the nodes compress better.
        return {f"{name}.nodes": np.ascontiguousarray(self.nodes.T), f"{name}.roots": self.roots}

    def predict(self, features: Floats) -> Floats:
        """The mean of the trees for each row of `rows x features`. A row's result does not depend on the others."""
        features = np.ascontiguousarray(features, np.float32)
        total = np.zeros(len(features))
        _add_trees(self.nodes, self.nodes.view(np.float32), self.roots, features, total)
        return total / len(self.roots)


def _pack(tree: Any, leaf_weights: Floats) -> Ints:
    splits = np.flatnonzero(tree.children_left >= 0)
    place = np.zeros(tree.node_count, np.int64)
    place[tree.children_left[splits]] = 1 + 2 * np.arange(len(splits))
    place[tree.children_right[splits]] = 2 + 2 * np.arange(len(splits))

    # Rounding a threshold down to float32 leaves every float32 on the side where it was.
    exact = np.minimum(tree.threshold[splits], np.finfo(np.float32).max)
    rounded = exact.astype(np.float32)
    number = (tree.value[:, 0, :] @ leaf_weights).astype(np.float32)
    number[splits] = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)

    nodes = np.zeros((tree.node_count, 3), np.uint32)
    nodes[place, _CHILD] = place
    nodes[place, _NUMBER] = number.view(np.uint32)
    nodes[place[splits], _CHILD] = place[tree.children_left[splits]]
    nodes[place[splits], _COLUMN] = 2 * tree.feature[splits] + 2 - tree.missing_go_to_left[splits]
    return nodes


@kernel
def _add_trees(nodes: Ints, numbers: Floats, roots: Ints, features: Floats, total: Floats) -> None:
    # A block of rows descends each tree together, a level at a time and without branches, so that the processor
    # overlaps their memory reads. Unsigned indices spare Numba its test for negative ones.
    rows, width = features.shape
    last_column = np.uint32(2 * width)
    block = np.empty((min(rows, _BLOCK_ROWS), 2 * width + 1), np.float32)
    at, moving = np.empty(_BLOCK_ROWS, np.uint32), np.empty(_BLOCK_ROWS, np.uint32)
    for start in range(0, rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, rows - start)
        for row in range(size):
            block[row, 0] = -np.inf
            for feature in range(width):
                value = features[start + row, feature]
                block[row, 2 * feature + 1] = -np.inf if np.isnan(value) else value
                block[row, 2 * feature + 2] = np.inf if np.isnan(value) else value
        for root in roots:
            links, thresholds = nodes[root:], numbers[root:]
            for row in range(size):
                at[row], moving[row] = 0, row
            count = np.uint32(size)
            while count:
                still = np.uint32(0)
                for slot in range(count):
                    mover = moving[np.uint32(slot)]
                    node = at[mover]
                    column = min(links[node, _COLUMN], last_column)
                    at[mover] = links[node, _CHILD] + np.uint32(block[mover, column] > thresholds[node, _NUMBER])
                    moving[still] = mover
                    still = np.uint32(still + np.uint32(column != 0))
                count = still
            for row in range(size):
                total[start + row] += thresholds[at[row], _NUMBER]
