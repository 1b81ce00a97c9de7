"""Errors that say whose fault it is."""


class InputError(ValueError):
    """The user's file, setting or model is wrong. The message names the value and the remedy. Exit code 2."""


class RunError(RuntimeError):
    """Something outside the input failed while running, such as a broker or a disk. Exit code 1."""
