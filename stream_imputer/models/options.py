"""The choices that a method is fitted with. A model folder stores them."""

import msgspec


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    method: str = "forest"
    seed: int = 0
    power: float = 2.0
