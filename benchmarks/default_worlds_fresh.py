"""More models built to defeat the default learner, aimed at its part f, its skew z and its trust D.

    python benchmarks/default_learner.py fresh --seeds 200 --rival-seeds 20
    python benchmarks/default_learner.py fresh --horizon 1e10 --seeds 50

All are weakly communicating, with up to 50 states. Each docstring names what its model attacks, in
the symbols of docs/explanation/default-learner.md. Rewards are exact unless a noise is named.
"""

from collections.abc import Callable

import numpy as np
from default_worlds_adversarial import _go, _model, _moves, _try
from scipy.stats import binom

from cesaro import MDP


def _any_of(states, reward=0.0):
    """An action that leads to each of these states with the same chance."""
    return [(1 / len(states), state, reward) for state in states]


def _with_weather(states, kinds):
    """The same states, each with a label that is drawn afresh at every step and changes nothing."""

    def spread(action):
        return [(p / kinds, to * kinds + w, r) for p, to, r in action for w in range(kinds)]

    return [[spread(action) for action in state] for state in states for _ in range(kinds)]


def setup(options=3, arms=10):
    """D: a machine is set up once, so the first state keeps untried actions for ever."""
    running = [_go(1, pay) for pay in np.linspace(0.1, 0.6, arms)]
    return _model([[_go(1)] * options, running], noise="bernoulli")


def new_machine(levels=6, wear=0.1):
    """The best state: a repaired machine is never new again, so the first state has one visit."""
    pays, last = np.linspace(0.7, 0.1, levels), levels - 1
    used = [
        [_try(wear, 1 + min(s + 1, last), 1 + s, pays[s]), _go(1), _go(1 + s)]
        for s in range(levels)
    ]
    return _model([[_go(1, 0.8)], *used], noise="bernoulli")


def outages(kinds=5, responses=20, rate=2e-5, speeds=10):
    """D: outages are rare whatever is done, so some of their responses stay untried for long."""

    def work(pay):
        return [(1 - rate, 0, pay)] + [(rate / kinds, 1 + s, pay) for s in range(kinds)]

    down = [[_try(p, 0, 1 + s) for p in np.linspace(0.5, 1, responses)] for s in range(kinds)]
    return _model([[work(pay) for pay in np.linspace(0.1, 0.6, speeds)], *down], noise="bernoulli")


def walk_ins(customers=10, offers=8, gap=0.15):
    """f: an offer pays by chance one step after it is made, and the next customer is random."""
    waiting = range(customers)
    choose = [[_go(customers + offer) for offer in range(offers)] for _ in waiting]
    answers = [[_any_of(waiting, 0.4 + gap * (offer == 3))] for offer in range(offers)]
    return _model(choose + answers, noise="bernoulli")


def random_starts(depth=4, starts=8, best=0.7, second=0.55):
    """f: an episodic tree with noisy leaves, whose episodes begin in a random state."""
    inner = 2**depth - 1
    entrances = range(2 * inner + 1, 2 * inner + 1 + starts)
    pays = np.full(inner + 1, 0.3)
    pays[[0, -1]] = second, best
    states = [[_go(2 * s + 1), _go(2 * s + 2)] for s in range(inner)]
    states += [[_any_of(entrances, pay)] for pay in pays]
    return _model(states + [[_go(0)]] * starts, noise="bernoulli")


def graded(courses=8, marks=10, gap=0.08):
    """f and u: a course ends in one of many marks, and each mark has its own exact reward."""

    def exam(skill):
        chances = binom.pmf(range(marks), marks - 1, skill)
        return [(p, 1 + courses + mark, 0.0) for mark, p in enumerate(chances)]

    exams = [[exam(0.5 + gap * (course == 3))] for course in range(courses)]
    results = [[_go(0, float(mark > marks // 2))] for mark in range(marks)]
    return _model([[_go(1 + course) for course in range(courses)], *exams, *results])


def fishing(grounds=8, weather=6, gap=0.1, deviation=1.0):
    """f and q: a boat stays or moves along a coast, with Gaussian catches and changing weather."""
    pays = np.full(grounds, 0.3)
    pays[[0, -1]] = 0.5, 0.5 + gap
    states = [
        [_go(s, pays[s]), _go(max(s - 1, 0)), _go(min(s + 1, grounds - 1))] for s in range(grounds)
    ]
    return _model(_with_weather(states, weather), noise="gaussian", deviation=deviation)


def weather_repair(levels=5, weather=8, success=0.03, wear=0.01):
    """f and q: a repair seldom works, and the weather hides that a failed one stays put."""
    pays, last = np.linspace(1, 0.3, levels), levels - 1
    states = [
        [_try(wear, min(s + 1, last), s, pays[s]), _try(success, 0, s)] for s in range(levels)
    ]
    return _model(_with_weather(states, weather))


def couriers(side=5, near=0.35, far=0.9):
    """f: in a grid, two depots pay by chance, and send the courier to a random cell."""
    cells = range(side * side)
    states = [[_go(to) for to in _moves(side, s)] for s in cells]
    states[side * side // 2], states[-1] = [_any_of(cells, near)], [_any_of(cells, far)]
    return _model(states, noise="bernoulli")


def routes(roads=4, legs=3, traffic=3, gap=0.05):
    """f: each leg of a road is as uncertain as the next, and the state holds the traffic."""
    states = [[_go(1 + road * legs) for road in range(roads)]]
    for road in range(roads):
        ends = [len(states) + leg + 1 for leg in range(legs - 1)] + [0]
        states += [[_go(to, 0.5 + gap * (road == 2))] for to in ends]
    return _model(_with_weather(states, traffic), noise="bernoulli")


def checkout(pages=10, rate=0.01):
    """z: a sale is a rare move to a paying state, so the skew lies in the successor."""
    shown = [[_try(rate * (1 + (page == 3)), pages + 1, 0)] for page in range(pages)]
    return _model([[_go(1 + page) for page in range(pages)], *shown, [_go(0, 1.0)]])


def refunds(pages=10, rate=0.01):
    """z: sales are rare, and one action's refund puts their mean reward above half the range."""

    def show(chance):
        return [(chance, 0, 1.0), (1 - chance, 0, 0.0)]

    shown = [[show(rate * (1 + (page == 3)))] for page in range(pages)]
    choose = [_go(1 + page) for page in range(pages)] + [_go(0, -1.0)]
    return _model([choose, *shown], reward_range=(-1, 1))


def suppliers(count=4, orders=10, gap=0.08):
    """f: a supplier is kept until a costly change, and the size of the next order is random."""
    pays = 0.5 + gap * (np.arange(count) == count - 1)
    states = [[_go(s, pays[s]), _go(count)] for s in range(count)]
    states.append([_go(s) for s in range(count)])
    return _model(_with_weather(states, orders), noise="bernoulli")


WORLDS: dict[str, Callable[[], MDP]] = {
    build.__name__.replace("_", "-"): build
    for build in (
        setup, new_machine, outages,
        walk_ins, random_starts, graded, fishing, weather_repair, couriers, routes, suppliers,
        checkout, refunds,
    )
}  # fmt: skip
