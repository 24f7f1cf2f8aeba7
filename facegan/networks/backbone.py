"""Image encoders: any timm model that gives feature maps.

timm is slow to import, so it is imported where it is used.
"""

import logging
import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from facegan.errors import InputError
from facegan.networks.depthwise import speed_up_depthwise
from facegan.networks.pointwise import speed_up_pointwise
from facegan.networks.weights_file import hub_file

_MAP_COUNT = 4
_MAP_LENGTH = 2.0
_USUAL_STRIDE = 32  # pixels, of the coarsest map


class Backbone(nn.Module):
    """Normalised images (B, 3, S, S) -> the model's last four maps (B, C, H, W), with `channels` channels.

    A model with fewer maps repeats its first. Each map is centred, and scaled to about the same length whatever its
    width. Otherwise ResNet-50's 3,840 positive channels would drown out the other inputs of the layer that reads them.

    Args:
        name: A timm model's name, with or without the tag of its pretrained weights.
        image_size: S, in pixels. If the model can't take that size, the images are resized to the nearest that it can.
    """

    def __init__(self, name: str, image_size: int) -> None:
        super().__init__()
        self.name, self.image_size = name, _input_size(name, image_size)
        self.network = _timm_features(name, self.image_size)
        self.image_size = _accepted_size(self.network, name, self.image_size)
        self.resizes = self.image_size != image_size
        speed_up_depthwise(self.network)
        speed_up_pointwise(self.network)
        self.channels = _last_four(self.network.feature_info.channels())
        self.channels_are_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
        self.norms = nn.ModuleList(nn.BatchNorm2d(count, eps=0.01, affine=False) for count in self.channels)

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.resizes:
            images = interpolate(images, self.image_size, mode="bilinear", align_corners=True)
        maps = _last_four(self.network(images))
        if self.channels_are_last:
            maps = [features.permute(0, 3, 1, 2) for features in maps]
        parts = zip(self.norms, maps, self.channels, strict=True)
        return [norm(features) * (_MAP_LENGTH / count**0.5) for norm, features, count in parts]

    def load_pretrained(self) -> None:
        """Loads timm's pretrained weights, which are downloaded on first use."""
        logging.getLogger("timm").setLevel(logging.ERROR)  # it would list the classifier's weights as unexpected
        source = {"file": imagenet_file(self.name)}
        pretrained = _timm_features(self.name, self.image_size, pretrained=True, pretrained_cfg_overlay=source)
        self.network.load_state_dict(pretrained.state_dict())


def build_backbone(name: str, image_size: int = 113) -> Backbone:
    """The timm model `name`, with random weights, in the memory layout that convolutions are fastest in."""
    return Backbone(name, image_size).to(memory_format=torch.channels_last)


def imagenet_file(name: str) -> str:
    """The path of a timm model's pretrained weights. They are downloaded once; later calls make no request."""
    if not (repository := getattr(_pretrained_config(name), "hf_hub_id", None)):
        raise InputError(f"timm has no pretrained weights for {name}; train with pretrained=false")
    return hub_file(repository, ", or train with pretrained=false")


def _pretrained_config(name: str) -> Any:
    """Accepts only timm's registered names, so that a checkpoint can't point timm at a repository or a folder."""
    import timm

    if not timm.is_model(name):
        near = get_close_matches(name, timm.list_models(), cutoff=0.5)
        raise InputError(f"model.backbone={name} is not a timm model" + (f"; try {', '.join(near)}" if near else ""))
    try:
        return timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise InputError(f"model.backbone={name}: {error}") from error


def _input_size(name: str, image_size: int) -> int:
    if not getattr(_pretrained_config(name), "fixed_input_size", False):
        return image_size
    patch = re.search(r"patch(8|14|16)(?!\d)", name)
    stride = int(patch[1]) if patch else _USUAL_STRIDE
    return stride * round(image_size / stride)


def _accepted_size(network: nn.Module, name: str, image_size: int) -> int:
    """timm doesn't record which sizes a model takes, so they are tried: this, the usual multiples, and its own."""
    multiples = [stride * round(image_size / stride) for stride in (14, 16, _USUAL_STRIDE)]
    network.eval()
    for size in (image_size, *multiples, _pretrained_config(name).input_size[-1]):
        with suppress(RuntimeError, AssertionError), torch.no_grad():
            network(torch.zeros(1, 3, size, size))
            network.train()
            return size
    raise InputError(f"model.backbone={name} can't take images of about model.image_size={image_size}")


def _timm_features(name: str, image_size: int, **options: Any) -> Any:
    import timm

    if getattr(_pretrained_config(name), "fixed_input_size", False):
        options["img_size"] = image_size
    try:
        return timm.create_model(name, features_only=True, **options)
    except (RuntimeError, AssertionError, AttributeError, TypeError) as error:
        raise InputError(f"model.backbone={name} gives no feature maps at {image_size} pixels: {error}") from error


def _last_four(values: list[Any]) -> list[Any]:
    return [values[0]] * (_MAP_COUNT - len(values)) + list(values[-_MAP_COUNT:])
