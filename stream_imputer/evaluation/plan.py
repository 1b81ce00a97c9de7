"""What an evaluation is asked to do, beside the method under test."""

from dataclasses import dataclass

from stream_imputer.domain.errors import InputError
from stream_imputer.models.registry import METHODS

SPLITS = ("time", "kfold", "random")
PRESETS = ("sub-hourly", "daily")
BASELINES = ("dry", "nearest", "idw", "kriging")


@dataclass(frozen=True)
class Plan:
    """With no `split`, a preset takes its paper's, and a backtest splits by time. No `against` means the baselines."""

    split: str | None = None
    against: tuple[str, ...] = ()
    preset: str | None = None

    def __post_init__(self) -> None:
        given = [("split", self.split, SPLITS), ("preset", self.preset, PRESETS)]
        for flag, value, choices in given + [("against", method, tuple(METHODS)) for method in self.against]:
            if value not in (None, *choices):
                raise InputError(f"there is no {value!r}; choose --{flag} from {', '.join(choices)}")
