"""The cheapest one-to-one assignment, exactly.

SciPy's solver is exact from any start, but slow from a cold one. Adding a price to a column changes no optimum, and
with the prices of a rough auction nearly every row wants a different column, which leaves the solver little to do.
"""

import numba
import numpy as np
from scipy.optimize import linear_sum_assignment

_COST_BITS = 26  # leaves room in 32 for the prices
_STEPS = 2 ** np.arange(21, 10, -2)  # the least raise of a bid in each round, on that scale


def best_assignment(costs: np.ndarray) -> np.ndarray:
    """(N, N), not negative -> (N,) each row's column."""
    unit = max(float(np.asarray_chkfinite(costs.max())), 1e-200) / 2**_COST_BITS
    return linear_sum_assignment(costs + _auction_prices(costs, 1 / unit, _STEPS) * unit)[1]


@numba.njit(cache=True, nogil=True)
def _auction_prices(costs: np.ndarray, scale: float, steps: np.ndarray) -> np.ndarray:
    """Bertsekas's auction, in integers because their minima vectorise."""
    count, most = len(costs), np.int32(2**31 - 1)
    whole = np.empty(costs.shape, np.int32)
    for row in range(count):
        for column in range(count):
            whole[row, column] = costs[row, column] * scale
    prices, totals = np.zeros(count, np.int32), np.empty(count, np.int32)
    for step in steps:
        owners = np.full(count, -1, np.int32)
        for first in range(count):
            row = first
            while row >= 0:
                best, second, wanted = most, most, most
                for column in range(count):
                    totals[column] = whole[row, column] + prices[column]
                    best = min(best, totals[column])
                for column in range(count):
                    wanted = min(wanted, np.int32(column) if totals[column] == best else most)
                totals[wanted] = most
                for column in range(count):
                    second = min(second, totals[column])
                prices[wanted] += second - best + step
                row, owners[wanted] = owners[wanted], row
    return prices
