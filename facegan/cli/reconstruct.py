"""facegan reconstruct"""

from dataclasses import fields
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Exit, Option

from facegan.cli.options import CheckpointPath, Device, End, LandmarkerName, OutputFolder, Start
from facegan.cli.startup import limit_library_threads
from facegan.cli.workers import default_worker_count
from facegan.errors import InputError

if TYPE_CHECKING:
    from facegan.cli.face_reader import FaceReader
    from facegan.cli.jobs import Job, Work
    from facegan.inference.results import Saver

_GPU_PROCESSES = 4  # each holds the model and a CUDA context in the GPU's memory
_GPU_BATCH_PHOTOS = 8


def reconstruct(
    context: Context,
    inputs: Annotated[list[Path], Argument(metavar="PHOTO|FOLDER|VIDEO...", show_default=False)],
    output: OutputFolder,
    landmarks: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="68 points, in place of detection: a file for one photo, a folder of files named as the photos, "
            "or what `facegan track` wrote for videos.",
        ),
    ] = None,
    fuse: Annotated[bool, Option("--fuse", help="All the inputs show one person: write one neutral head.")] = False,
    animation: Annotated[
        bool, Option("--animation", help="Write one textured, animated GLB for each person in a video.")
    ] = False,
    mesh_format: Annotated[Literal["glb", "obj", "ply"], Option("--format")] = "glb",
    frame: Annotated[
        Literal["head", "image"],
        Option(help="A head facing forward at a nominal size, or the face lying over the photo in pixels."),
    ] = "head",
    face_only: Annotated[bool, Option("--face-only", help="Write the face alone, not the whole head.")] = False,
    neutral: Annotated[bool, Option("--neutral", help="Write each mesh with no expression.")] = False,
    texture: Annotated[bool, Option(help="Colour the mesh from the photo.")] = True,
    morph_targets: Annotated[bool, Option(help="Put the 52 expressions in each GLB.")] = False,
    maps: Annotated[bool, Option("--maps", help="Write depth, normal and mask maps beside each mesh.")] = False,
    parameters: Annotated[
        bool, Option("--parameters", help="Write identity, expression, gaze and camera beside each mesh, as JSON.")
    ] = False,
    overlay: Annotated[bool, Option(help="Also draw the meshes over the photo or video.")] = False,
    every: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Save a mesh for every Nth frame; 0 saves none. [default: 1; 0 if animating]"),
    ] = None,
    smooth: Annotated[bool, Option(help="Take the jitter out of a video.")] = True,
    focal_px: Annotated[
        float | None,
        Option(help="The camera's focal length in pixels. [default: from EXIF, or estimated]"),
    ] = None,
    start: Start = 0,
    end: End = None,
    fps: Annotated[
        float | None,
        Option(metavar="RATE", min=0.01, max=1000, help="Take a folder of numbered images as a video at this rate."),
    ] = None,
    landmarker: LandmarkerName = "mediapipe",
    checkpoint: CheckpointPath = "release",
    device: Device = "auto",
    jobs: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Inputs to work on at once. [default: one for each core; with a GPU, up to 4]"),
    ] = None,
) -> None:
    """Turn every face in photos and videos into a 3D head."""
    options = SimpleNamespace(**{**locals(), "context": None})
    limit_library_threads()
    from facegan.cli.face_reader import is_video
    from facegan.cli.inputs import input_files
    from facegan.cli.jobs import run_jobs
    from facegan.cli.results import Results
    from facegan.inference.results import FACES_FILE
    from facegan.io.images import PHOTO_SUFFIXES
    from facegan.io.suffixes import VIDEO_SUFFIXES

    files = input_files(inputs, PHOTO_SUFFIXES + VIDEO_SUFFIXES, "photos or videos", output, fps is not None)
    if landmarks and not landmarks.is_dir() and len(files) > 1:
        raise InputError(f"--landmarks {landmarks} is for one photo; for several, name a folder of such files")
    if animation and fuse:
        raise InputError("--animation already fuses each person's views, so leave out --fuse")
    if animation and not any(map(is_video, files)):
        raise InputError("--animation needs a video")
    saver, reader = _saver(options), _reader(options)
    if fuse:
        _fuse(files, reader, saver, options, context.params)
        return

    def table_of(path: Path, name: str) -> Path:
        return output / name / FACES_FILE if is_video(path) else output / f"{name}.{FACES_FILE}"

    results = Results(output, table_of, context.params, lambda path: is_video(path) and [path] != inputs)
    on_gpu = reader.model.estimator.device != "cpu"
    run_jobs(
        files,
        partial(_work, reader, saver, output),
        results,
        reader.partners,
        start_work=partial(_start_work, options),
        processes=jobs or (min(default_worker_count(), _GPU_PROCESSES) if on_gpu else None),
        batch_size=_GPU_BATCH_PHOTOS if on_gpu and not any(map(is_video, files)) else 1,
    )


def _saver(options: SimpleNamespace) -> Saver:
    """`options` are the command's arguments."""
    from facegan.inference.results import Saver

    named: dict[str, Any] = {field.name: getattr(options, field.name) for field in fields(Saver)}
    named["every"] = int(not options.animation) if options.every is None else options.every
    return Saver(**named)


def _reader(options: SimpleNamespace) -> FaceReader:
    """Load the models in this process."""
    from facegan.cli.face_reader import FaceReader
    from facegan.inference.reconstructor import Reconstructor

    checkpoint, device, landmarker = options.checkpoint, options.device, options.landmarker
    model = Reconstructor.from_pretrained(checkpoint, device, landmarker, focal_px=options.focal_px)
    if not options.landmarks:
        model.landmarker  # noqa: B018  a failed download is then reported once, not for every file
    return FaceReader(model, options.landmarks, options.start, options.end, options.fps, options.smooth)


def _start_work(options: SimpleNamespace) -> Work:
    return partial(_work, _reader(options), _saver(options), options.output)


def _work(reader: FaceReader, saver: Saver, output: Path, job: Job) -> str:
    from facegan.cli.face_reader import is_video

    if is_video(job.path):
        return saver.video(*reader.video(job), output / job.name)
    return saver.photo(reader.photo(job), output, job.name)


def _fuse(
    files: list[Path], reader: FaceReader, saver: Saver, options: SimpleNamespace, settings: dict[str, object]
) -> None:
    from facegan.cli.jobs import run_jobs, warnings_in_one_line
    from facegan.cli.results import Results
    from facegan.inference.face import Face
    from facegan.inference.fusion import fuse_faces, warn_of_strangers
    from facegan.inference.results import FACES_FILE

    inputs, output = options.inputs, options.output
    views: dict[Path, list[Face]] = {}
    failure = None
    try:
        run_jobs(files, lambda job: views.update({job.path: reader.views(job)}), partners=reader.partners)
    except Exit as reported:  # the other inputs still give a head
        failure = reported
    if views:
        with warnings_in_one_line():
            warn_of_strangers([own[0] for own in views.values()], list(map(str, views)))
        name = inputs[0].resolve().name if inputs[0].is_dir() else inputs[0].stem
        fused, (first, *others) = fuse_faces([face for own in views.values() for face in own]), views
        results = Results(output, lambda _, name: output / f"{name}.fused.{FACES_FILE}", settings, lambda _: False)
        record, _ = results.place(first, name, [], fused_with=others)
        with results.writing(first, record):
            print(saver.photo([fused], output, f"{record.name}.fused"))
    if failure:
        raise failure
