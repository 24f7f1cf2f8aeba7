"""Depthwise convolutions whose gradients stay on oneDNN's fast kernels.

On a CPU, the input's gradient of a strided one and the weights' gradient of one wider than 3 fall back to a matrix
product per channel. That is up to a hundred times slower, and was a third of a MobileNet's training step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad
from torch.nn.grad import conv2d_weight

_FAST_WIDTH = 3


class DepthwiseConv(nn.Conv2d):
    """Square, of odd size, padded by half of that, and without a bias."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.is_cpu and torch.is_grad_enabled():
            return _Depthwise.apply(maps, self.weight.to(maps.dtype), self.stride[0])
        return super().forward(maps)


def speed_up_depthwise(network: nn.Module) -> None:
    """In place. What the network computes, and the names of its weights, stay as they are."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups == layer.in_channels == layer.out_channels and layer.bias is None:
            size, stride = layer.kernel_size[0], layer.stride[0]
            found = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.padding_mode)
            usual = ((size | 1,) * 2, (stride,) * 2, (size // 2,) * 2, (1, 1), "zeros")
            if found == usual and (stride > 1 or size > _FAST_WIDTH):
                layer.__class__ = DepthwiseConv


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(maps, weight)
        context.stride = stride
        return conv2d(maps, weight, None, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, weight = context.saved_tensors
        gradient, stride, (channels, _, size, _) = gradients[0].to(maps.dtype), context.stride, weight.shape
        spread = torch.zeros_like(maps)
        spread[..., ::stride, ::stride] = gradient
        to_maps = conv2d(spread, weight.flip(2, 3), padding=size // 2, groups=channels)

        def to_columns(first: int) -> Tensor:
            count = min(_FAST_WIDTH, size - first)
            seen = pad(maps, (size // 2 - first, first + count - 1 - size // 2, size // 2, size // 2))
            return conv2d_weight(seen, (channels, 1, size, count), gradient, stride, groups=channels)

        return to_maps, torch.cat([to_columns(first) for first in range(0, size, _FAST_WIDTH)], dim=3), None
