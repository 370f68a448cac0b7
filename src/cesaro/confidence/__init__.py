"""Concentration inequalities, and confidence sets with their inner maximization."""

from cesaro.confidence import bernoulli, inequalities, kl_divergence
from cesaro.confidence._vectorize import vectorized
from cesaro.confidence.evi.box import Boxes
from cesaro.confidence.evi.extended_mdp import ExtendedMDP, Optimism
from cesaro.confidence.evi.from_counts import boxes, extended_value_iteration, kl_balls, l1_balls
from cesaro.confidence.evi.kl_ball import KLBalls
from cesaro.confidence.evi.l1_ball import L1Balls
from cesaro.confidence.markov_chains import (
    GainInterval,
    StationaryBall,
    distance_tail,
    expected_distance,
    gain_interval,
    least_gap,
    mcdiarmid_tail,
    mean_reward_radius,
    mean_reward_tail,
    path_width,
    stationary_ball,
    stationary_radius,
)
from cesaro.confidence.sample_paths import SamplePath, sample_path

azuma = vectorized(inequalities.azuma)
bernstein = vectorized(inequalities.bernstein)
chernoff = vectorized(inequalities.chernoff)
empirical_bernstein = vectorized(inequalities.empirical_bernstein)
hoeffding = vectorized(inequalities.hoeffding)
laplace = vectorized(inequalities.laplace)
laplace_azuma = vectorized(inequalities.laplace_azuma)
laplace_weissman = vectorized(inequalities.laplace_weissman)
peeling_bernstein = vectorized(inequalities.peeling_bernstein)
peeling_empirical_bernstein = vectorized(inequalities.peeling_empirical_bernstein)
uniform_kl = vectorized(inequalities.uniform_kl)
weissman = vectorized(inequalities.weissman)
bernoulli_interval = vectorized(bernoulli.bernoulli_interval, 2)
bernoulli_kl = vectorized(kl_divergence.bernoulli_kl)
kl_lower = vectorized(kl_divergence.kl_lower)
kl_upper = vectorized(kl_divergence.kl_upper)

__all__ = [
    "Boxes",
    "ExtendedMDP",
    "GainInterval",
    "KLBalls",
    "L1Balls",
    "Optimism",
    "SamplePath",
    "StationaryBall",
    "azuma",
    "bernoulli_interval",
    "bernoulli_kl",
    "bernstein",
    "boxes",
    "chernoff",
    "distance_tail",
    "empirical_bernstein",
    "expected_distance",
    "extended_value_iteration",
    "gain_interval",
    "hoeffding",
    "kl_balls",
    "kl_lower",
    "kl_upper",
    "l1_balls",
    "laplace",
    "laplace_azuma",
    "laplace_weissman",
    "least_gap",
    "mcdiarmid_tail",
    "mean_reward_radius",
    "mean_reward_tail",
    "path_width",
    "peeling_bernstein",
    "peeling_empirical_bernstein",
    "sample_path",
    "stationary_ball",
    "stationary_radius",
    "uniform_kl",
    "weissman",
]
