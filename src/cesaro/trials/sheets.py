"""The unit, season and cohort of each row of a table that a trial's user hands in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, product

import numpy as np

from cesaro._util.labels import canonical, is_rounded, loose, match
from cesaro._util.warning import warn
from cesaro.errors import ModelError
from cesaro.formats._tabular.reader import Table
from cesaro.trials._storage.log import HOW_TO_CORRECT, Key, TrialLog, named
from cesaro.trials.changes import Change
from cesaro.trials.seasons import is_date, may_be_one_date, ungrouped


class CohortWarning(UserWarning):
    """A table starts a new cohort in a trial that has cohorts already."""


class TrialSheet:
    """A table whose rows are each about one unit in one season.

    Args:
        table: The user's table.
        season: The season of the rows that name none.
        log: The trial.

    Attributes:
        keys: Each row's unit and season, spelt as the trial knows them.
        new_seasons: Those of the seasons that are not on file.
    """

    def __init__(self, table: Table, season: object, log: TrialLog) -> None:
        known = list(log.calendar().position)
        table = table.declaring(log.choices.states, "state", "next_state")
        table = table.declaring(log.choices.action_numbers, "action").declaring(known, "season")
        table = table.declaring(log.cohorts, "unit").declaring(log.cohorts.values(), "cohort")
        self.table, self._log = table, log
        units = respelt(typed := table.text("unit"), log.cohorts)
        if rounded := [row for row, unit in enumerate(typed) if is_rounded(unit)]:
            table.select(np.array(rounded)).labels("unit")  # Refuses a number that has lost digits.
        self._cohorts = respelt(table.text("cohort", required=False), log.cohorts.values())
        asked = "" if season is None else canonical(season)
        common, *seasons = respelt([asked, *table.text("season", required=False)], known)
        for row, own in enumerate(seasons):
            if not own and not common:
                raise table.error(
                    row,
                    "the season is missing: fill in a column 'season', or give it with --season",
                )
            if own and common and own != common:
                raise table.error(row, f"the season is {own!r} here, but {common!r} was asked for")
        self.keys: list[Key] = [(it, own or common) for it, own in zip(units, seasons, strict=True)]
        self.new_seasons = tuple(sorted({season for _, season in self.keys}.difference(known)))
        # Spreadsheets rewrite dates and numbers, and a season under two names would count twice.
        dates = product(filter(is_date, self.new_seasons), filter(is_date, known))
        plain = {ungrouped(it): it for it in known}
        twins = [(it, plain[ungrouped(it)]) for it in self.new_seasons if ungrouped(it) in plain]
        for one, other in chain(twins, (it for it in dates if may_be_one_date(*it))):
            raise ModelError(
                f"{table.name}: the season {one!r} may be the {other!r} on file, rewritten by "
                "a spreadsheet; write all seasons in the style of the second"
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

    def enrol(self, correct: bool) -> list[Change]:
        """Put each row's unit in its cohort, and return the changes of cohort."""
        log, changes = self._log, []
        given: dict[str, str] = {}
        for row, ((unit, _), cohort) in enumerate(zip(self.keys, self._cohorts, strict=True)):
            if cohort and given.setdefault(unit, cohort) != cohort:
                raise self.table.error(row, f"unit {unit!r} is in {given[unit]!r} further up")
        known = set(log.cohorts.values()) - {""}
        if not correct:
            self._refuse_mistyped_cohorts(known, Counter(given.values()))
        for row, (unit, _) in enumerate(self.keys):
            before = log.cohorts.get(unit)
            if unit not in given and before is not None:
                continue
            with row_context(self.table, row):
                if (known or given) and unit not in given:
                    raise ModelError(f"unit {unit!r} is new, so it needs a cohort")
                log.enrol(unit, given.get(unit, ""), correct)
            if before is not None and before != log.cohorts[unit]:
                changes.append(Change(unit, "", "cohort", before, log.cohorts[unit]))
        if known and (new := sorted(set(given.values()) - known)):
            message = f"new cohorts, which share nothing with the others: {', '.join(new):.200}"
            warn(message, CohortWarning)
        return changes

    def _refuse_mistyped_cohorts(self, known: set[str], sizes: Counter[str]) -> None:
        """Refuse a new cohort that is one typing slip from a known or a much larger cohort."""
        by_size = sizes.most_common()
        for new, size in by_size:
            if new in known or len(new) < 3:
                continue
            larger = [other for other, count in by_size[:100] if count >= 3 * size]
            for other in (it for it in (*known, *larger) if _one_slip_apart(new, it)):
                raise self.table.error(
                    self._cohorts.index(new),
                    f"the cohort {new!r} is new; did you mean {other!r}? If it really is another "
                    f"cohort, {HOW_TO_CORRECT}",
                )


def respelt(labels: Sequence[str], known: Iterable[str]) -> list[str]:
    """Labels that need no declaring, each in the spelling in which it was first met."""
    spellings, distinct = list(dict.fromkeys(known)), list(dict.fromkeys(labels))
    new: dict[str, str] = {}
    indices = match(distinct, spellings, retyped=True) if spellings else [-1] * len(distinct)
    found = {
        label: spellings[index] if index >= 0 else new.setdefault(loose(label), canonical(label))
        for label, index in zip(distinct, indices, strict=True)
    }
    return [found[label] for label in labels]


def _one_slip_apart(label: str, other: str) -> bool:
    """Whether one letter of a word is added, dropped, changed, or swapped with the next.

    Digits and single letters are left out, as they tell apart names such as ``block A``.
    """
    words = [loose(it).split() for it in (label, other)]
    if len(words[0]) != len(words[1]):
        return "".join(words[0]) == "".join(words[1])
    differing = [pair for pair in zip(*words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1 or max(map(len, differing[0])) < 4:
        return False
    one, two = differing[0]
    for _ in range(2):  # Strip the start that they share, and then the end.
        while one and two and one[0] == two[0]:
            one, two = one[1:], two[1:]
        one, two = one[::-1], two[::-1]
    is_slip = max(len(one), len(two)) == 1 or (len(one) == 2 and one == two[::-1])
    return is_slip and (one + two).isalpha()


@contextmanager
def row_context(table: Table, row: int) -> Iterator[None]:
    """Put a row's place in the table before the message of any error."""
    try:
        yield
    except ModelError as error:
        raise table.error(row, str(error)) from None
