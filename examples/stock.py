"""A perishable stock (Hendrix, Ortega, Haijema, Buisman and Garcia, 2019), stated as rules.

cesaro solve examples/stock.py:perishable:life=2 --out policy.csv
"""

from functools import cache

from scipy.stats import poisson

import cesaro


def perishable(life: int = 2, demand: float = 5, cost: float = 0.5) -> cesaro.MDP:
    """The state is the stock of each age, freshest first. An order arrives the next day."""

    @cache
    def sales(stock):
        """Each number sold, with its chance and what is left tomorrow. The oldest sell first."""
        total = sum(stock)
        chances = [*poisson.pmf(range(total), demand), poisson.sf(total - 1, demand)]
        ages = [(sum(stock[:age]), stock[age]) for age in range(life - 1)]  # Fresher, and own.
        return [
            (sold, chance, [min(max(total - sold - n, 0), own) for n, own in ages])
            for sold, chance in enumerate(chances)
        ]

    def outcomes(stock, order):
        for sold, chance, left in sales(stock):
            yield chance, (order, *left), sold - cost * order

    return cesaro.MDP.from_rules((0,) * life, range(round(demand * life) + 1), outcomes)
