"""A user's learner on the UCRL base, written with public names and NumPy alone."""

import pickle

import numpy as np
import pytest

import cesaro
from cesaro import confidence, envs
from cesaro.learners import UCRL


class Bernstein(UCRL):
    def set_radii(self, radii, estimates, time):
        n, p = estimates.n, estimates.probability
        rate = np.log(6 * self.problem.n_pairs * n / self.delta) / n
        radii.reward[:] = 2 * np.sqrt(estimates.reward_variance * rate) + 6 * rate
        radii.unseen[:] = 6 * rate
        rate = rate[estimates.pair]
        radii.below[:] = radii.above[:] = 2 * np.sqrt(p * (1 - p) * rate) + 6 * rate


class Hoeffding(UCRL):
    confidence_set = confidence.L1Balls

    def set_radii(self, radii, estimates, time):
        S, SA, n = self.problem.n_states, self.problem.n_pairs, estimates.n
        radii.reward[:] = np.sqrt(3.5 * np.log(2 * SA * time / self.delta) / n)
        radii.ball[:] = np.sqrt(14 * S * np.log(2 * SA / S * time / self.delta) / n)


@pytest.mark.parametrize(("own", "name"), [(Bernstein(), "ucrl2b"), (Hoeffding(), "ucrl2")])
@pytest.mark.parametrize("mdp", [envs.riverswim(4), envs.garnet(6, 3)], ids=repr)
def test_it_plays_as_the_built_in_learner(own, name, mdp):
    ours, built_in = (cesaro.simulate(mdp, it, 30_000, record=True) for it in (own, name))
    assert np.array_equal(ours.actions, built_in.actions)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_pickled_learner_goes_on_updating_its_estimates(protocol):
    def statistics(n):
        counts, paid = [[n, n], [n, 3 * n]], np.array([0, n])
        return cesaro.learners.Statistics.from_counts([0, 1, 2], np.array(counts), paid, paid)

    learner = Bernstein()
    learner.start(cesaro.learners.Problem(np.arange(3)), None)
    learner.plan(statistics(1), None)
    learner = pickle.loads(pickle.dumps(learner, protocol))
    assert learner.plan(statistics(10**12), None).gain == pytest.approx(1 / 6, abs=1e-4)


@pytest.mark.parametrize(
    ("fill", "message"),
    [
        (lambda radii, estimates: radii.reward.fill(0.1), "below, above and unseen in place"),
        (lambda radii, estimates: [it.fill(-0.1) for it in radii], "NaN or negative"),
        (lambda radii, estimates: estimates.n.fill(2), "read-only"),
    ],
)
def test_mistakes_are_refused(fill, message):
    class Faulty(UCRL):
        def set_radii(self, radii, estimates, time):
            fill(radii, estimates)

    with pytest.raises(ValueError, match=message):
        cesaro.simulate(envs.riverswim(3), Faulty(), 100)
