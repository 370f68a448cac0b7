"""The regret bounds by name."""

from collections.abc import Callable

from cesaro._util import options
from cesaro._util.registry import Registry
from cesaro.bounds.asymptotic import burnetas_katehakis, lai_robbins
from cesaro.bounds.base import Bound
from cesaro.bounds.communicating import boone_maillard
from cesaro.bounds.finite_horizon import minimax, ortner, ucrl2
from cesaro.errors import unknown
from cesaro.model import MDP

BOUNDS: Registry[Callable[..., Bound]] = Registry(
    "bound",
    {
        "ortner": ortner,
        "ucrl2": ucrl2,
        "minimax": minimax,
        "lai-robbins": lai_robbins,
        "burnetas-katehakis": burnetas_katehakis,
        "boone-maillard": boone_maillard,
    },
)


def by_name(spec: str, mdp: MDP, horizon: int | None = None) -> Bound:
    """A bound for this model, from its name and options, such as ``ortner:delta=0.1``."""
    name, given = options.split(spec)
    function = BOUNDS.look_up(name)
    known = options.annotations(function)
    for key in given.keys() - (own := known.keys() - {"mdp", "horizon"}):
        raise unknown(f"option of {name}", key, sorted(own))
    context = {"mdp": mdp, "horizon": horizon} if "horizon" in known else {"mdp": mdp}
    return options.call(name, function, {**context, **given})
