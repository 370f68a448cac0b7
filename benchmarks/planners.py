"""Time `cesaro.solve` beside Storm, mdpsolver and a plain SciPy relative value iteration.

    python benchmarks/planners.py [FOLDER] [--limit SECONDS] [--only FAMILY ...]

Times are CPU seconds to a gain within 1e-6 of the rewards' spread, without model building. Each
peer runs in a process of its own, and its answer is checked. A peer that runs out of time is
credited with the limit, so a ratio marked ">" is a lower bound. FOLDER holds more models, in the
form that `reference_gains.py` reads; they are compared with Storm alone, and the protocol models of
the Quantitative Verification Benchmark Set get a table and a mean of their own.
"""

import argparse
import multiprocessing
import statistics
import time
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
from reference_gains import read
from scipy import sparse

import cesaro
from cesaro import envs

TOLERANCE = 1e-6


def random_model(successors, rng):
    """The model in which ``successors[s, a]`` are the next states, with random probabilities.

    The rewards are standard normal.
    """
    n_states, n_actions, length = successors.shape
    n_pairs = n_states * n_actions
    rows = rng.dirichlet(np.ones(length), n_pairs).ravel(), successors.ravel()
    kernel = sparse.csr_array((*rows, length * np.arange(n_pairs + 1)), (n_pairs, n_states))
    kernel.sum_duplicates()
    return cesaro.MDP.from_pairs(
        kernel, rng.normal(size=n_pairs), n_actions * np.arange(n_states + 1)
    )


def deterministic(n_states, n_actions):
    """Each action leads to one random state."""
    rng = np.random.default_rng(0)
    return random_model(rng.integers(n_states, size=(n_states, n_actions, 1)), rng)


def layered(n_layers, width, within):
    """Layers of transient states, and then 2,000 states in closed classes of 100.

    Each action has three random successors. In a transient state, `within` of them lie in the same
    layer, which makes cycles, and the others in the next layer.
    """
    rng, n_transient = np.random.default_rng(0), n_layers * width
    layer = np.arange(n_transient)[:, None, None] // width + (np.arange(3) >= within)
    ahead = np.where(layer < n_layers, width, 2000)
    transient = layer * width + rng.integers(ahead, size=(n_transient, 3, 3))
    first = n_transient + np.arange(2000)[:, None, None] // 100 * 100
    closed = first + rng.integers(100, size=(2000, 3, 3))
    return random_model(np.concatenate([transient, closed]), rng)


FAMILIES = {
    "RiverSwim": [partial(envs.riverswim, n) for n in (10**3, 10**4, 10**5)],
    "Four rooms": [partial(envs.four_rooms, side) for side in (34, 102, 318)],
    "Queue": [partial(envs.queue, n - 1, holding=1 / n) for n in (10**3, 10**4, 10**5)],
    "Garnet": [partial(envs.garnet, n) for n in (10**3, 10**4, 10**5)],
    "Deterministic": [partial(deterministic, 50_000, actions) for actions in (2, 4, 10)],
    "Layered": [
        partial(layered, *shape) for shape in ((2400, 20, 1), (48, 1000, 1), (12, 4000, 2))
    ],
}
PROTOCOLS = ("consensus", "resource", "wlan", "zeroconf")


def ours(mdp):
    return lambda: cesaro.solve(mdp, TOLERANCE), lambda best: best.gain


def storm(mdp):
    import stormpy
    from stormpy import datastructures, models

    builder = datastructures.SparseMatrixBuilder[float](
        mdp.n_pairs, mdp.n_states, len(mdp.data), True, True, mdp.n_states
    )
    rows = np.repeat(np.arange(mdp.n_pairs), np.diff(mdp.indptr))
    builder.add_next_values(
        rows.tolist(), mdp.indices.tolist(), mdp.data.tolist(), mdp.state_ptr[:-1].tolist()
    )
    labels = models.StateLabeling(mdp.n_states)
    labels.add_label("init")
    labels.add_label_to_state("init", 0)
    shift = min(mdp.reward.min(), 0)  # Storm does not finish with negative rewards.
    rewards = {"": models.SparseRewardModel[float](None, (mdp.reward - shift).tolist())}
    parts = models.SparseModelComponents[float](builder.build(), labels, rewards)
    model, query = models.SparseMdp[float](parts), stormpy.parse_properties("Rmax=? [LRA]")[0]
    return (
        lambda: stormpy.model_checking(model, query),
        lambda result: np.array([result.get_value(s) for s in range(mdp.n_states)]) + shift,
    )


def residual(mdp, kernel, values):
    return np.maximum.reduceat(mdp.reward + kernel @ values, mdp.state_ptr[:-1]) - values


def mdpsolver(mdp):
    import mdpsolver

    def nested(flat, *pointers):
        for pointer in pointers:
            flat = [flat[low:high] for low, high in pairwise(pointer.tolist())]
        return flat

    model = mdpsolver.model()
    model.mdp(
        rewards=nested(mdp.reward.tolist(), mdp.state_ptr),
        tranMatProbs=nested(mdp.data.tolist(), mdp.indptr, mdp.state_ptr),
        tranMatColumns=nested(mdp.indices.tolist(), mdp.indptr, mdp.state_ptr),
    )
    tolerance = TOLERANCE * np.ptp(mdp.reward)
    return (
        lambda: model.solve(criterion="average", tolerance=tolerance, parallel=False),
        lambda _: residual(mdp, mdp.transitions, np.array(model.getValueVector())),
    )


def scipy_rvi(mdp):
    kernel, tolerance = mdp.transitions, TOLERANCE * np.ptp(mdp.reward)

    def iterate():
        values = np.zeros(mdp.n_states)
        while np.ptp(step := residual(mdp, kernel, values)) > tolerance:
            values += step - step[0]
        return step

    return iterate, lambda step: step


PEERS = {"Storm": storm, "mdpsolver": mdpsolver, "SciPy RVI": scipy_rvi}
MODULES = {"Storm": "stormpy", "mdpsolver": "mdpsolver", "SciPy RVI": "scipy"}


def measure(solver, mdp, report=lambda message: None):
    """The best of a few runs, each on a fresh build as some peers start from their last answer."""
    best, started = np.inf, time.process_time()
    for _ in range(20):
        run, gain_of = solver(mdp)
        report("built")
        start = time.process_time()
        result = run()
        best = min(best, time.process_time() - start)
        if time.process_time() - started > 0.3:
            break
    return best, gain_of(result)


def measure_peer(solver, mdp, limit):
    """The time and the gain, or None if the peer runs out of time or fails."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(measure(solver, mdp, theirs.send)))
    child.start()
    theirs.close()
    try:
        message = ours.recv()
        while message == "built":
            message = ours.recv() if ours.poll(limit) else None
        return message
    except EOFError:
        return np.inf, np.nan
    finally:
        child.kill()
        child.join()


def compare(name, mdp, peers, limit, too_slow, gain=None):
    """Print one row, and return the ratio to the fastest correct peer."""
    ours(mdp)[0]()  # Any kernel that this model is the first to need is loaded now.
    seconds, found = measure(ours, mdp)
    gain = found if gain is None else gain
    slack = 2 * TOLERANCE * np.ptp(mdp.reward)
    assert np.abs(found - gain).max() <= slack
    cells, best = [], limit
    for peer in peers:
        result = None if peer in too_slow else measure_peer(PEERS[peer], mdp, limit)
        if result is None:
            too_slow.add(peer)
            cells.append(f"> {limit:g}")
        elif np.abs(result[1] - gain).max() <= slack:
            best = min(best, result[0])
            cells.append(f"{result[0]:.3g}")
        else:
            cells.append("wrong")
    ratio = f"{'> ' * (best == limit)}{best / seconds:.1f}"
    print(
        f"| {name} | {mdp.n_states:,} | {seconds:.3g} | {' | '.join(cells)} | {ratio} |", flush=True
    )
    return best / seconds


def table(rows, peers, kind):
    print(f"| Model | States | Cesaro | {' | '.join(peers)} | Ratio |")
    print("|---" * (len(peers) + 4) + "|", flush=True)
    if ratios := [row() for row in rows]:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of the ratios over the {len(ratios)} {kind}: {mean:.1f}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--limit", type=float, default=5.0)
    parser.add_argument("--only", nargs="*", default=FAMILIES, help="the families to time")
    options = parser.parse_args()
    peers = [peer for peer in PEERS if find_spec(MODULES[peer])]

    def family_rows():
        for name, builders in FAMILIES.items():
            too_slow = set()  # A peer that timed out is not tried on the family's larger models.
            for build in builders if name in options.only else []:
                yield partial(compare, name, build(), peers, options.limit, too_slow)

    table(family_rows(), peers, "built-in models")
    if options.folder and "Storm" in peers:
        models = {path.stem: read(path) for path in sorted(options.folder.glob("*.npz"))}
        for kind, wanted in ("protocol models", True), ("other models", False):
            rows = [
                partial(compare, name, mdp, ["Storm"], options.limit, set(), gain)
                for name, (mdp, gain) in models.items()
                if name.startswith(PROTOCOLS) == wanted
            ]
            table(rows, ["Storm"], kind)


if __name__ == "__main__":
    main()
