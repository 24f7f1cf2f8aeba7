"""A pretrained vision transformer that is never trained here. Its weights come from Hugging Face, not a checkpoint."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm

from facegan.networks.weights_file import hub_file

ENCODERS = {"dinov2_small": "vit_small_patch14_dinov2.lvd142m"}  # facegan's name -> timm's
FEATURE_STEP = 1 / 16  # features are multiples of this, so a cache of bytes holds them exactly

_INPUT_SIZE = 196  # pixels
_LAYERS = (3, 6, 9)  # counted from 0


class FrozenEncoder(nn.Module):
    """Normalised images (B, 3, S, S) -> (B, 14, 14, channels): three layers' patch tokens, in `FEATURE_STEP`s."""

    def __init__(self, name: str) -> None:
        import timm

        super().__init__()
        source = {"file": hub_file(f"timm/{ENCODERS[name]}")}  # by itself, timm would ask the hub on every load
        network: Any = timm.create_model(
            ENCODERS[name], pretrained=True, pretrained_cfg_overlay=source, img_size=_INPUT_SIZE
        )
        network.prune_intermediate_layers(list(_LAYERS), prune_norm=True)
        self.network: Any = network
        self.channels: int = len(_LAYERS) * network.embed_dim
        self.requires_grad_(False)
        self.register_state_dict_post_hook(_leave_out_weights)
        self.register_load_state_dict_pre_hook(_keep_own_weights)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        images = interpolate(images, _INPUT_SIZE, mode="bilinear")
        layers = self.network.forward_intermediates(images, list(_LAYERS), output_fmt="NLC", intermediates_only=True)
        tokens = torch.cat([layer_norm(layer.float(), layer.shape[-1:]) for layer in layers], dim=2)
        return (tokens / FEATURE_STEP).round().clamp(-127, 127).unflatten(1, self.network.patch_embed.grid_size)


def _leave_out_weights(encoder: FrozenEncoder, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name in encoder.network.state_dict(prefix=f"{prefix}network."):
        del state[name]


def _keep_own_weights(encoder: FrozenEncoder, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    state.update(encoder.network.state_dict(prefix=f"{prefix}network."))
