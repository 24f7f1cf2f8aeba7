"""Sparse-times-dense products on `embedding_bag`, which beats torch's sparse kernels on the CPU."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import reverse_cuthill_mckee
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag

_TILE_ROWS = 16


class SparseOperator(nn.Module):
    """A constant (M, N) matrix that acts on the first axis, so one product serves a whole batch."""

    def __init__(self, matrix: scipy.sparse.sparray) -> None:
        super().__init__()
        self.matrix, self.transpose = _CompressedRows(matrix), _CompressedRows(matrix.T)

    def forward(self, values: Tensor) -> Tensor:
        """(N, B, C) -> (M, B, C), or with the first two axes merged, (N·B, C) -> (M·B, C)."""
        if torch.onnx.is_in_onnx_export():
            table, (columns, tiles, places) = values.reshape(self.matrix.column_count, -1), self.matrix.dense_tiles()
            product = (tiles @ embedding(columns, table)).flatten(0, 1)
            return embedding(places, product).reshape(-1, *values.shape[1:]).clone()
        return _ConstantProduct.apply(values, self.matrix, self.transpose)

    def batch_first(self, values: Tensor) -> Tensor:
        """(B, N, C) -> (B, M, C)."""
        return self(values.transpose(0, 1)).transpose(0, 1)


def row_means(indices: np.ndarray, columns: int) -> scipy.sparse.csr_array:
    """The (M, columns) matrix whose row i averages the entries `indices[i]`, given as (M, K)."""
    rows, count = indices.shape
    weights = np.full(indices.size, 1 / count)
    return scipy.sparse.csr_array((weights, indices.ravel(), np.arange(rows + 1) * count), (rows, columns))


def weighted_rows(table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Σk weights[..., k] · table[indices[..., k]]: (N, C), (..., K), (..., K) -> (..., C)."""
    if torch.onnx.is_in_onnx_export():  # there, embedding_bag becomes a slow loop
        return (weights[..., None, :] @ embedding(indices, table)).squeeze(-2)
    return _WeightedRows.apply(table, indices, weights.to(table.dtype))


class _CompressedRows(nn.Module):
    columns: Tensor
    starts: Tensor
    weights: Tensor

    def __init__(self, matrix: scipy.sparse.sparray) -> None:
        super().__init__()
        self._rows = rows = scipy.sparse.csr_array(matrix)
        self.column_count = rows.shape[1]
        self.register_buffer("columns", torch.tensor(rows.indices, dtype=torch.int32), persistent=False)
        self.register_buffer("starts", torch.tensor(rows.indptr[:-1], dtype=torch.int32), persistent=False)
        self.register_buffer("weights", torch.tensor(rows.data, dtype=torch.float32), persistent=False)

    def dense_tiles(self) -> tuple[Tensor, Tensor, Tensor]:
        """The matrix as small dense ones, for ONNX, which has no sparse product. Rows that share columns share a tile.

        Returns:
            Each tile's columns (T, K), its entries (T, R, K), and each row's place (M,) among the tiles' T·R rows.
        """
        pattern = abs(self._rows)
        order = reverse_cuthill_mckee(pattern @ pattern.T, symmetric_mode=True)
        groups = [self._rows[order[start : start + _TILE_ROWS]] for start in range(0, len(order), _TILE_ROWS)]
        used = [np.unique(group.indices) for group in groups]
        columns = np.zeros((len(groups), max(map(len, used))), np.int64)
        tiles = np.zeros((len(groups), _TILE_ROWS, columns.shape[1]), np.float32)
        for index, (group, own) in enumerate(zip(groups, used, strict=True)):
            columns[index, : len(own)], tiles[index, : group.shape[0], : len(own)] = own, group[:, own].toarray()
        return torch.tensor(columns), torch.tensor(tiles), torch.tensor(np.argsort(order))

    def forward(self, values: Tensor) -> Tensor:
        product = _sum_rows(values.reshape(self.column_count, -1), self.columns, self.starts, self.weights)
        # Detached, the result is no view to autograd, and may be changed in place without a copy.
        return product.view(-1, *values.shape[1:]).detach()


def _sum_rows(table: Tensor, rows: Tensor, starts: Tensor | None, weights: Tensor) -> Tensor:
    # Detached inputs select the kernel that skips the bookkeeping for embedding_bag's own backward.
    table, weights = table.detach().contiguous(), weights.detach().to(table.dtype)
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


class _ConstantProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, matrix: _CompressedRows, transpose: _CompressedRows) -> Tensor:
        context.matrices = transpose, matrix
        return matrix(values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _ConstantProduct.apply(gradients[0], *context.matrices), None, None  # differentiable in turn


class _WeightedRows(torch.autograd.Function):
    """`embedding_bag`, whose own backward is slow."""

    @staticmethod
    def forward(context: Any, table: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(table, indices, weights)
        sums = _sum_rows(table, indices.flatten(0, -2), None, weights.flatten(0, -2))
        return sums.view(*indices.shape[:-1], -1).detach()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor]:
        table, indices, weights = context.saved_tensors
        rows = [part.flatten(0, -2) for part in (indices, weights, gradients[0])]
        if torch.is_grad_enabled():  # create_graph=True
            to_table, to_weights = _differentiable_gradients(table, *rows)
        else:
            to_table, to_weights = _gradients(table.detach(), *(part.detach() for part in rows))
        return to_table, None, to_weights.view(indices.shape)


def _differentiable_gradients(
    table: Tensor, indices: Tensor, weights: Tensor, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    """Slower, but made of operations that autograd can differentiate again."""
    shares = (weights[..., None] * gradient[:, None]).flatten(0, 1)
    to_table = torch.zeros_like(table).index_add(0, indices.flatten(), shares)
    return to_table, (embedding(indices, table) * gradient[:, None]).sum(-1)


def _gradients(table: Tensor, indices: Tensor, weights: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The table's gradient is one more bag sum, which needs no atomic additions and no count from the device."""
    rows, order = indices.flatten().int().sort(stable=True)
    starts = torch.searchsorted(rows, torch.arange(len(table), dtype=rows.dtype, device=rows.device))
    to_table = _sum_rows(gradient, order // indices.shape[1], starts, weights.flatten()[order])
    with torch.enable_grad():
        leaf = _widened(weights).detach().requires_grad_()  # CUDA has no bfloat16 kernel for this gradient
        summed = embedding_bag(indices, _widened(table), mode="sum", per_sample_weights=leaf)
    return to_table, torch.autograd.grad(summed, leaf, _widened(gradient))[0]


def _widened(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
