"""Both gradients of `weighted_rows` in one compiled pass, for the CPU."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def row_gradients(
    table: np.ndarray, indices: np.ndarray, weights: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(N, C), (M, K), (M, K) and the result's gradient (M, C) -> those of the table and of the weights."""
    to_table, to_weights = np.zeros_like(table), np.empty_like(weights)
    for bag in range(len(indices)):
        for entry in range(indices.shape[1]):
            row, weight, product = indices[bag, entry], weights[bag, entry], table.dtype.type(0)
            for channel in range(table.shape[1]):
                product += table[row, channel] * gradient[bag, channel]
                to_table[row, channel] += weight * gradient[bag, channel]
            to_weights[bag, entry] = product
    return to_table, to_weights
