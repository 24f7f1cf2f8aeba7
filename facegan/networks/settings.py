"""A generator's architecture."""

from dataclasses import dataclass, field

from facegan.errors import InputError, require_one_of, require_within
from facegan.facemodel.fitting import GUIDED_ITERATIONS
from facegan.networks.frozen_encoder import ENCODERS
from facegan.networks.graph_conv import CONVOLUTIONS
from facegan.networks.templates import TEMPLATES


@dataclass
class GeneratorSettings:
    """The generator's architecture: the `model.*` settings. The defaults are those of `model=small`."""

    backbone: str = "mobilenetv3_small_100"  # any timm model that gives feature maps
    template: str = "face"
    image_size: int = 113
    blocks: int = 2
    widths: list[int] = field(default_factory=lambda: [96, 48, 32, 16])  # one per block; spare ones are ignored
    octaves: int = 3  # of the sines that tell a block which vertex it is at
    offset_mm: float = 4.0  # what an output of 1 moves a vertex by in the first block; halved at each level
    locator: int = 0  # the width of the part that finds the landmarks itself; 0 takes them as they come
    landmark_iterations: int = GUIDED_ITERATIONS  # Gauss-Newton steps of the fit to a locator's landmarks
    conv: str = "graph"  # the graph convolution in the blocks
    dense: int = 0  # the width of the stage that refines the fit with 446 points and a pinhole camera; 0 has none
    dense_iterations: int = 2
    dense_channels: list[int] = field(default_factory=lambda: [32, 48, 128])  # of its maps, at strides 4, 8 and 16
    # What learnt on renders is too sure of itself on photos, so its evidence of identity is divided by this.
    temperature: float = 5.0
    temper_in_training: bool = False  # for training on photos
    encoder: str | None = None  # a frozen pretrained network whose features the dense stage also gets
    freeze_first_stage: bool = False  # train only the dense stage and the blocks

    def __post_init__(self) -> None:
        require_one_of("model.conv", self.conv, CONVOLUTIONS)
        require_one_of("model.template", self.template, TEMPLATES)
        require_within("model.image_size", self.image_size, 33, 1024)
        require_within("model.blocks", self.blocks, 1, 16)
        require_within("model.octaves", self.octaves, 0, 10)
        require_within("model.offset_mm", self.offset_mm, 1e-3, 1e3)
        require_within("model.locator", self.locator, 0, 1024)
        require_within("model.dense", self.dense, 0, 1024)
        require_within("model.dense_iterations", self.dense_iterations, 1, 8)
        require_within("model.landmark_iterations", self.landmark_iterations, 1, 16)
        require_within("model.temperature", self.temperature, 1, 1000)
        if len(self.dense_channels) != 3 or min(self.dense_channels) < 1:
            raise InputError(f"model.dense_channels={self.dense_channels} must be three positive numbers")
        require_one_of("model.encoder", self.encoder, (None, *ENCODERS))
        if self.dense and (not self.locator or self.image_size % 2):
            raise InputError("model.dense needs a model.locator and an even model.image_size")
        if (self.encoder or self.freeze_first_stage) and not self.dense:
            raise InputError("model.encoder and model.freeze_first_stage need model.dense")
        if self.locator and self.template != "face":
            raise InputError("model.locator needs model.template=face")
        if len(self.widths) < self.blocks:
            raise InputError(f"model.widths={self.widths} needs a width for each of the {self.blocks} blocks")
        for width in self.widths:
            require_within("model.widths", width, 1, 2048)
