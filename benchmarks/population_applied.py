"""Sixteen families of weakly communicating models from applications, for fitting learners.

Model number k is always the same, and is of family k modulo 16. The families are modelled loosely
on textbooks and papers, from memory: attributions are unchecked, and the parameters are our own.
Thirty-two were written without sight of the default learner, in pairs of like kind, and a seeded
coin sent one of each pair here and the other to `population_held_out`.
"""

import numpy as np
from population_rules import (
    COMPASS,
    Rules,
    build,
    clip,
    either,
    independent,
    log_uniform,
    moves,
    poisson,
    whole,
)


def car_replacement(rng):
    """After Howard: each quarter, keep the car or trade it for one of another age."""
    n = whole(rng, 12, 40)
    age = np.linspace(0, 1, n + 1)
    price = 130 + 1870 * np.exp(-rng.uniform(2.5, 4.5) * age)
    resale, upkeep = price * rng.uniform(0.65, 0.9), 50 + rng.uniform(150, 500) * age**2
    survival = 1 - rng.uniform(0.1, 0.5) * age**3
    offers = np.linspace(0, 0.8 * n, whole(rng, 3, 9)).astype(int).tolist()

    def outcomes(held, action):
        driven = held if action == "keep" else action
        cost = upkeep[driven] + (0 if action == "keep" else price[driven] - resale[held])
        for chance, after in either(survival[driven], driven + 1, n):
            yield chance, after, -cost

    return Rules(1, lambda held: offers if held == n else [*offers, "keep"], outcomes)


def forest(rng):
    """A stand grows until it is cut or burns; old growth has a worth of its own."""
    n = whole(rng, 5, 40)
    fire, growth = rng.uniform(0.1, 1.2) / n, rng.choice([1, rng.uniform(0.4, 0.9)])
    timber = np.linspace(0, 1, n) ** rng.uniform(1.5, 3)
    amenity, planting = rng.uniform(0, 4) / n, rng.uniform(0, 0.1)

    def outcomes(age, action):
        if action == "cut":
            yield 1, 0, timber[age] - planting
            return
        yield fire, 0, 0
        for chance, after in either(growth, min(age + 1, n - 1), age):
            yield (1 - fire) * chance, after, amenity * (age == n - 1)

    return Rules(0, ["wait", "cut"], outcomes)


def lead_time(rng):
    """Inventory with lost sales and a fixed cost of ordering; two orders are always under way."""
    largest, room = whole(rng, 3, 4), whole(rng, 7, 11)
    demand = poisson(largest * rng.uniform(0.2, 0.7), room)
    unit, fixed, holding = rng.uniform(0.2, 0.6), rng.uniform(0, 0.6), rng.uniform(0.03, 0.15)

    def outcomes(state, order):
        stock, due, later = state
        cost = unit * order + fixed * (order > 0) + holding * stock
        for chance, wanted in demand:
            sold = min(stock, wanted)
            yield chance, (min(stock - sold + due, room), later, order), sold - cost

    return Rules((0, 0, 0), range(largest + 1), outcomes)


def routing(rng):
    """Each job is sent to a fast or a slow server's queue, or is turned away."""
    room, holding = (whole(rng, 2, 6), whole(rng, 2, 6)), rng.uniform(0.01, 0.06)
    slow = rng.uniform(0.1, 0.7)
    rates = np.array([(1 + slow) * rng.uniform(0.5, 1.2), 1, slow])
    arrival, first, second = rates / rates.sum()

    def actions(jobs):
        return [*(queue for queue in (0, 1) if jobs[queue] < room[queue]), "reject"]

    def outcomes(jobs, queue):
        (a, b), cost = jobs, holding * sum(jobs)
        yield arrival, (a + (queue == 0), b + (queue == 1)), (queue != "reject") - cost
        yield first, (max(a - 1, 0), b), -cost
        yield second, (a, max(b - 1, 0)), -cost

    return Rules((0, 0), actions, outcomes)


def battery(rng):
    """A battery with losses buys and sells energy at a price that reverts to its mean."""
    size, levels, efficiency = whole(rng, 2, 9), whole(rng, 3, 6), rng.uniform(0.75, 0.98)
    price, change = np.geomspace(1, rng.uniform(3, 8), levels), rng.uniform(0.3, 0.9)

    def actions(state):
        return [bought for bought in (-1, 0, 1) if 0 <= state[0] + bought <= size]

    def outcomes(state, bought):
        charge, level = state
        cash, high = (
            -bought * price[level] * (efficiency if bought < 0 else 1),
            level / (levels - 1),
        )
        for chance, move in [(change * high, -1), (1 - change, 0), (change * (1 - high), 1)]:
            yield chance, (charge + bought, level + move), cash

    return Rules((0, 0), actions, outcomes)


def rental_pricing(rng):
    """A fleet is rented out at a posted price, which fewer customers accept as it rises."""
    fleet, load = whole(rng, 5, 30), rng.uniform(1, 5)
    prices = np.linspace(0.1, rng.uniform(1.5, 3), whole(rng, 3, 8))
    sale = load / (1 + load) * np.exp(-(prices ** rng.uniform(1, 3)))

    def outcomes(out, offer):
        rented, returned = sale[offer] * (out < fleet), out / fleet / (1 + load)
        yield rented, out + 1, prices[offer]
        yield returned, out - 1, 0
        yield 1 - rented - returned, out, 0

    return Rules(0, lambda out: range(len(prices) if out < fleet else 1), outcomes)


def age_of_information(rng):
    """One sensor is polled in each slot over a lossy link, to keep the weighted ages low."""
    sensors = whole(rng, 2, 3)
    oldest = whole(rng, 5, 9) if sensors == 2 else 4
    success, weight = rng.uniform(0.35, 0.95, sensors), rng.uniform(0.3, 1, sensors)
    power = rng.choice([1, 2])

    def outcomes(ages, polled):
        older = tuple(min(age + 1, oldest) for age in ages)
        fresh = (*older[:polled], 1, *older[polled + 1 :])
        for chance, after in either(success[polled], fresh, older):
            yield chance, after, -weight @ np.power(after, power)

    return Rules((oldest,) * sensors, range(sensors), outcomes)


def restless_bandit(rng):
    """One of several drifting channels is used in each slot, and pays by its present quality."""
    arms, levels = [(3, 5), (3, 6), (4, 4), (2, 12)][rng.integers(4)]
    pay = rng.uniform(0.4, 1, (arms, 1)) * np.linspace(0.1, 1, levels) ** rng.uniform(1, 2)
    up, down = rng.uniform(0.05, 0.3, (2, arms))
    strain = rng.uniform(0, 0.35, arms)

    def drift(arm, level, used):
        fall = down[arm] + strain[arm] * used
        steps = [(fall, -1), (1 - fall - up[arm], 0), (up[arm], 1)]
        return [(chance, clip(level + step, 0, levels - 1)) for chance, step in steps]

    def outcomes(state, used):
        laws = [drift(arm, level, arm == used) for arm, level in enumerate(state)]
        return [(chance, after, pay[used, state[used]]) for chance, after in independent(laws)]

    return Rules((0,) * arms, range(arms), outcomes, chances=True)


def dearden_loop(rng):
    """Any action completes the easy loop, but one wrong action ends the loop that pays more."""
    length, choices, prize = whole(rng, 4, 10), whole(rng, 2, 3), rng.uniform(1.5, 3)
    slip = rng.choice([0, rng.uniform(0, 0.3) / length])

    def outcomes(state, action):
        loop, place = state
        if place == 0:
            yield 1, ("easy" if action else "hard", 1), 0
        elif place == length:
            yield 1, (None, 0), prize if loop == "hard" else 1
        else:
            onward = 1 if loop == "easy" else (1 - slip) * (action == 0)
            yield onward, (loop, place + 1), 0
            yield 1 - onward, (None, 0), 0

    return Rules((None, 0), range(choices), outcomes)


def windy_grid(rng):
    """After Sutton and Barto: a crosswind, steady or gusty, blows the walker past the goal."""
    rows, columns = whole(rng, 5, 7), whole(rng, 6, 9)
    wind = [0, *rng.integers(0, 3, columns - 3).tolist(), 1, 0]
    gust, start, goal = rng.choice([0, 0.1, 1 / 3]), (rows // 2, 0), (rows // 2, columns - 2)
    steps = COMPASS + [(-1, -1), (-1, 1), (1, -1), (1, 1)] * whole(rng, 0, 1)

    def outcomes(cell, step):
        (row, column), force = cell, wind[cell[1]]
        for chance, extra in [(gust, -1), (1 - 2 * gust, 0), (gust, 1)]:
            blown = row + step[0] - (force + extra if force else 0)
            after = clip(blown, 0, rows - 1), clip(column + step[1], 0, columns - 1)
            yield (chance, start, 0) if after == goal else (chance, after, -1)

    return Rules(start, steps, outcomes)


def flag_maze(rng):
    """After Dearden's maze: the exit, near the start, pays for each of three flags collected."""
    rows, columns, slip = whole(rng, 5, 6), whole(rng, 5, 6), rng.choice([0, 0.1, 0.2])
    free = {cell for cell in np.ndindex(rows, columns) if not cell[0] % 2 == cell[1] % 2 == 1}
    far = sorted(cell for cell in free if cell[0] >= 2)
    flags = {far[k]: 1 << bit for bit, k in enumerate(rng.choice(len(far), 3, replace=False))}
    start, goal = ((0, 0), 0), (0, columns - 1)

    def outcomes(state, heading):
        cell, held = state
        for chance, after in moves(cell, heading, slip, free):
            if after == goal:
                yield chance, start, held.bit_count()
            else:
                yield chance, (after, held | flags.get(after, 0)), 0

    return Rules(start, range(4), outcomes)


def blackjack(rng):
    """Hit or stick against a dealer's low, middle or high card, hand after hand; aces count 1."""
    limit, top = whole(rng, 13, 21), whole(rng, 7, 10)
    cards = [(1 / 13, min(rank, top)) for rank in range(1, 14)]
    shown, stands = [2, top // 2 + 1, top], limit - whole(rng, 3, 5)
    final = np.eye(limit + top + 1)  # The law of the dealer's last total, from each total.
    for total in reversed(range(stands)):
        final[total] = sum(chance * final[total + card] for chance, card in cards)
    score = np.arange(len(final)) * (np.arange(len(final)) <= limit)

    def outcomes(state, action):
        if action == "deal":
            return [(p / 3, (card, up), 0) for p, card in cards for up in shown]
        total, up = state
        if action == "stick":
            return [(1, "table", final[up] @ np.sign(total - score))]
        drawn = [(chance, total + card) for chance, card in cards]
        return [(p, (new, up), 0) if new <= limit else (p, "table", -1) for p, new in drawn]

    return Rules("table", lambda s: ["deal"] if s == "table" else ["hit", "stick"], outcomes)


def layered_garnet(rng):
    """A random episodic task in layers, in which only one or two of the last pairs pay."""
    depth, width, branching = whole(rng, 4, 9), whole(rng, 3, 7), whole(rng, 1, 3)
    rows, counts, layer = {}, {}, [(0, 0)]
    for level in range(1, depth + 2):
        counts |= {state: whole(rng, 2, 4) for state in layer}
        pairs = [(state, action) for state in layer for action in range(counts[state])]
        for pair in pairs:
            targets = [(level, int(k)) for k in rng.choice(width, branching, replace=False)]
            law = list(zip(rng.dirichlet(np.ones(branching)), targets, strict=True))
            rows[pair] = law if level <= depth else [(1, (0, 0))]
        layer = sorted({after for pair in pairs for _, after in rows[pair]})
    paying = rng.choice(len(pairs), whole(rng, 1, 2), replace=False)
    pay = {pairs[k]: rng.uniform(0.3, 1) for k in paying}

    def outcomes(*pair):
        return [(chance, after, pay.get(pair, 0)) for chance, after in rows[pair]]

    return Rules((0, 0), lambda state: range(counts[state]), outcomes)


def treatment_ladder(rng):
    """Later lines of therapy are more toxic, but on rare occasions bring a lasting remission."""
    lines, grades = whole(rng, 3, 7), whole(rng, 3, 6)
    toxicity = np.linspace(0, rng.uniform(0.1, 0.3), lines)
    control, cure = rng.uniform(0.1, 0.3, lines), log_uniform(rng, 0.003, 0.03)
    relapse, worsen = cure * rng.uniform(0.1, 0.6), rng.uniform(0.05, 0.2)
    health, active = np.linspace(rng.uniform(0.45, 0.65), 0.32, grades), whole(rng, 1, 2)

    def actions(state):
        if state == "remission":
            return ["maintain", "stop"]
        return [line for line in (state[0] - 1, state[0], state[0] + 1) if 0 <= line < lines]

    def outcomes(state, line):
        if state == "remission":
            risk, quality = (relapse, 0.9) if line == "maintain" else (4 * relapse, 0.95)
            return [(chance, after, quality) for chance, after in either(risk, (0, 0), state)]
        grade, remit = state[1], cure * (line >= lines - active and state[0] == line)
        steps = [(control[line], -1), (1 - control[line] - worsen - remit, 0), (worsen, 1)]
        law = [(chance, (line, clip(grade + step, 0, grades - 1))) for chance, step in steps]
        quality = health[grade] - toxicity[line]
        return [(chance, after, quality) for chance, after in [*law, (remit, "remission")]]

    return Rules((0, 0), actions, outcomes, chances=True)


def foraging(rng):
    """Patches lie far apart on a circular trail; grazing thins a patch, and leaving restores it."""
    patches, levels = whole(rng, 2, 4), whole(rng, 2, 4)
    ends = rng.integers(5, 14, patches).cumsum().tolist()
    richness = rng.permutation(np.linspace(rng.uniform(0.3, 0.7), 0.95, patches))
    food = dict(zip([0, *ends[:-1]], richness, strict=True))
    thinning, kept = rng.uniform(0.02, 0.3), rng.uniform(0.5, 0.9)
    pace = rng.choice([1, rng.uniform(0.5, 0.9)])

    def outcomes(state, step):
        place, eaten = state
        if step:
            law, found = either(pace, ((place + step) % ends[-1], 0), state), 0
        else:
            law = either(thinning, (place, min(eaten + 1, levels - 1)), state)
            found = food[place] * kept**eaten
        return [(chance, after, found) for chance, after in law]

    return Rules((0, 0), lambda s: [-1, 1, 0][: 2 + (s[0] in food)], outcomes, chances=True)


def time_to_build(rng):
    """Each new plant takes many costly stages to build, and earns only once it is finished."""
    plants, stages = whole(rng, 2, 4), whole(rng, 5, 13)
    output = np.linspace(0, 1, plants + 1) ** rng.uniform(0.8, 2)
    cost, progress = rng.uniform(0.1, 0.4), rng.choice([1, rng.uniform(0.6, 0.9)])
    failure = rng.uniform(0.1, 0.5) * progress / stages

    def actions(state):
        return ["wait"] if state[0] == plants else ["wait", "build", "scrap"][: 2 + (state[1] > 0)]

    def outcomes(state, action):
        built, stage = state
        if action == "build":
            law, cash = either(progress, divmod(built * stages + stage + 1, stages), state), -cost
        else:
            law, cash = [(1, state if action == "wait" else (built, 0))], 0
            cash += 0.2 * cost * stage * (action == "scrap")
        for first, (count, reached) in law:
            for second, standing in either(failure * built / plants, count - 1, count):
                yield first * second, (standing, reached), output[built] + cash

    return Rules((0, 0), actions, outcomes)


FAMILIES = [car_replacement, forest, lead_time, routing]
FAMILIES += [battery, rental_pricing, age_of_information, restless_bandit]
FAMILIES += [dearden_loop, windy_grid, flag_maze, blackjack]
FAMILIES += [layered_garnet, treatment_ladder, foraging, time_to_build]


def model(number):
    """The model of this number, named after its family."""
    return build(FAMILIES, number)
