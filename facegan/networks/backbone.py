"""Image encoders that give four feature maps, at strides 4, 8, 16 and 32.

torchvision, timm and the Hugging Face client are slow to import, so each is imported where it is used.
"""

from collections.abc import Callable
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from facegan.errors import InputError
from facegan.networks.depthwise import speed_up_depthwise

_MAP_LENGTH = 2.0


class Backbone(nn.Module):
    """Normalised images (B, 3, S, S) -> four maps (B, C, H, W) with `channels` channels.

    Each map is centred, and scaled to about the same length whatever its width. Raw, ResNet-50's 3,840
    positive channels drown out the landmarks and the vertex's own place in the layer that joins them.
    """

    def __init__(self, network: nn.Module, channels: list[int]) -> None:
        super().__init__()
        self.network, self.channels = network, channels
        self.norms = nn.ModuleList(nn.BatchNorm2d(count, eps=0.01, affine=False) for count in channels)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = zip(self.norms, self.network(images), self.channels, strict=True)
        return [norm(features) * (_MAP_LENGTH / count**0.5) for norm, features, count in maps]


class _ResNetStages(nn.ModuleDict):
    """torchvision's layers under their own names, without the classifier."""

    def __init__(self, resnet: nn.Module) -> None:
        super().__init__(dict(list(resnet.named_children())[:-2]))

    def forward(self, images: Tensor) -> list[Tensor]:
        outputs = [images]
        for layer in self.values():
            outputs.append(layer(outputs[-1]))
        return outputs[-4:]


def _torchvision_resnet(name: str) -> Backbone:
    import torchvision

    resnet = torchvision.models.get_model(name)
    return Backbone(_ResNetStages(resnet), [resnet.fc.in_features // step for step in (8, 4, 2, 1)])


def _timm_features(name: str) -> Backbone:
    import timm

    network: Any = timm.create_model(name, features_only=True, out_indices=(1, 2, 3, 4))
    speed_up_depthwise(network)
    return Backbone(network, network.feature_info.channels())


# name -> how to build it, and the Hugging Face repository of its ImageNet weights
BACKBONES: dict[str, tuple[Callable[[str], Backbone], str]] = {
    "resnet50": (_torchvision_resnet, "timm/resnet50.a1_in1k"),
    "resnet18": (_torchvision_resnet, "timm/resnet18.a1_in1k"),
    "mobilenetv3_small_100": (_timm_features, "timm/mobilenetv3_small_100.lamb_in1k"),
    "mobilenetv3_large_100": (_timm_features, "timm/mobilenetv3_large_100.ra_in1k"),
    "mobilenetv4_conv_small": (_timm_features, "timm/mobilenetv4_conv_small.e2400_r224_in1k"),
}


def build_backbone(name: str) -> Backbone:
    return BACKBONES[name][0](name).to(memory_format=torch.channels_last)


def load_imagenet_weights(backbone: Backbone, name: str) -> None:
    weights = load_file(imagenet_file(name))
    backbone.network.load_state_dict({key: weights[key] for key in backbone.network.state_dict()})


def imagenet_file(name: str) -> str:
    """Downloads it once; later calls make no request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, file = BACKBONES[name][1], "model.safetensors"
    cached = try_to_load_from_cache(repository, file)
    try:
        return cached if isinstance(cached, str) else hf_hub_download(repository, file)
    except OSError as error:
        raise InputError(
            f"can't download {repository} from Hugging Face ({type(error).__name__}); "
            "copy it into the Hugging Face cache, or train with pretrained=false"
        ) from error
