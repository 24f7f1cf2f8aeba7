"""The types and ranges of `configs/train.yaml`, which holds the defaults."""

from dataclasses import dataclass, field

from facegan.data.catalogue import DataSettings
from facegan.errors import InputError, require_one_of, require_within
from facegan.networks.generator import GeneratorSettings
from facegan.networks.hardware import PRECISIONS
from facegan.training.objective import LossWeights


@dataclass
class OptimiserSettings:
    rate: float
    backbone_rate: float
    discriminator_rate: float
    warmup_steps: int
    clip_norm: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_within(f"optimiser.{name}", value, 1e-9 if name == "clip_norm" else 0, 1e9)


@dataclass
class TrainerSettings:
    accelerator: str
    precision: str
    workers: int | None
    validate_every: int
    log_every: int
    max_minutes: float | None
    devices: int = 1  # on each node
    nodes: int = 1

    @property
    def processes(self) -> int:
        return self.devices * self.nodes

    def __post_init__(self) -> None:
        require_one_of("trainer.precision", self.precision, PRECISIONS)
        require_within("trainer.devices", self.devices, 1, 64)
        require_within("trainer.nodes", self.nodes, 1, 4096)
        require_within("trainer.workers", self.workers or 0, 0, 256)
        require_within("trainer.validate_every", self.validate_every, 1)
        require_within("trainer.log_every", self.log_every, 1)
        if self.max_minutes is not None:
            require_within("trainer.max_minutes", self.max_minutes, 1e-4, 1e7)


@dataclass
class LoggerSettings:
    wandb: bool
    project: str
    entity: str | None
    offline: bool


@dataclass
class StartSettings:
    """The shares of the training landmarks that aren't the true ones, shaken."""

    detected: float = 0  # as the landmarker gives them
    box: float = 0  # as its detector's box alone suggests them

    def __post_init__(self) -> None:
        require_within("starts.detected", self.detected, 0, 1)
        require_within("starts.box", self.box, 0, 1 - self.detected + 1e-9)


@dataclass
class TrainSettings:
    name: str
    run_dir: str
    resume: str | None
    init: str | None
    pretrained: bool
    seed: int
    max_steps: int
    batch_size: int
    landmark_noise_mm: float
    validation_photos: int
    data: DataSettings
    model: GeneratorSettings
    loss: LossWeights
    optimiser: OptimiserSettings
    trainer: TrainerSettings
    logger: LoggerSettings
    starts: StartSettings = field(default_factory=StartSettings)
    roughen: float = 0
    mix: DataSettings | None = None
    mix_share: float = 0.5

    @property
    def validation_landmarks(self) -> str:
        return "detected" if self.starts.detected else "given"

    def logs_at(self, step: int) -> bool:
        return step % self.trainer.log_every == 0 or step in (1, self.max_steps)

    def __post_init__(self) -> None:
        require_within("seed", self.seed, 0, 2**32 - 1)
        require_within("max_steps", self.max_steps, 1)
        require_within("batch_size", self.batch_size, 1, 65536)
        if self.batch_size % self.trainer.processes:
            raise InputError(
                f"batch_size={self.batch_size} can't be split evenly among {self.trainer.processes} devices"
            )
        require_within("landmark_noise_mm", self.landmark_noise_mm, 0, 20)
        require_within("validation_photos", self.validation_photos, 1)
        require_within("roughen", self.roughen, 0, 1)
        require_within("mix_share", self.mix_share, 0, 1)
