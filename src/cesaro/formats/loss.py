"""The warning that something was left out in reading or writing."""

from cesaro._util.warning import warn


class LossWarning(UserWarning):
    """A part of a model was not written to a file, or a part of a file or table was not used."""


def warn_of_loss(message: str) -> None:
    """Give a `LossWarning` that points at the first caller outside Cesaro."""
    warn(message, LossWarning)
