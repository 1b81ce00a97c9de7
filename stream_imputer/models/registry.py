"""Method names, and the classes behind them. A class is imported only when its method is used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from stream_imputer.domain.errors import InputError

if TYPE_CHECKING:
    from stream_imputer.models.interface import Estimator

METHODS = {
    "forest": "forest:PooledForest",
    "blend": "blend:Blend",
    "idw": "idw:InverseDistance",
}


def estimator_class(method: str) -> "type[Estimator]":
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose --method from {', '.join(METHODS)}")
    found: type[Estimator] = resolve_name(f"stream_imputer.models.{METHODS[method]}")
    return found
