"""The built-in learners by name. Each module is imported when it is first asked for."""

from importlib import import_module

from cesaro._util import options
from cesaro.errors import unknown
from cesaro.learners.base import Learner

LEARNERS = {
    "default": "default.Default",
    "osp": "osp.OSP",
    "ucrl2": "ucrl.ucrl2.UCRL2",
    "kl-ucrl": "ucrl.kl_ucrl.KLUCRL",
    "ucrl2b": "ucrl.ucrl2b.UCRL2B",
    "ucrl3": "ucrl.ucrl3.UCRL3",
    "scal": "ucrl.scal.SCAL",
    "tucrl": "ucrl.tucrl.TUCRL",
    "psrl": "posterior_sampling.psrl.PSRL",
    "tsde": "posterior_sampling.tsde.TSDE",
    "imed-rl": "imed.imed_rl.IMEDRL",
    "imed-kd": "imed.imed_kd.IMEDKD",
    "optimistic-q": "model_free.optimistic_q.OptimisticQ",
    "differential-q": "model_free.differential_q.DifferentialQ",
    "ucb": "bandits.UCB",
    "kl-ucb": "bandits.KLUCB",
    "thompson": "bandits.Thompson",
    "imed": "bandits.IMED",
    "uniform": "baselines.Uniform",
    "oracle": "baselines.Oracle",
}


def learner_class(name: str) -> type[Learner]:
    """The class of a built-in learner."""
    if name not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    module, attribute = LEARNERS[name].rsplit(".", 1)
    found: type[Learner] = getattr(import_module(f"cesaro.learners.{module}"), attribute)
    return found


def make(spec: str) -> Learner:
    """A learner from its name and options, such as ``psrl:alpha=1``."""
    name, given = options.split(spec)
    return options.call(name, learner_class(name), given)
