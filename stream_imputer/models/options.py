"""The choices that a method is fitted with. A model folder stores them."""

import math
from typing import Literal, get_args

import msgspec

from stream_imputer.domain.errors import InputError

Approach = Literal["direct", "two-step"]
Donors = Literal["all", "cluster", "best3", "radius"]
Window = Literal[1, 21]
Inputs = Literal["A", "B", "C"]
Tuning = Literal["none", "grid", "bayes"]

CHOICES: dict[str, tuple[object, ...]] = {
    "approach": get_args(Approach),
    "donors": get_args(Donors),
    "window": get_args(Window),
    "inputs": get_args(Inputs),
    "tuning": get_args(Tuning),
}
RANGES = {
    "seed": (0, 2**32 - 1),
    "power": (0, 16),
    "cluster_km": (0, 20_000),
    "cluster_correlation": (-1, 1),
    "radius_km": (0, 20_000),
    "trials": (2, 500),
    "trees": (1, 2_000),
    "max_rows": (100, math.inf),
}


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None leaves the choice to the method. docs/methods.md says which methods read which option."""

    method: str = "forest"
    seed: int = 0
    approach: Approach | None = None
    donors: Donors | None = None
    window: Window | None = None
    inputs: Inputs | None = None
    tuning: Tuning | None = None
    power: float = 2.0
    cluster_km: float = 25.0
    cluster_correlation: float = 0.4
    radius_km: float = 50.0
    trials: int = 20
    trees: int = 100
    max_rows: int = 20_000
    gauges: tuple[str, ...] = ()
    """The gauges that get a fit of their own; empty for all."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"there is no {name} {value!r}; choose --{name} from {', '.join(map(str, choices))}")
        for name, (least, most) in RANGES.items():
            if not least <= (value := getattr(self, name)) <= most:
                flag, upper = name.replace("_", "-"), "up" if math.isinf(most) else f"to {most}"
                raise InputError(f"--{flag} {value} is out of range; give a number from {least} {upper}")
        if self.inputs and (self.donors or self.window):
            raise InputError(f"--inputs {self.inputs} fixes the donors and the window; leave out --donors and --window")
