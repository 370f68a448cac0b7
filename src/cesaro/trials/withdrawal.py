"""Withdrawing decisions, so that they no longer count."""

from collections.abc import Iterable

from cesaro.errors import ModelError, unknown
from cesaro.formats._tabular.reader import read_table
from cesaro.trials._storage.log import Key, TrialLog, named
from cesaro.trials.choices import label_list
from cesaro.trials.sheets import TrialSheet, respelt


def withdraw(log: TrialLog, units: Iterable[object] | None, season: object, unrelated: bool) -> int:
    """Add the withdrawals to the log, and return how many are new. See `Trial.withdraw`."""
    count = 0
    for key in _keys(log, units, season):
        if key in log.decisions:
            log.add("excused" if unrelated else "withdrawn", key, log.decisions[key])
        elif key not in log.withdrawn:
            raise ModelError(f"the trial has nothing on {named(key)}")
        elif unrelated and key in log.recommendations and key not in log.excused:
            log.add("excused", key, log.recommendations[key])
        else:
            continue
        count += 1
    return count


def _keys(log: TrialLog, units: Iterable[object] | None, season: object) -> list[Key]:
    if units is not None:
        table = read_table({"unit": label_list("units", units)}, ("unit",))
        return TrialSheet(table, season, log).keys
    seasons = list(log.calendar().position)
    (name,) = respelt([str(season)], seasons)
    if name not in seasons:
        raise unknown("season", name, seasons)
    return sorted(key for key in (*log.decisions, *log.withdrawn) if key[1] == name)
