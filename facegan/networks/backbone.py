"""Image encoders that give four feature maps, at strides 4, 8, 16 and 32."""

from collections.abc import Callable

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor, nn

from facegan.errors import InputError


class Backbone(nn.Module):
    """Normalised images (B, 3, S, S) -> four maps (B, C, H, W) with `channels` channels."""

    channels: list[int]
    network: nn.Module


class TorchvisionResNet(Backbone):
    network: torchvision.models.ResNet

    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = torchvision.models.get_model(name)
        self.channels = [self.network.fc.in_features // step for step in (8, 4, 2, 1)]
        del self.network.fc

    def forward(self, images: Tensor) -> list[Tensor]:
        resnet = self.network
        maps = [resnet.maxpool(resnet.relu(resnet.bn1(resnet.conv1(images))))]
        for stage in (resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4):
            maps.append(stage(maps[-1]))
        return maps[1:]


class TimmFeatures(Backbone):
    def __init__(self, name: str) -> None:
        super().__init__()
        network = timm.create_model(name, features_only=True, out_indices=(1, 2, 3, 4))
        self.channels = network.feature_info.channels()
        self.network = network

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.network(images)


# name -> how to build it, and the Hugging Face repository of its ImageNet weights
BACKBONES: dict[str, tuple[Callable[[str], Backbone], str]] = {
    "resnet50": (TorchvisionResNet, "timm/resnet50.a1_in1k"),
    "resnet18": (TorchvisionResNet, "timm/resnet18.a1_in1k"),
    "mobilenetv3_small_100": (TimmFeatures, "timm/mobilenetv3_small_100.lamb_in1k"),
    "mobilenetv3_large_100": (TimmFeatures, "timm/mobilenetv3_large_100.ra_in1k"),
}


def build_backbone(name: str) -> Backbone:
    return BACKBONES[name][0](name).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_imagenet_weights(backbone: Backbone, name: str) -> None:
    """Downloads them once; later calls make no request."""
    repository, file = BACKBONES[name][1], "model.safetensors"
    cached = try_to_load_from_cache(repository, file)
    try:
        weights = load_file(cached if isinstance(cached, str) else hf_hub_download(repository, file))
    except OSError as error:
        raise InputError(
            f"can't download {repository} from Hugging Face ({type(error).__name__}); "
            "copy it into the Hugging Face cache, or train with pretrained=false"
        ) from error
    backbone.network.load_state_dict({key: weights[key] for key in backbone.network.state_dict()})
