"""The generator, its discriminator and their losses as a Lightning module."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from facegan.config import loss_preset
from facegan.data.examples import Example
from facegan.errors import InputError
from facegan.facemodel.face import FaceModel
from facegan.losses.objective import Objective
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.discriminator import Discriminator
from facegan.networks.generator import Generator, GeneratorSettings, Reconstruction
from facegan.networks.hardware import avoid_triton_products
from facegan.training.datamodule import FaceDataModule
from facegan.training.optim import JointOptimizer, cosine
from facegan.training.validation import validation_errors

MAX_SKIPPED_IN_A_ROW = 50
_FEATURE_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_ADAM = partial(torch.optim.Adam, lr=3e-3, betas=(0.9, 0.99), fused=True)
_DISCRIMINATOR_ADAM = partial(_ADAM, lr=1e-3, betas=(0.5, 0.99))


class ReconstructionGAN(pl.LightningModule):
    """Trains a generator on batches of `Example`s, and logs `train/*` and `val/*`.

    Args:
        model: A `Generator`, its settings, or a checkpoint: a path or "release". By default `model=small`.
        loss: The name of a `loss=` config, or `Objective`'s terms by name, or a function from the generator to an
            `Objective`. By default the config that suits the model.
        optimizer: Takes parameter groups and returns the generator's optimiser, as `partial(AdamW, lr=1e-3)` does.
        scheduler: Takes the optimiser, and `total_steps` if it has that argument. It is stepped after every step.
        discriminator_optimizer: As `optimizer`. There is a discriminator if the `adversarial` loss has a weight.
        backbone_lr: The backbone's learning rate; by default a tenth of the optimiser's.
        pretrained: Whether to load timm's pretrained weights into the backbone.
        face_model: The state dict of the face model for a generator built from settings; by default the embedded one.
    """

    skipped: Tensor  # steps that never reached the weights
    skipped_in_a_row: Tensor

    def __init__(
        self,
        model: Generator | GeneratorSettings | Mapping[str, Any] | Checkpoint | str | Path | None = None,
        loss: str | Mapping[str, Any] | Callable[[Generator], Objective] | None = None,
        optimizer: Callable[..., Optimizer] = _ADAM,
        scheduler: Callable[..., LRScheduler] | None = cosine,
        discriminator_optimizer: Callable[..., Optimizer] = _DISCRIMINATOR_ADAM,
        backbone_lr: float | None = None,
        pretrained: bool = False,
        face_model: Mapping[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        start = _as_checkpoint(model, face_model)
        self.generator, self.trained_on = start.generator, start.trained_on
        settings, template = self.generator.settings, self.generator.template
        if pretrained:
            self.generator.backbone.load_pretrained()
        plain = "face" if template.corresponds else "paper"
        loss = loss or ("dense" if settings.dense else "first_stage" if settings.locator else plain)
        loss = loss_preset(loss) if isinstance(loss, str) else loss
        self.objective = loss(self.generator) if callable(loss) else Objective(self.generator, **loss)
        adversarial = "adversarial" in self.objective.weights
        self.discriminator = Discriminator(template.graph(settings.blocks - 1), template.rest) if adversarial else None
        self.make_optimizer, self.make_discriminator_optimizer = optimizer, discriminator_optimizer
        self.make_scheduler, self.backbone_lr = scheduler, backbone_lr
        self.feature_type: torch.dtype | None = None
        self._losses: dict[str, Tensor] = {}  # of the latest batch
        self.register_buffer("skipped", torch.tensor(0))
        self.register_buffer("skipped_in_a_row", torch.tensor(0))
        self.train()

    def forward(self, batch: Example) -> Reconstruction:
        """The only call of the generator. Mixed precision applies to its features, never to coordinates."""
        with torch.autocast(self.device.type, enabled=False):
            features = batch.features if batch.features.numel() else None
            precision = self.feature_type or False
            return self.generator(
                batch.image, batch.landmarks, precision, batch.error_mm, batch.given_focal_px, features
            )

    def compute_losses(self, batch: Example) -> tuple[Tensor, dict[str, Tensor]]:
        """The scalar to backpropagate for both networks, and each unweighted loss by name."""
        with torch.autocast(self.device.type, enabled=False):
            loss, values = self.objective(self.generator, self(batch), batch, self.discriminator)
        # A loss that isn't finite must spoil the gradients too: ranks share those, so they all skip the step.
        return loss * torch.where(loss.isfinite(), 1, torch.nan), values

    def setup(self, stage: str) -> None:
        if self.trainer.precision in ("bf16-true", "16-true"):
            raise InputError(f"precision={self.trainer.precision} is too coarse for coordinates; use bf16-mixed")
        avoid_triton_products()
        self.feature_type = _FEATURE_TYPES.get(self.trainer.precision)
        if stage == "fit" and isinstance(data := getattr(self.trainer, "datamodule", None), FaceDataModule):
            self.trained_on |= data.fingerprints()

    def on_train_start(self) -> None:
        for config in self.trainer.lr_scheduler_configs:  # a resumed run may have another `max_steps`
            if isinstance(own := config.scheduler, LambdaLR):
                for group, base, factor in zip(own.optimizer.param_groups, own.base_lrs, own.lr_lambdas, strict=True):
                    group["lr"] = base * factor(own.last_epoch)

    def training_step(self, batch: Example, batch_idx: int) -> Tensor:
        # Dropout and noise are a function of the seed and the step, as the batches are, so that resuming is exact.
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(hash((torch.initial_seed(), self.trainer.fit_loop.total_batch_idx, self.global_rank)))
            loss, self._losses = self.compute_losses(batch)
        return loss

    def validation_step(self, batch: Example, batch_idx: int) -> dict[str, Any]:
        reconstruction = self(batch)
        with torch.autocast(self.device.type, enabled=False):
            errors = validation_errors(self.generator, reconstruction, batch, with_baseline=self.global_step == 0)
        self.log_dict(
            {f"val/{name}": value for name, value in errors.items()}, batch_size=len(batch.image), sync_dist=True
        )
        self.log("step", float(self.global_step), reduce_fx="max", batch_size=1, sync_dist=True)
        return {"reconstruction": reconstruction}

    def configure_optimizers(self) -> Any:
        """One `JointOptimizer`, with the groups `generator`, `backbone` and `discriminator`, less frozen parameters."""
        backbone = set(self.generator.backbone.parameters())
        others = [p for p in (*self.generator.parameters(), *self.objective.parameters()) if p not in backbone]
        optimizers = [self.make_optimizer(_groups(generator=others, backbone=self.generator.backbone.parameters()))]
        for group in optimizers[0].param_groups:
            if group["name"] == "backbone":
                group["lr"] = group["lr"] / 10 if self.backbone_lr is None else self.backbone_lr
        if self.discriminator and (groups := _groups(discriminator=self.discriminator.parameters())):
            optimizers.append(self.make_discriminator_optimizer(groups))
        optimizer, make = JointOptimizer(optimizers), self.make_scheduler
        if make is None:
            return optimizer
        if "total_steps" in inspect.signature(make).parameters.keys() - getattr(make, "keywords", {}).keys():
            make = partial(make, total_steps=self.trainer.estimated_stepping_batches)
        schedule = {"scheduler": make(optimizer), "interval": "step"}
        if isinstance(schedule["scheduler"], ReduceLROnPlateau):
            schedule["monitor"], every = "val/error_mm", self.trainer.val_check_interval
            schedule |= {"frequency": every} if isinstance(every, int) else {"interval": "epoch"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        norm = self.clip_or_skip(optimizer, gradient_clip_val, by_value=gradient_clip_algorithm == "value")
        step, every = self.global_step + 1, self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if step in (1, self.trainer.max_steps) or (every and step % every == 0):
            self._log_step(step, {**self._losses, "gradient_norm": norm, "lr": optimizer.param_groups[0]["lr"]})

    def _log_step(self, step: int, values: Mapping[str, Any]) -> None:
        """Not at every step: reading a value waits for the device, and `log` costs about a millisecond for each."""
        metrics = {f"train/{name}": float(value) for name, value in {**values, "skipped": self.skipped}.items()}
        for name, value in metrics.items():
            self.log(name, torch.tensor(value), prog_bar=name == "train/loss", logger=False)
        for logger in self.loggers:  # through `log`, the steps would be numbered from 0
            logger.log_metrics(metrics, step)
            logger.save()
        if (count := int(self.skipped_in_a_row)) >= MAX_SKIPPED_IN_A_ROW:
            raise InputError(f"{count} steps in a row gave a non-finite loss; check the data and optimizer.lr")

    def clip_or_skip(self, optimizer: Optimizer, limit: float | None, by_value: bool = False) -> Tensor:
        """Clips each network's gradient, and cancels the step if one isn't finite. Returns the generator's norm."""
        critic = set(self.discriminator.parameters()) if self.discriminator else set()
        trained = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        networks = [[p for p in trained if p not in critic], [p for p in trained if p in critic]]
        networks = [own for own in networks if own]
        norms = [nn.utils.get_total_norm([p.grad for p in own]) for own in networks]
        for parameters, norm in zip(networks, norms, strict=True):
            if limit and by_value:
                nn.utils.clip_grad_value_(parameters, limit)
            elif limit:
                nn.utils.clip_grads_with_norm_(parameters, limit, norm)
        bad = ~sum(norms[1:], norms[0]).isfinite()
        self.skipped += bad
        self.skipped_in_a_row.add_(1).mul_(bad)
        if all(group.get("fused") and "momentum" not in group for group in optimizer.param_groups):
            optimizer.found_inf = bad.float()  # type: ignore[attr-defined]  # fused Adam reads this on the device
        elif bad:
            optimizer.zero_grad()
        return norms[0]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Adds what `load_from_checkpoint` needs, as plain data: nothing in the file names code to import."""
        built_in = {
            name: weight for name, weight in self.objective.weights.items() if name not in self.objective.custom
        }
        checkpoint["trained_on"] = torch.tensor(sorted(self.trained_on), dtype=torch.int64)
        checkpoint.setdefault("hyper_parameters", {}).update(
            model=asdict(self.generator.settings),
            loss=(built_in or {"chamfer": 1.0}) | {"edge_centre": self.objective.edge_centre},  # it needs one
            face_model=dict(self.generator.face_model.state_dict()),
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.trained_on |= frozenset(checkpoint["trained_on"].tolist())
        for name in checkpoint["state_dict"].keys() - self.state_dict().keys():
            if name.startswith("objective."):  # of a custom loss, which the file can't bring back
                del checkpoint["state_dict"][name]

    def save_generator(self, path: str | Path) -> None:
        """Writes the generator as a safetensors checkpoint, for `Reconstructor`, `facegan.evaluate` and `init=`."""
        Checkpoint(self.generator, self.trained_on).save(Path(path))


def _as_checkpoint(model: Any, face_model: Mapping[str, Tensor] | None) -> Checkpoint:
    if isinstance(model, str | Path):
        return Checkpoint.load(model)
    if not isinstance(model, Generator | Checkpoint):
        arrays = {name: tensor.cpu().numpy() for name, tensor in (face_model or {}).items()}
        settings = GeneratorSettings(**model) if isinstance(model, Mapping) else model
        model = Generator(settings, FaceModel(arrays) if arrays else None)
    return model if isinstance(model, Checkpoint) else Checkpoint(model, frozenset())


def _groups(**parameters: Any) -> list[dict[str, Any]]:
    groups = [{"name": name, "params": [p for p in own if p.requires_grad]} for name, own in parameters.items()]
    return [group for group in groups if group["params"]]
