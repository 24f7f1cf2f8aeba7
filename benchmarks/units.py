"""The yardstick of speed: a unit is one eager float32 pass of torchvision's ResNet-50 at 224×224, on one thread."""

import time
from collections.abc import Callable
from functools import cache


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def unit_seconds() -> float:
    """One pass, timed now. It sets torch to one thread."""
    return cpu_seconds(_warm_pass())


@cache
def _warm_pass() -> Callable[[], object]:
    import torch  # a process that measures its children's memory must stay small
    import torchvision

    torch.set_num_threads(1)
    resnet, picture = torchvision.models.resnet50().eval(), torch.randn(1, 3, 224, 224)
    one_pass = torch.inference_mode()(lambda: resnet(picture))
    one_pass()
    return one_pass
