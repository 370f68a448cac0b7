"""Two intervals for a policy's gain that hold at any sample size, with no approximation.

The first spans the gains of all MDPs within KL confidence sets around the empirical model, as in
KL-UCRL (Filippi, Cappé and Garivier 2010). The second is centred on the mean reward of a sample
path pieced together from the log (Ortner 2020, Algorithm 2 and equation 5).
"""

import numpy as np
from scipy import sparse

from cesaro import confidence
from cesaro._util.arrays import Floats
from cesaro.confidence.sample_paths import sample_path
from cesaro.estimation.delta_method import Interval
from cesaro.estimation.logs import TransitionLog
from cesaro.estimation.sample import Sample

_PRECISION = 1e-6
"""How much wider than needed an interval may be, as a share of the reward range."""


def plausible_gains(
    sample: Sample, weights: Floats, reward_range: tuple[float, float], delta: float
) -> tuple[float, float]:
    """Bounds on a policy's gain from any state, in any MDP within the confidence sets.

    Each pair has a time-uniform KL ball for its transitions and one for its mean reward, and
    they share delta evenly. KL is jointly convex, so the mixture of a state's true rows lies
    within the mixture of their radii. Extended value iteration then gives each end.
    """
    (low, high), spaces, mix = reward_range, sample.spaces, sample.mixing_matrix(weights)
    known = mix @ (sample.visits == 0) == 0
    chain = sparse.csr_array(sparse.diags_array(1.0 * known) @ mix @ sample.frequencies)
    chain.eliminate_zeros()
    played = np.flatnonzero((weights > 0) & (sample.visits > 0))
    share, visits = delta / (2 * spaces.n_pairs), sample.visits[played]
    radius, slack = np.zeros(spaces.n_pairs), confidence.uniform_kl(visits, share, 2)
    radius[played] = confidence.uniform_kl(visits, share, spaces.n_states)
    means = np.clip((sample.mean_reward[played] - low) / (high - low or 1), 0, 1)

    def highest(paid: Floats) -> float:
        reward = np.ones(spaces.n_pairs)
        reward[played] = confidence.kl_upper(paid, slack)
        pointer, radii = np.arange(spaces.n_states + 1), np.where(known, mix @ radius, 1)
        sets = confidence.kl_balls(chain, mix @ reward, pointer, radius=radii)
        return confidence.extended_value_iteration(sets, _PRECISION).upper

    least, most = high - (high - low) * highest(1 - means), low + (high - low) * highest(means)
    return max(least, low), min(most, high)


def path_gain(
    log: TransitionLog,
    weights: Floats,
    start: int,
    t_mix: float,
    reward_range: tuple[float, float],
    delta: float,
) -> Interval:
    """The mean reward along the path of Ortner's Algorithm 2, and the interval of equation (5)."""
    steps = log.state, log.spaces.actions[log.pair], log.reward, log.next_state
    path = sample_path(log.spaces.table(weights, 0), *steps, start=start)
    found = path.interval(t_mix, delta, reward_range)
    return Interval(found.estimate, found.low, found.high)
