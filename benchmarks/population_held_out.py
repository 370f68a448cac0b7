"""Sixteen families of weakly communicating models, only for judging a learner that is frozen.

Model number k is always the same, and is of family k modulo 16. The families are modelled loosely
on textbooks and papers, from memory: attributions are unchecked, and the parameters are our own.
Thirty-two were written without sight of the default learner, in pairs of like kind, and a seeded
coin sent one of each pair here and the other to `population_applied`.
"""

import numpy as np
from population_rules import (
    Rules,
    build,
    either,
    independent,
    log_uniform,
    moves,
    poisson,
    rounded,
    whole,
)


def machine_replacement(rng):
    """A machine wears, earns less and fails more often; it can be repaired or replaced."""
    n, wear, hazard = whole(rng, 6, 40), rng.uniform(0.2, 0.9), rng.uniform(0.02, 0.3)
    power, price, damage = rng.uniform(0.7, 2.5), rng.uniform(1, 5), rng.uniform(0, 5)
    repair, undone = price * rng.uniform(0.2, 0.6), whole(rng, 2, n // 2)

    def actions(state):
        return ["replace"] if state == n else ["run", "replace", "repair"][: 2 + (state > 0)]

    def outcomes(state, action):
        if action == "run":
            failure, output = hazard * (state / n) ** 2, 1 - (state / n) ** power
            yield failure, n, -damage
            for chance, after in either(wear, state + 1, state):
                yield (1 - failure) * chance, after, output
        elif action == "repair":
            for chance, after in either(0.8, max(state - undone, 0), state):
                yield chance, after, -repair
        else:
            yield 1, 0, -price

    return Rules(0, actions, outcomes)


def fishery(rng):
    """A share of a stock is caught each year, and the rest grows logistically."""
    capacity, growth, spread = whole(rng, 15, 55), rng.uniform(0.2, 0.7), rng.uniform(0, 0.25)
    shares, cost = np.linspace(0, 0.7, whole(rng, 3, 7)), rng.uniform(0, 0.1) * capacity

    def outcomes(stock, effort):
        left = stock * (1 - shares[effort])
        mean = left * (1 + growth * (1 - left / capacity))
        for weather, shock in [(0.25, -spread), (0.5, 0), (0.25, spread)]:
            for chance, after in rounded(mean * (1 + shock), 1, capacity):
                yield weather * chance, after, (stock - cost) * shares[effort]

    return Rules(capacity // 2, range(len(shares)), outcomes)


def perishable(rng):
    """A blood bank orders units that expire, and pays for shortage and for waste."""
    life, largest = [(3, 4), (3, 5), (4, 3), (5, 2)][rng.integers(4)]
    demand = poisson(largest * rng.uniform(0.25, 0.8), 2 * largest)
    shortage, waste, holding = rng.uniform(2, 6), rng.uniform(1, 5), rng.uniform(0.05, 0.4)
    issue = range(life) if rng.random() < 0.7 else range(life)[::-1]  # Oldest or newest first.

    def outcomes(shelf, order):
        for chance, wanted in demand:
            left = list(shelf)
            for days in issue:
                left[days], wanted = max(left[days] - wanted, 0), max(wanted - left[days], 0)
            cost = order + shortage * wanted + waste * left[0] + holding * sum(left)
            yield chance, (*left[1:], order), -cost

    return Rules((0,) * life, range(largest + 1), outcomes)


def tandem(rng):
    """One worker moves between two stations in series; a job pays when it leaves the second."""
    room = whole(rng, 2, 4), whole(rng, 2, 5)
    arrival, speed = rng.uniform(0.15, 0.4), rng.uniform(0.35, 0.6, 2)
    holding, setup = rng.uniform(0.002, 0.025, 2), rng.uniform(0.4, 1)

    def outcomes(state, station):
        a, b, worker = state
        cost = holding[0] * a + holding[1] * b
        if station != worker:
            chance, after, pay = (1 - arrival) * setup, (a, b, station), 0
        elif station == 0:
            chance, after, pay = speed[0] * (a > 0 and b < room[1]), (a - 1, b + 1, 0), 0
        else:
            chance, after, pay = speed[1] * (b > 0), (a, b - 1, 1), 1
        yield arrival, (min(a + 1, room[0]), b, worker), -cost
        yield chance, after, pay - cost
        yield max(1 - arrival - chance, 0), state, -cost

    return Rules((0, 0, 0), [0, 1], outcomes)


def reservoir(rng):
    """A dam fills in the wet season, and its water is worth most in the dry one."""
    size, seasons, outlet = whole(rng, 5, 14), whole(rng, 2, 4), whole(rng, 3, 5)
    wet = np.cos(2 * np.pi * np.arange(seasons) / seasons)
    inflow = [poisson(mean, size) for mean in rng.uniform(0.8, 2) * (1 + 0.85 * wet)]
    worth, power = 1 - rng.uniform(0.3, 0.8) * wet, rng.uniform(0.5, 1)
    flood, turn = rng.uniform(0, 0.5), rng.choice([1, rng.uniform(0.25, 0.6)])

    def outcomes(state, release):
        level, season = state
        calendar = either(turn, (season + 1) % seasons, season)
        for chance, (rain, after) in independent([inflow[season], calendar]):
            water = level - release + rain
            benefit = worth[season] * release**power - flood * (water > size)
            yield chance, (min(water, size), after), benefit

    return Rules((0, 0), lambda state: range(min(state[0], outlet) + 1), outcomes)


def seat_pricing(rng):
    """A few seats are priced until departure, and late customers pay more; then the next flight."""
    seats, days, interest = whole(rng, 2, 5), whole(rng, 6, 12), rng.uniform(0.6, 1)
    budget = np.linspace(rng.uniform(1, 2.5), 1, days)
    fares, power = np.linspace(0.2, 1.5 * budget[0], whole(rng, 3, 7)), rng.uniform(1.5, 4)

    def outcomes(state, offer):
        left, day = state
        sale = (left > 0) * interest * np.exp(-((fares[offer] / budget[day]) ** power))
        for chance, sold in either(sale, 1, 0):
            yield chance, (left - sold, day - 1) if day else (seats, days - 1), sold * fares[offer]

    return Rules((seats, days - 1), lambda state: range(len(fares) if state[0] else 1), outcomes)


def caching(rng):
    """Requests follow Zipf's law and come in bursts; a missed item may evict a cached one."""
    items, slots = [(4, 1), (6, 1), (7, 1), (4, 2), (5, 2), (5, 3)][rng.integers(6)]
    zipf = rng.permutation(np.arange(1, items + 1) ** -rng.uniform(0.6, 1.6))
    burst, write, miss = rng.uniform(0, 0.4), rng.uniform(0.1, 0.8), rng.uniform(0.5, 1.5, items)
    request = burst * np.eye(items) + (1 - burst) * zipf / zipf.sum()

    def actions(state):
        cache, item = state
        return ["serve"] if item in cache else [*cache, "serve"]

    def outcomes(state, evicted):
        cache, item = state
        cost = miss[item] * (item not in cache)
        if evicted != "serve":
            cache, cost = tuple(sorted({*cache, item} - {evicted})), cost + write
        for after in range(items):
            yield request[item, after], (cache, after), -cost

    return Rules((tuple(range(slots)), 0), actions, outcomes)


def recommender(rng):
    """A user tires of each genre that is shown, clicks on it less, and slowly recovers."""
    genres, levels = [(3, 5), (3, 6), (4, 4), (5, 3)][rng.integers(4)]
    appeal = rng.permutation(np.geomspace(rng.uniform(0.1, 0.4), 1, genres)) * rng.uniform(0.2, 0.9)
    decay, recovery = rng.uniform(0.4, 0.85, genres), rng.uniform(0.1, 0.5, genres)
    tiring = rng.uniform(0.4, 0.95)

    def outcomes(fatigue, shown):
        laws = [either(recovery[k], max(level - 1, 0), level) for k, level in enumerate(fatigue)]
        laws[shown] = either(tiring, min(fatigue[shown] + 1, levels - 1), fatigue[shown])
        click = appeal[shown] * decay[shown] ** fatigue[shown]
        return [(chance, after, click) for chance, after in independent(laws)]

    return Rules((0,) * genres, range(genres), outcomes, chances=True)


def dearden_chain(rng):
    """Going back pays a little anywhere, and going on pays only at the end; actions get swapped."""
    n = whole(rng, 5, 14)
    slip, prize = rng.uniform(0.2, 1.1) / n, rng.uniform(8, 20)

    def outcomes(state, onward):
        chance = 1 - slip if onward else slip
        yield chance, min(state + 1, n - 1), prize * (state == n - 1)
        yield 1 - chance, 0, 2

    return Rules(0, [0, 1], outcomes)


def cliff_walk(rng):
    """After Sutton and Barto: the short way to the goal runs along a cliff, and feet may slip."""
    rows, columns = whole(rng, 3, 5), whole(rng, 5, 12)
    slip, fall = rng.choice([0, rng.uniform(0.02, 0.2)]), log_uniform(rng, 10, 100)
    free, prize = set(np.ndindex(rows, columns)), columns * rng.uniform(2, 6)

    def outcomes(cell, heading):
        for chance, (row, column) in moves(cell, heading, slip, free):
            if row == 0 and column > 0:
                yield chance, (0, 0), prize if column == columns - 1 else -fall
            else:
                yield chance, (row, column), -1

    return Rules((0, 0), range(4), outcomes)


def key_and_door(rng):
    """A key in one room opens the door to another, in which the goal pays and restarts the task."""
    rows, width, slip = whole(rng, 6, 9), whole(rng, 6, 9), rng.choice([0, 0.1, 0.2])
    door, key = (whole(rng, 0, rows - 1), width), (rows - 1, whole(rng, 0, width - 1))
    rooms = {cell for cell in np.ndindex(rows, 2 * width + 1) if cell[1] != width}
    start, goal = ((0, 0), False), (whole(rng, 0, rows - 1), 2 * width)
    free = {False: rooms, True: rooms | {door}}

    def actions(state):
        return [0, 1, 2, 3, "take"] if state == (key, False) else [0, 1, 2, 3]

    def outcomes(state, action):
        cell, held = state
        if action == "take":
            yield 1, (cell, True), 0
            return
        for chance, after in moves(cell, action, slip, free[held]):
            yield (chance, start, 1) if after == goal else (chance, (after, held), 0)

    return Rules(start, actions, outcomes)


def gambler(rng):
    """A gambler stakes part of a purse to reach a target, and starts again when done or ruined."""
    target, win, choices = whole(rng, 10, 50), rng.uniform(0.3, 0.6), whole(rng, 3, 8)
    start = whole(rng, 2, target // 2)

    def actions(purse):
        return sorted({int(x) for x in np.linspace(1, min(purse, target - purse), choices)})

    def outcomes(purse, stake):
        for chance, after in either(win, purse + stake, purse - stake):
            yield chance, after if 0 < after < target else start, int(after == target)

    return Rules(start, actions, outcomes)


def taxicab(rng):
    """After Howard: cruise, wait at a stand or take radio calls, where a town has them."""
    towns = whole(rng, 5, 25)
    place = rng.random((towns, 2))
    distance = np.linalg.norm(place[:, None] - place, axis=2)
    pull = rng.gamma(1, size=(towns, 3, towns)) * np.exp(np.c_[[-6, -1, 1]] * distance[:, None])
    trips, hired = pull / pull.sum(axis=2, keepdims=True), rng.uniform(0.2, 1, (towns, 3))
    fare, fuel = 2 + rng.uniform(5, 15) * distance, rng.uniform(0.5, 2) * np.array([1, 0, 0.5])
    offered = [[0, *(way for way in (1, 2) if rng.random() < 0.7)] for _ in range(towns)]

    def outcomes(town, way):
        yield 1 - hired[town, way], town, -fuel[way]
        for after in range(towns):
            yield hired[town, way] * trips[town, way, after], after, fare[town, after] - fuel[way]

    return Rules(0, lambda town: offered[town], outcomes)


def job_search(rng):
    """After McCall: offers come only to the unemployed, and the best jobs are rare but last."""
    grades = whole(rng, 4, 20)
    wage = np.geomspace(rng.uniform(0.1, 0.3), 1, grades)
    offer = np.geomspace(1, log_uniform(rng, 0.003, 0.05), grades)
    offer *= rng.uniform(0.3, 0.9) / offer.sum()
    layoff = np.geomspace(0.02, log_uniform(rng, 0.0005, 0.005), grades)
    benefit = wage[0] * rng.uniform(0, 0.8)
    menu = {"idle": ["rest", "search"], "offer": ["work", "search"], "job": ["work", "rest"]}

    def outcomes(state, action):
        grade = state[1]
        if action == "work":
            for chance, after in either(layoff[grade], ("idle", 0), ("job", grade)):
                yield chance, after, wage[grade]
        elif action == "search":
            yield 1 - offer.sum(), ("idle", 0), benefit / 2
            yield from ((offer[k], ("offer", k), benefit / 2) for k in range(grades))
        else:
            yield 1, ("idle", 0), benefit

    return Rules(("idle", 0), lambda state: menu[state[0]], outcomes)


def shallow_lake(rng):
    """Farm runoff pays now, but keeps a lake turbid; only long restraint tips it back to clear."""
    n, outflow, pace = whole(rng, 25, 55), rng.uniform(0.52, 0.62), rng.uniform(0.3, 0.6)
    runoff, cell = np.linspace(0, 0.2, whole(rng, 3, 6)), 2 / n
    amenity, shock = rng.uniform(0.9, 2.5), rng.uniform(0.02, 0.15)

    def outcomes(level, choice):
        phosphorus = level * cell
        change = runoff[choice] - outflow * phosphorus + phosphorus**2 / (1 + phosphorus**2)
        worth = (runoff[choice] / 0.2) ** 0.5 + amenity / (1 + (phosphorus / 0.5) ** 4)
        for weather, extra in [(shock, -1), (1 - 2 * shock, 0), (shock, 1)]:
            for chance, after in rounded(level + pace * change / cell + extra, 0, n):
                yield weather * chance, after, worth

    return Rules(3 * n // 4, range(len(runoff)), outcomes)


def mountain_car(rng):
    """On a coarse grid, a weak car must rock to and fro to leave a valley, and then restarts."""
    half, fastest = [(4, 3), (5, 2), (6, 2)][rng.integers(3)]
    push, gravity, fuel = rng.uniform(0.15, 0.35), rng.uniform(0.5, 0.8), rng.choice([0, 0.003])

    def outcomes(state, throttle):
        place, speed = state
        force = push * throttle - gravity * np.sin(np.pi * place / (1.5 * half))
        for first, new_speed in rounded(speed + force, -fastest, fastest):
            for second, after in rounded(place + 0.6 * new_speed, -half, half):
                ahead = after, max(new_speed, 0) if after == -half else new_speed
                done = after == half
                yield first * second, (0, 0) if done else ahead, done - fuel * abs(throttle)

    return Rules((0, 0), [-1, 0, 1], outcomes)


FAMILIES = [machine_replacement, fishery, perishable, tandem]
FAMILIES += [reservoir, seat_pricing, caching, recommender]
FAMILIES += [dearden_chain, cliff_walk, key_and_door, gambler]
FAMILIES += [taxicab, job_search, shallow_lake, mountain_car]


def model(number):
    """The model of this number, named after its family."""
    return build(FAMILIES, number)
