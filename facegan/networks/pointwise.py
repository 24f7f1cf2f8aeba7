"""Float32 matrix products on a CPU by oneDNN's 1×1 convolution.

torch hands them to MKL, which doesn't use AVX-512 on AMD's processors. Without AVX-512, MKL is the faster.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

_HAS_WIDE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_DILATION = 2  # it changes nothing in a 1×1 kernel, but without it torch doesn't choose oneDNN on one thread


class PointwiseConv(nn.Conv2d):
    """1×1, and not padded."""

    def forward(self, maps: Tensor) -> Tensor:
        if not suits_onednn(maps):
            return super().forward(maps)
        return conv2d(maps, self.weight, self.bias, self.stride, dilation=_DILATION, groups=self.groups)


def speed_up_pointwise(network: nn.Module) -> None:
    """In place. What the network computes, and the names of its weights, stay as they are."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and (layer.kernel_size, layer.padding) == ((1, 1), (0, 0)):
            layer.__class__ = PointwiseConv


def tall_product(features: Tensor, weight: Tensor) -> Tensor:
    """`linear` for `features` (..., C) of many rows, and `weight` (D, C)."""
    if not suits_onednn(features):
        return linear(features, weight)
    row = features.reshape(1, 1, -1, features.shape[-1]).permute(0, 3, 1, 2)
    product = conv2d(row, weight[..., None, None], dilation=_DILATION)
    return product.permute(0, 2, 3, 1).reshape(*features.shape[:-1], -1)


def suits_onednn(values: Tensor) -> bool:
    """Lower precisions reach it anyway."""
    is_plain = not (torch.onnx.is_in_onnx_export() or torch.is_autocast_enabled("cpu"))
    return _HAS_WIDE_ONEDNN and values.is_cpu and values.dtype == torch.float32 and is_plain
