"""Models from operations research: admission control, inventory and crop rotation."""

import math
from typing import Annotated, Unpack

import numpy as np
from pydantic import Field

from cesaro._util.arrays import index_in_row, row_indices, sizes_to_indptr
from cesaro._util.options import Count, Finite, Probability
from cesaro.envs.assembly import assemble, birth_death_successors, check_size
from cesaro.envs.registry import builtin
from cesaro.errors import ModelError
from cesaro.model.mdp import MDP, Settings


@builtin
def queue(
    capacity: Count = 20,
    arrival: Probability = 0.45,
    service: Probability = 0.5,
    payment: Finite = 1.0,
    holding: Finite = 0.02,
    **settings: Unpack[Settings],
) -> MDP:
    """Admission control: let the next customer join a queue, or turn them away.

    The state is the number of customers, up to `capacity`, where "reject" is the only action.
    In one step a customer arrives with probability `arrival`, or one leaves with probability
    `service`. The reward is the expected `payment` of a customer who joins, less a `holding`
    cost for each one present.
    """
    if arrival + service > 1:
        raise ModelError(f"arrival + service is {arrival + service:g}, but should be at most 1")
    moves = birth_death_successors(capacity + 1, 2).reshape(-1, 3)[:-1]
    length, admit = np.divmod(np.arange(len(moves)), 2)
    laws = np.array([(service, 1 - service, 0), (service, 1 - (service + arrival), arrival)])
    reward = payment * arrival * admit - holding * length
    defaults = Settings(action_labels=["reject", "admit"])
    return assemble(moves, laws[admit], reward, defaults | settings, np.bincount(length))


@builtin
def inventory(
    capacity: Count = 10,
    max_order: Count = 10,
    customers: Annotated[Count, Field(le=1000)] = 6,
    demand: Probability = 0.5,
    price: Finite = 8.0,
    unit_cost: Finite = 2.0,
    order_cost: Finite = 4.0,
    holding: Finite = 1.0,
    **settings: Unpack[Settings],
) -> MDP:
    """Inventory control with lost sales. The state is the stock, and the action the order.

    An order of up to `max_order` items, within `capacity`, costs `order_cost` plus `unit_cost`
    for each item, and arrives at once. Every item then in stock costs `holding`. Each of the
    `customers` asks for one item with probability `demand`, and pays `price` if there is one.
    The reward is the expected profit.
    """
    max_order = min(max_order, capacity)
    check_size((capacity + 1) * (max_order + 1) * (customers + 1))
    n_actions = np.minimum(np.arange(capacity, -1, -1), max_order) + 1
    order = index_in_row(sizes_to_indptr(n_actions))
    stocked = row_indices(sizes_to_indptr(n_actions)) + order
    asked = np.arange(customers + 1)
    law = np.array([float(math.comb(customers, k)) for k in asked])
    law *= demand**asked * (1 - demand) ** asked[::-1]
    left = np.maximum(np.arange(capacity + 1)[:, None] - asked[::-1], 0).astype(np.int32)
    sold = np.minimum(asked[:, None], asked) @ law
    cost = order_cost * (order > 0) + unit_cost * order + holding * stocked
    reward = price * sold[np.minimum(stocked, customers)] - cost
    defaults = Settings(action_labels=[f"order {count}" for count in range(max_order + 1)])
    return assemble(left[stocked], law[::-1], reward, defaults | settings, n_actions)


_SOILS, _PESTS = ("poor", "fair", "rich"), ("clean", "infested")
# For each practice: its margin on each soil, the share of that which pests leave, the chances
# that the soil worsens, stays and improves, and the chance of pests after a clean or bad year.
_PRACTICES = {
    "maize": ((0.25, 0.55, 0.9), 0.5, (0.45, 0.55, 0), (0.4, 0.9)),
    "beans": ((0.2, 0.35, 0.45), 0.85, (0.05, 0.55, 0.4), (0.1, 0.3)),
    "fallow": ((0.05, 0.05, 0.05), 1, (0, 0.15, 0.85), (0.02, 0.1)),
}


@builtin
def crop_rotation(**settings: Unpack[Settings]) -> MDP:
    """An illustrative crop rotation. Its numbers are invented, and are no agronomic advice.

    A field's soil is poor, fair or rich, and it is clean or infested. Maize pays best, but
    drains the soil and breeds pests. Beans and fallow pay less, and repair both. The reward is
    a season's margin on a scale of 0 to 1, with Beta noise.
    """
    P, R = np.zeros((6, 3, 6)), np.zeros((6, 3))
    neighbours = np.eye(3)[birth_death_successors(3, 1)[:, 0]]
    for action, (margin, spared, drift, pests) in enumerate(_PRACTICES.values()):
        P[:, action] = np.kron(np.array(drift) @ neighbours, [(1 - p, p) for p in pests])
        R[:, action] = np.kron(margin, (1, spared))
    defaults = Settings(
        state_labels=[f"{soil} {pests}" for soil in _SOILS for pests in _PESTS],
        action_labels=list(_PRACTICES),
        start="fair clean",
    )
    if settings.get("noise", "beta") == "beta":
        defaults |= Settings(noise="beta", concentration=20)
    return MDP(P, R, **defaults | settings)
