"""The GAN as a Lightning module with two optimisers."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from facegan.data.examples import Example
from facegan.errors import InputError
from facegan.geometry.graph import MeshGraph
from facegan.networks.discriminator import Discriminator
from facegan.networks.generator import Generator, Reconstruction
from facegan.networks.hardware import use_mixed_precision
from facegan.training.contest import contest
from facegan.training.locating import locating_losses
from facegan.training.objective import Objective
from facegan.training.settings import TrainSettings

MAX_SKIPPED_IN_A_ROW = 50


class ReconstructionGAN(pl.LightningModule):
    skipped: Tensor  # batches that never reached the weights
    skipped_in_a_row: Tensor

    def __init__(self, generator: Generator, settings: TrainSettings) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.settings = generator, settings
        template = generator.template
        self.objective = Objective(settings.loss, template, MeshGraph(generator.face_model.triangle_levels[-1]))
        last_graph = template.graph(settings.model.blocks - 1)
        self.discriminator = Discriminator(last_graph, template.rest) if settings.loss.adversarial else None
        self.register_buffer("skipped", torch.tensor(0))
        self.register_buffer("skipped_in_a_row", torch.tensor(0))

    def forward(self, batch: Example) -> Reconstruction:
        mixed = use_mixed_precision(self.settings.trainer.precision, self.device)
        return self.generator(batch.image, batch.landmarks, mixed, batch.error_mm)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        rates = self.settings.optimiser

        def adam(*parts: tuple[Iterable[Tensor], float], momentum: float) -> torch.optim.Optimizer:
            groups = [{"params": list(parameters), "lr": rate, "peak_lr": rate} for parameters, rate in parts]
            return torch.optim.Adam(groups, betas=(momentum, 0.99), fused=True)

        heads = (weights for name, weights in self.generator.named_parameters() if not name.startswith("backbone."))
        optimisers = [
            adam((heads, rates.rate), (self.generator.backbone.parameters(), rates.backbone_rate), momentum=0.9)
        ]
        if self.discriminator:
            optimisers.append(adam((self.discriminator.parameters(), rates.discriminator_rate), momentum=0.5))
        return optimisers

    def compute_gradients(
        self, batch: Example, backward: Callable[[Tensor], object] = Tensor.backward
    ) -> dict[str, Tensor]:
        """Both networks' gradients, from one pass each way. Returns the losses."""
        reconstruction = self(batch)
        terms, true_meshes = self.objective(reconstruction, batch)
        terms |= locating_losses(self.generator, reconstruction, batch)
        judged = {}
        if self.discriminator:
            weight = self.settings.loss.adversarial
            terms["adversarial"], judged["discriminator"] = contest(
                self.discriminator, reconstruction.after[-1], true_meshes, weight
            )
        total = self.objective.total(terms)
        both = total + judged.get("discriminator", 0)
        # A loss that isn't finite spoils the gradients for certain. Ranks share those, so they all skip the batch.
        backward(both * torch.where(both.isfinite(), 1, torch.nan))
        return {name: value.detach() for name, value in {"loss": total, **terms, **judged}.items()}

    def prepare_update(self, optimisers: Sequence[torch.optim.Optimizer], step: int) -> Tensor:
        """Clips the gradients, and sets the rates and whether to skip. Returns the generator's norm before clipping."""
        networks = [self.generator, *([self.discriminator] if self.discriminator else [])]
        limit = self.settings.optimiser.clip_norm
        norms = torch.stack([torch.nn.utils.clip_grad_norm_(network.parameters(), limit) for network in networks])
        bad = ~norms.isfinite().all()
        self.skipped += bad
        self.skipped_in_a_row.add_(1).mul_(bad)
        for optimiser in optimisers:
            # Fused Adam reads this on the device, and then leaves the weights and its own state untouched.
            optimiser.found_inf = bad.float()  # type: ignore[attr-defined]
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * self._schedule(step)
        return norms[0]

    def training_step(self, batch: Example) -> dict[str, Tensor]:
        optimisers = self.trainer.optimizers
        self.zero_grad()
        values = self.compute_gradients(batch, self.manual_backward)
        norm = self.prepare_update(optimisers, self.global_step)
        # Lightning counts steps taken through its wrappers, so only one is used: `max_steps` counts batches.
        wrapped = self.optimizers()
        (wrapped[0] if isinstance(wrapped, list) else wrapped).step()
        for optimiser in optimisers[1:]:
            optimiser.step()
        return {**values, "gradient_norm": norm, "skipped": self.skipped.clone()}

    def on_train_batch_end(self, *_: Any) -> None:
        # Reading the count waits for the device, so it is read only when the losses are.
        if self.settings.logs_at(self.global_step) and self.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW:
            raise InputError(
                f"{int(self.skipped_in_a_row)} batches in a row gave a non-finite loss; "
                "check the data and optimiser.rate"
            )

    def validation_step(self, batch: Example) -> dict[str, Any]:
        return {"reconstruction": self(batch)}

    def _schedule(self, step: int) -> float:
        """A linear warm-up, then half a cosine down to 0."""
        warm = min(1, (step + 1) / (self.settings.optimiser.warmup_steps + 1))
        return warm * (1 + math.cos(math.pi * step / self.settings.max_steps)) / 2
