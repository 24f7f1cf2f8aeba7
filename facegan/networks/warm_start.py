"""`init=`: starting a generator from a checkpoint of the same model or of a smaller one."""

from dataclasses import asdict

from facegan.errors import InputError
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.generator import Generator, GeneratorSettings


def warm_start(settings: GeneratorSettings, init: str, first_stage_only: bool = False) -> Checkpoint:
    """A generator with `settings` that has all the weights of the checkpoint `init`, or its first stage's."""
    start = Checkpoint.load(init)
    generator, weights, found = (
        Generator(settings, start.generator.face_model),
        start.generator.state_dict(),
        asdict(start.generator.settings),
    )
    if first_stage_only or (settings.dense and not start.generator.settings.dense):  # the blocks' inputs change
        weights = {name: weight for name, weight in weights.items() if not name.startswith(("blocks.", "dense."))}
        found["offset_mm"] = settings.offset_mm
    own, differing = generator.state_dict(), {key for key, value in asdict(settings).items() if value != found[key]}
    if differing & {"template", "offset_mm"} or any(n not in own or own[n].shape != weights[n].shape for n in weights):
        advice = " ".join(f"model.{key}={found[key]}".replace(" ", "") for key in sorted(differing))
        advice = {"release": "model=release loss=release", "large": "model=large loss=dense"}.get(init, advice)
        raise InputError(f"init={init} doesn't fit in this model; to train it, add {advice}")
    if new := generator.load_state_dict(weights, strict=False).missing_keys:
        print(f"init={init} lacks {len(new)} of the model's {len(own)} tensors, which start untrained: {new[0]}, ...")
    return Checkpoint(generator, start.trained_on)
