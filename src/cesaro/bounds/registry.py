"""The regret bounds by name."""

from collections.abc import Callable

from cesaro._util import options
from cesaro.bounds.asymptotic import burnetas_katehakis, lai_robbins
from cesaro.bounds.base import Bound
from cesaro.bounds.finite_horizon import minimax, ortner, ucrl2
from cesaro.errors import unknown
from cesaro.model import MDP

BOUNDS: dict[str, Callable[..., Bound]] = {
    "ortner": ortner,
    "ucrl2": ucrl2,
    "minimax": minimax,
    "lai-robbins": lai_robbins,
    "burnetas-katehakis": burnetas_katehakis,
}


def by_name(spec: str, mdp: MDP, horizon: int | None = None) -> Bound:
    """A bound for this model, from its name and options, such as ``ortner:delta=0.1``."""
    name, given = options.split(spec)
    if name not in BOUNDS:
        raise unknown("bound", name, BOUNDS)
    known = options.annotations(BOUNDS[name])
    for key in given.keys() - (own := known.keys() - {"mdp", "horizon"}):
        raise unknown(f"option of {name}", key, sorted(own))
    context = {"mdp": mdp, "horizon": horizon} if "horizon" in known else {"mdp": mdp}
    return options.call(name, BOUNDS[name], {**context, **given})
