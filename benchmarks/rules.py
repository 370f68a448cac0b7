"""`MDP.from_rules` beside a plain search with a dict, and the time of `planning.constrained`.

python benchmarks/rules.py [STATES]
"""

import sys
import time
import tracemalloc

from scipy import sparse

import cesaro


def plain_search(start, actions, outcomes):
    """What one would write by hand: a dict, lists, and a sparse matrix."""
    index, states, rows, columns, chances, rewards = {start: 0}, [start], [], [], [], []
    for state in states:
        for action in actions(state):
            mean = 0.0
            for chance, successor, reward in outcomes(state, action):
                if successor not in index:
                    index[successor] = len(states)
                    states.append(successor)
                rows.append(len(rewards))
                columns.append(index[successor])
                chances.append(chance)
                mean += chance * reward
            rewards.append(mean)
    return sparse.csr_array((chances, (rows, columns))), rewards


def tandem(n_states):
    """Two queues in series, with one server who chooses between them."""
    top = round(n_states**0.5) - 1

    def outcomes(state, station):
        first, second = state
        cost = (first + 2 * second) / top
        yield 0.3, (min(first + 1, top), second), -cost
        if station == "first" and first and second < top:
            yield 0.7, (first - 1, second + 1), -cost
        elif station == "second" and second:
            yield 0.7, (first, second - 1), 1 - cost
        else:
            yield 0.7, state, -cost

    return (0, 0), lambda state: ["first", "second"], outcomes


def walk(n_states):
    """The cheapest rules: whole numbers, one action and two outcomes."""

    def outcomes(n, action):
        return (0.5, n - (n > 0), 0), (0.5, n + (n < n_states - 1), 1)

    return 0, lambda n: (0,), outcomes


def stock(n_states):
    """Many actions and outcomes for each state."""
    top = n_states // 100

    def outcomes(level, order):
        for demand in range(20):
            yield 0.05, max(level + order - demand, 0), min(demand, level + order) - order / 2

    return 0, lambda level: range(min(20, top - level) + 1), outcomes


def seconds(function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    return time.process_time() - began, result


def main(n_states):
    for rules in tandem, walk, stock:
        given = rules(n_states)
        ours, plain = (
            min(seconds(search, *given)[0] for _ in range(3))
            for search in (cesaro.MDP.from_rules, plain_search)
        )
        tracemalloc.start()
        small = cesaro.MDP.from_rules(*rules(n_states // 10))
        peak = tracemalloc.get_traced_memory()[1] / len(small.outcomes.reward)
        tracemalloc.stop()
        print(
            f"{rules.__name__}: {ours:.2f} s, plain {plain:.2f} s, ratio {ours / plain:.2f}; "
            f"peak {peak:.0f} bytes a transition"
        )
    mdp = cesaro.MDP.from_rules(*tandem(10**4))
    cesaro.planning.constrained(cesaro.MDP.from_rules(*tandem(100)), [(lambda s, a: s[0], 3)])
    limits = [
        (lambda s, a: s[0], 2),
        (lambda s, a: s[1] > 5, 0.25),
        (lambda s, a: s[0] > 8, 0.01),
    ]
    for count in 1, 3:
        took, best = seconds(cesaro.planning.constrained, mdp, limits[:count])
        print(
            f"{count} constraint(s) on {mdp.n_states:,} states: {took:.2f} s, gain {best.gain:.8f}"
        )


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if len(sys.argv) > 1 else 250_000)
