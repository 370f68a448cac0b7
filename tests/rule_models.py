"""Small models stated as rules, with known answers."""

from collections import namedtuple

import numpy as np

from cesaro import MDP

Line = namedtuple("Line", "jobs fast")


def taxicab():
    """Howard's (1960) taxicab. Towns and actions are counted from 1."""
    rows = {
        1: [((8, 4, 4), 8), ((1, 12, 3), 2.75), ((4, 2, 10), 4.25)],
        2: [((8, 0, 8), 16), ((1, 14, 1), 15)],
        3: [((4, 4, 8), 7), ((2, 12, 2), 4), ((12, 1, 3), 4.5)],
    }

    def outcomes(town, action):
        sixteenths, fare = rows[town][action - 1]
        return [(n / 16, to, fare) for to, n in enumerate(sixteenths, 1)]

    return MDP.from_rules(3, lambda town: range(1, len(rows[town]) + 1), outcomes)


def maintenance():
    """Tijms's (2003) maintenance, in costs. The forced repair lasts two days."""
    wear = {1: (0.9, 0.1), 2: (0.8, 0.1, 0.05, 0.05), 3: (0.7, 0.1, 0.2), 4: (0.5, 0.5)}

    def outcomes(condition, action):
        if action is None:
            return [(p, to, 0, 1) for to, p in enumerate(wear[condition], condition)]
        return [(1, 1, {2: 7, 3: 7, 4: 5, 5: 10}[condition], 2 if condition == 5 else 1)]

    menus = {1: [None], 5: ["repair"]}
    return MDP.from_rules(1, lambda it: menus.get(it, [None, "repair"]), outcomes)


def mm1k(arrival, service, capacity, actions=("admit",)):
    """An M/M/1/K queue that earns 1 for each customer served."""

    def rates(n, action):
        yield arrival, n + (action == "admit" and n < capacity), 0
        yield service * (n > 0), n - 1, 1

    return MDP.from_rates(0, actions, rates)


def mm1k_law(arrival, service, capacity):
    law = (arrival / service) ** np.arange(capacity + 1)
    return law / law.sum()


def server():
    """A semi-Markov model with named tuples for states, and the actions -1, 0 and 1."""

    def outcomes(line, change):
        fast = bool(min(max(line.fast + change, 0), 1))
        reward = 3 - line.jobs - 2 * fast - abs(change) / 4
        yield 0.4, Line(min(line.jobs + 1, 2), fast), reward, 0.5 + abs(change)
        yield 0.6, Line(max(line.jobs - 1, 0), fast), reward + 1, 0.75 if fast else 3

    return MDP.from_rules(Line(1, False), [-1, 0, 1], outcomes, name="server"), outcomes
