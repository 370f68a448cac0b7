"""Models built to defeat the two defaults of `psrl` and `tsde` against sticking.

    python benchmarks/default_learner.py sampling --horizon 1e10 --seeds 10 --learner psrl

The published form is `--learner psrl:episodes=doubling,untried=flat`. All are weakly communicating,
with up to 50 states, and were written by a language model. Each docstring names what its model
attacks, in the terms of docs/explanation/departures.md. Rewards are exact unless a noise is named.
"""

from collections.abc import Callable

from default_worlds_adversarial import _go, _model, _try
from default_worlds_fresh import _any_of

from cesaro import MDP


def overstock(levels=50, shelf=4):
    """The prior on successors: stock is never ordered past the shelf, so most levels are unseen."""

    def trade(stock, order, price, demand):
        held, sale = stock + order, demand * (stock + order > 0)
        upkeep = 0.01 * held + 0.1 * (order > 0)
        return [(sale, held - 1, price - upkeep), (1 - sale, held, -upkeep)]

    prices = (1.0, 0.6), (0.7, 0.7), (0.4, 0.9)
    states = [
        [trade(s, order, *it) for order in sorted({0, max(shelf - s, 0)}) for it in prices]
        for s in range(levels)
    ]
    return _model(states, reward_range=(-0.6, 1))


def commissioning(stages=40, options=3):
    """The prior on successors: a long set-up is passed once, and leaves many actions untried."""
    setting_up = [[_go(s + 1)] * options for s in range(stages)]
    running = [_go(stages, pay) for pay in (0.2, 0.4, 0.6)]
    return _model([*setting_up, running], noise="bernoulli")


def spare_buffer(n=50, arrival=0.05):
    """The prior on successors: a queue with costs can reach every length, but stays very short."""

    def serve(s, rate, cost):
        up, down, pay = arrival * (s < n - 1), rate * (s > 0), -cost - s / 10
        return [(up, s + 1, pay), (down, s - 1, pay), (1 - up - down, s, pay)]

    speeds = (0.5, 0.1), (0.7, 0.3), (0.9, 0.6)
    return _model([[serve(s, *it) for it in speeds] for s in range(n)], reward_range=(-5.5, 0))


def two_carriers(loss=1e4, risk=1e-5):
    """The pause of the search: a rare loss widens the range, and one carrier may stay untried."""
    ship = [[(1 - risk, 0, -fee), (risk, 0, -loss)] for fee in (2.0, 1.0)]
    return _model([ship], reward_range=(-loss, 0))


def defects(rates=(1e-5, 2e-5, 3e-5, 4e-5, 5e-5)):
    """The doubt: every supplier is nearly perfect, so a few good parts are too little evidence."""
    return _model([[_go(0, -rate) for rate in rates]], noise="bernoulli", reward_range=(-1, 0))


def tenders(win=0.003, fee=0.001, deviation=1e-4):
    """The doubt: Gaussian noise is slight, so a tender that is seldom won looks surely useless."""
    bid = [(win, 0, 1.0), (1 - win, 0, 0.0)]
    return _model([[_go(0, fee), bid]], noise="gaussian", deviation=deviation)


def win_back(success=0.02, churn=0.002, stages=10):
    """States left for good: a client is seen only at first, but a campaign can win them back."""
    lost = stages + 1
    leaving = [[_go(s + 1)] for s in range(1, lost)]
    client = [_go(1), _try(churn, 1, 0, 1.0)]
    return _model([client, *leaving, [_go(lost, 0.5), _try(success, 0, lost)]])


def twin_sites(move=1e-4):
    """The cap on episodes: two sites pay the same, and each move between them takes very long."""
    sites = [[_go(s, 0.5), _go(2 + s)] for s in range(2)]
    roads = [[_try(move, 1 - s, 2 + s)] for s in range(2)]
    return _model(sites + roads, noise="bernoulli")


def welcome_page(pages=8, ads=10, rate=0.002):
    """The search: one state is never seen again, and the top reward is far above the gain."""
    browsing = range(1, pages + 1)
    shown = [_any_of(browsing, rate * (ad == 0)) for ad in range(ads)]
    return _model([[_any_of(browsing)] * 2] + [shown] * pages, noise="bernoulli")


def burnouts(n=10, reckless=5, mend=1e-4):
    """The doubt: reckless actions surely cause a very long repair, and are tried ever again."""
    states = [[_go((s + 1) % n, 0.9)] + [_go(n)] * reckless for s in range(n)]
    return _model([*states, [_try(mend, 0, n)]])


def rota(hours=24, crews=4, gap=0.02):
    """The cap and the doubt: a periodic day has near ties at each hour, under Gaussian noise."""
    states = [
        [_go((s + 1) % hours, 0.5 + gap * (crew == s % crews)) for crew in range(crews)]
        for s in range(hours)
    ]
    return _model(states, noise="gaussian", deviation=1.0)


def retired_models(retired=40, options=4):
    """The prior on successors: most states cannot be reached, and the gain is near the top."""
    running = [[_try(0.1, 1 - s, s, -cost) for cost in (1.0, 2.0, 5.0, 50.0)] for s in range(2)]
    return _model(running + [[_go(0, -5.0)] * options] * retired, reward_range=(-50, 0))


WORLDS: dict[str, Callable[[], MDP]] = {
    build.__name__.replace("_", "-"): build
    for build in (
        overstock, commissioning, spare_buffer, retired_models, welcome_page,
        two_carriers, defects, tenders, win_back, twin_sites, burnouts, rota,
    )
}  # fmt: skip
