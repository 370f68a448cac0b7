"""The options that the commands ``cesaro trial ...`` share."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cesaro.cli.parameters import flag, option
from cesaro.errors import ModelError

# Numbers are taken as text, so that the library can read a decimal comma.
TrialFile = Annotated[Path, typer.Argument(metavar="TRIAL", help="The trial's file.")]
Season = Annotated[
    str | None, option("NAME", "The season, such as 2027, if the table has no column 'season'.")
]
ChoicesTable = Annotated[
    Path | None,
    option("TABLE", "A table with the columns state and action, listing each state's actions."),
]
RewardRange = Annotated[
    tuple[str, str] | None,
    option("LOW HIGH", "The lowest and highest reward of a unit in a season. Higher is better."),
]
Control = Annotated[
    str | None, option("ACTION", "The usual practice, which always keeps a share of the units.")
]
ControlShare = Annotated[
    str | None, option("SHARE", "The control's least share of a state's units; 0.1 in a new trial.")
]
Margin = Annotated[
    str | None, option("LOSS", "The loss of reward, per unit and season, that would not matter.")
]
SeasonRisk = Annotated[
    str | None,
    option(
        "CHANCE",
        "How often later seasons reverse what the first few show; 0.23 in a new trial, for open "
        "fields. Give 0 if all seasons are alike, as in a greenhouse, for an earlier verdict.",
    ),
]
Encoding = Annotated[str, option("NAME", "The encoding of a CSV file, such as cp1252 or utf-16.")]
Columns = Annotated[
    list[str] | None,
    option(
        "COLUMN=HEADING",
        "Your own heading for a column, as in unit=Field, which the trial keeps. Repeatable.",
    ),
]
Sheet = Annotated[str | None, option("NAME", "The sheet to read, if the table is a workbook.")]
Out = Annotated[Path | None, option("FILE", "Write the table to this new .csv or .xlsx file.")]
DryRun = Annotated[bool, flag("--dry-run", "Show the result, and store nothing.")]
Seed = Annotated[int, typer.Option(help="The seed of the random draws.")]
LEARNER = option(
    "NAME", "How units are shared out: default adapts to the results, and uniform is equal shares."
)


_HINT = re.compile(r"(?:(?<=with )|(?<=give ))(columns|sheet)=(.*?)(?=, or ignore it|$)")


@contextmanager
def hints_as_options(opening: str = "") -> Iterator[None]:
    """Turn an error's hint, such as ``columns=unit:Field``, into an option that can be typed."""

    def as_option(hint: re.Match[str]) -> str:
        value = re.sub(r":$|(?:^|(?<=,))(\w+):", r"\1=", hint[2])
        return f"--{hint[1]} {shlex.quote(value) if value else ''}".strip()

    try:
        yield
    except ModelError as error:
        raise ModelError(opening + _HINT.sub(as_option, str(error))) from None
