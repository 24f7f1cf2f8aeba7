"""The generator's and the discriminator's losses, with one backward pass through the discriminator for both."""

import torch
from torch import Tensor

from facegan import losses
from facegan.networks.discriminator import Discriminator

_LEAST_LOGIT = -25.0  # below it the discriminator's loss is flat to rounding, and its gradient would soon underflow


def contest(discriminator: Discriminator, generated: Tensor, true: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """Meshes (B, V, 3) -> the generator's loss, detached, and the discriminator's.

    Going back from the second gives the discriminator its gradient, and `generated` that of `weight` times the first.
    Each loss sees a mesh only through its logit, so their gradients at that mesh differ by a factor, which is known.
    """
    judged = generated.view_as(generated)
    true_logits, logits = discriminator(torch.cat([true, judged])).chunk(2)
    found = logits.detach()
    floored = found.clamp(min=_LEAST_LOGIT)
    factor = -weight * (-found).sigmoid() / floored.sigmoid()
    judged.register_hook(lambda gradient: gradient * factor[:, None, None])
    return losses.adversarial(found), losses.discrimination(true_logits, floored + (logits - found))
