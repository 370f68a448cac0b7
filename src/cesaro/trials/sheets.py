"""The tables that a trial's user hands in: who and when each row is about."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product

from cesaro.errors import ModelError
from cesaro.formats._tabular.reader import Table, clean
from cesaro.trials._storage.log import Key, TrialLog, named
from cesaro.trials.labels import Spellings, may_be_one_date


class Sheet:
    """A table whose rows are each about one unit in one season.

    Attributes:
        keys: Each row's unit and season, spelt as the trial knows them.
    """

    def __init__(self, table: Table, season: object, log: TrialLog) -> None:
        self.table, self._log = table, log
        units, cohorts = Spellings(log.cohorts), Spellings(log.cohorts.values())
        known = dict.fromkeys(season for _, season in (*log.decisions, *log.withdrawn))
        seasons = Spellings(known)
        common = "" if season is None else seasons(clean(str(season)))
        self._cohorts = list(map(cohorts, table.text("cohort", required=False)))
        self._has_cohorts = any(log.cohorts.values()) or any(self._cohorts)
        self.keys: list[Key] = []
        for row, unit, own in zip(
            range(len(table)), table.text("unit"), table.text("season", required=False), strict=True
        ):
            if not own and not common:
                raise table.error(
                    row,
                    "the season is missing: fill in a column 'season', or give it with --season",
                )
            if own and common and seasons(own) != common:
                raise table.error(row, f"the season is {own!r} here, but {common!r} was asked for")
            self.keys.append((units(unit), common or seasons(own)))
        # Spreadsheets rewrite dates, and a season under two names would count twice.
        for new, old in product({season for _, season in self.keys} - known.keys(), known):
            if may_be_one_date(new, old):
                raise ModelError(
                    f"{table.name}: the season {new!r} may be the {old!r} on file, rewritten by a "
                    "spreadsheet; write all dates in the style of the second"
                )

    def refuse_repeats(self, contents: Sequence[object] | None = None) -> None:
        """Refuse two rows for one unit and season, unless their `contents` are the same."""
        first: dict[Key, int] = {}
        for row, key in enumerate(self.keys):
            other = first.setdefault(key, row)
            if other != row and (contents is None or contents[other] != contents[row]):
                raise self.table.error(
                    row,
                    f"{named(key)} is listed twice (see {self.table.where(other)}); keep one row, "
                    "or give different units names that differ by more than case or leading zeros",
                )

    def enrol(self, correct: bool) -> int:
        """Put each row's unit in its cohort, and return how many units changed cohort."""
        given: dict[str, str] = {}
        moved = 0
        for row, ((unit, _), cohort) in enumerate(zip(self.keys, self._cohorts, strict=True)):
            if cohort and given.setdefault(unit, cohort) != cohort:
                raise self.table.error(row, f"unit {unit!r} is in {given[unit]!r} further up")
        for row, (unit, _) in enumerate(self.keys):
            if unit not in given and unit in self._log.cohorts:
                continue
            with row_context(self.table, row):
                if self._has_cohorts and unit not in given:
                    raise ModelError(f"unit {unit!r} is new, so it needs a cohort")
                moved += self._log.enrol(unit, given.get(unit, ""), correct)
        return moved


@contextmanager
def row_context(table: Table, row: int) -> Iterator[None]:
    """Put a row's place before the message of any error."""
    try:
        yield
    except ModelError as error:
        raise table.error(row, str(error)) from None
