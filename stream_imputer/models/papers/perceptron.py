"""Fits a multilayer perceptron with Keras, and runs it with NumPy. A layer is its weights, then a row of biases."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np

from stream_imputer.domain.arrays import Floats, Ints
from stream_imputer.domain.errors import InputError

_BATCH_ROWS = 32
_BATCHES_A_CALL = 25
_VALUES_A_PIECE = 8_000_000
_shared_networks = Lock()


def require_keras() -> None:
    if not (find_spec("keras") and find_spec(os.environ.get("KERAS_BACKEND", "jax"))):
        raise InputError(
            "fitting mlp needs Keras and JAX; add the `neural` extra: pip install '.[neural]' in the checkout"
        )


def fit_layers(features: Floats, depth_mm: Floats, widths: tuple[int, ...], epochs: int, seed: int) -> list[Floats]:
    """Adam on the squared error."""
    rng, unit_mm = np.random.default_rng(seed), float(depth_mm.std()) or 1.0
    with _shared_networks:
        network, fresh_optimiser = _compiled(features.shape[1], widths)
        network.set_weights([_glorot(weights.shape, rng) for weights in network.get_weights()])
        network.optimizer.set_weights(fresh_optimiser)
        features, target = features.astype(np.float32), (depth_mm / unit_mm).astype(np.float32)
        for rows in _shuffled(len(features), features.shape[1], epochs, rng):
            network.fit(features[rows], target[rows], batch_size=_BATCH_ROWS, shuffle=False, verbose=0)
        weights = network.get_weights()
    layers = [np.vstack(pair) for pair in zip(weights[::2], weights[1::2], strict=True)]
    return [*layers[:-1], layers[-1] * unit_mm]


def run_layers(layers: Sequence[Floats], features: Floats) -> Floats:
    for layer in layers[:-1]:
        features = np.maximum(features @ layer[:-1] + layer[-1], 0)
    return np.asarray(features @ layers[-1][:-1] + layers[-1][-1])[:, 0]


@lru_cache(maxsize=32)
def _compiled(inputs: int, widths: tuple[int, ...]) -> tuple[Any, list[Floats]]:
    """Compiling takes far longer than fitting one gauge, so gauges share a network of each shape."""
    require_keras()
    os.environ.setdefault("KERAS_BACKEND", "jax")
    import keras

    hidden = [keras.layers.Dense(width, "relu") for width in widths]
    network = keras.Sequential([keras.Input((inputs,)), *hidden, keras.layers.Dense(1)])
    network.compile("adam", "mse", steps_per_execution=_BATCHES_A_CALL)
    network.optimizer.build(network.trainable_variables)
    return network, [variable.numpy() for variable in network.optimizer.variables]


def _glorot(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    limit = np.sqrt(6 / sum(shape)) if len(shape) == 2 else 0
    return rng.uniform(-limit, limit, shape).astype(np.float32)


def _shuffled(rows: int, columns: int, epochs: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Every epoch's rows, in pieces of bounded size. A piece fills its calls exactly: a short one would recompile."""
    call_rows = _BATCH_ROWS * _BATCHES_A_CALL
    order = np.concatenate([rng.permutation(rows) for _ in range(epochs)])
    order = np.resize(order, -(-len(order) // call_rows) * call_rows)
    piece_rows = call_rows * max(1, _VALUES_A_PIECE // (call_rows * columns))
    for start in range(0, len(order), piece_rows):
        yield order[start : start + piece_rows]
