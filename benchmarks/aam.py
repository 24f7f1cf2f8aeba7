"""python -m benchmarks.aam IMM_FRONTAL LFPW MENPOFIT_PYTHON [--quick]

Accuracy and speed of the AAM beside menpofit's, from the same starts, taking turns on each photo, on one thread.
LFPW holds train/ and test/. docs/aam.md says how to make menpofit's environment. --quick is for the times:
it takes a quarter of LFPW, which gives models of the same size. Times are CPU time.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.annotated import Annotated
from facegan.aam import AAM, Fitter
from facegan.aam.methods import METHODS
from facegan.io.images import read_image

Ask = Callable[..., Any]
SIZE, SHAPE_MODES, TEXTURE_MODES, ITERATIONS = 64, 13, 23, 20
SIMULTANEOUS, WIBERG = "SimultaneousInverseCompositional", "WibergInverseCompositional"
GREY = {"features": "no_op", "scales": [1], "shape_modes": SHAPE_MODES, "texture_modes": TEXTURE_MODES}
SIFT = {"features": "fast_dsift", "scales": [0.5, 1], "shape_modes": [5, 20], "texture_modes": [30, 150]}


def compare(title: str, test: Annotated, ask: Ask, iterations: Any, fitters: dict[str, Fitter]) -> None:
    starts = test.starts(next(iter(fitters.values())).aam)
    shapes: dict[str, list] = {name: [] for name in ("menpofit", *fitters)}
    seconds: dict[str, list[float]] = {name: [] for name in shapes}
    for photo, start in zip(test.photos, starts, strict=True):
        answer, image = ask(photo=str(photo), start=start.tolist(), iterations=iterations), read_image(photo)
        shapes["menpofit"].append(answer["shape"])
        seconds["menpofit"].append(answer["seconds"])
        for name, fitter in fitters.items():
            began = time.process_time()
            shapes[name].append(fitter.fit(image, start).shape.numpy())
            seconds[name].append(time.process_time() - began)
    print(f"{title}: {len(starts)} photos")
    for name, fitted in shapes.items():
        errors, milliseconds = test.errors(np.array(fitted)), 1e3 * np.median(seconds[name])
        print(f"  {name:24} median {np.median(errors):.2f}%, mean {errors.mean():.2f}%, {milliseconds:.0f} ms a fit")


def time_an_iteration(test: Annotated, ask: Ask, aam: AAM) -> None:
    """The time of 22 iterations less that of 2, so that preparing the image isn't counted for either."""
    images, starts = [read_image(photo) for photo in test.photos[:32]], test.starts(aam)[:32]
    short, long = (Fitter(aam, iterations=count, prior=0, search=False) for count in (2, 22))

    def ours(*arguments: Any) -> float:
        times = []
        for fitter in (short, long):
            began = time.process_time()
            fitter.fit(*arguments)
            times.append(time.process_time() - began)
        return (times[1] - times[0]) / 20

    rounds = []
    for photo, image, start in list(zip(test.photos, images, starts, strict=False))[:16]:
        few, many = (ask(photo=str(photo), start=start.tolist(), iterations=count) for count in (2, 22))
        theirs = (many["seconds"] - few["seconds"]) / (many["iterations"] - few["iterations"])
        rounds.append([theirs, ours(image, start), ours(images, starts) / len(images)])
    theirs, single, batched = 1e3 * np.median(rounds, axis=0)
    print(f"A simultaneous iteration: menpofit {theirs:.2f} ms; facegan {single:.2f} ms ({theirs / single:.1f} times),")
    print(f"  and {batched:.3f} ms an image in a batch of {len(images)} ({theirs / batched:.1f} times)")


def main(imm_folder: Path, lfpw_folder: Path, python: str, quick: bool) -> None:
    torch.set_num_threads(1)
    command, pipe = [python, str(Path(__file__).with_name("menpofit_peer.py"))], subprocess.PIPE
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=one_thread) as peer:

        def ask(**request: Any) -> Any:
            assert peer.stdin and peer.stdout
            print(json.dumps(request), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        def build_peer(train: Annotated, **settings: Any) -> dict:
            return ask(photos=list(map(str, train.photos)), shapes=train.shapes.tolist(), **settings)

        imm = Annotated.read(imm_folder)
        held_out = np.arange(len(imm.photos)) % 10 % 3 == 1  # three of each person's ten photos
        train, test = imm[~held_out], imm[held_out]
        grey = AAM.build(train.photos, train.shapes, "grey", [SIZE], SHAPE_MODES, TEXTURE_MODES)
        diagonal = SIZE * float((grey.mean_shape.amax(0) - grey.mean_shape.amin(0)).norm())
        pixels = build_peer(train, diagonal=diagonal, algorithm=SIMULTANEOUS, **GREY)["pixels"]
        print(f"Pixels in the grey models: menpofit {pixels}, facegan {len(grey.levels[0].frame.cells)}")
        fitters = {
            "facegan, equal settings": Fitter(grey, iterations=ITERATIONS, prior=0, search=False),
            "facegan, defaults": Fitter(AAM.build(train.photos, train.shapes)),
        }
        compare("IMM, known people in other photos", test, ask, ITERATIONS, fitters)
        time_an_iteration(test, ask, grey)

        parts = (Annotated.read(lfpw_folder / name) for name in ("train", "test"))
        train, test = (part[np.arange(len(part.photos)) % (4 if quick else 1) == 0] for part in parts)
        began = time.process_time()
        aam = AAM.build(train.photos, train.shapes)
        ours, theirs = time.process_time() - began, build_peer(train, diagonal=150, algorithm=WIBERG, **SIFT)["seconds"]
        print(f"Building from {len(train.photos)} of LFPW's photos: menpofit {theirs:.0f} s, facegan {ours:.0f} s")
        others = {} if quick else {name: Fitter(aam, name) for name in METHODS if name != "simultaneous"}
        compare("LFPW's test photos", test, ask, [20, 10], {"facegan, defaults": Fitter(aam), **others})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], "--quick" in sys.argv[4:])
