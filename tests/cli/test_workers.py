"""Several inputs are worked on at once, and a stopped run keeps every finished result."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

from facegan.cli.face_reader import FaceReader
from facegan.cli.jobs import run_jobs
from facegan.cli.results import Results
from facegan.errors import InputError
from facegan.io.atomic import replacing

WORK = """
import os, time
from pathlib import Path
from facegan.errors import InputError
from facegan.io.atomic import replacing

def start():
    def work(job):
        with replacing(Path("out", job.name)) as partial:
            partial.write_text(str(os.getpid()))
            Path(job.name + ".begun").touch()
            if job.name == "bad":
                raise InputError("no face")
            if job.name == "crash":
                os._exit(1)
            time.sleep(60 * (job.name == "slow"))
    return work
"""


@pytest.fixture
def run(monkeypatch):
    """This process takes the first file and holds it until a worker has begun the last. It then calls `then`."""
    Path("work_in_a_worker.py").write_text(WORK)
    monkeypatch.syspath_prepend(Path.cwd())
    start = __import__("work_in_a_worker").start

    def run(names, then=lambda: None, processes=2):
        def work(job):
            deadline = time.monotonic() + 60
            while processes > 1 and not Path(f"{names[-1]}.begun").exists():
                if time.monotonic() > deadline:
                    raise InputError("no worker came")
                time.sleep(0.01)
            with replacing(Path("out", job.name)) as partial:
                partial.write_text(str(os.getpid()))
                then()

        files = [Path(f"{name}.mp4") for name in names]
        for file in files:
            file.write_text(file.name)
        results = Results(Path("out"), lambda _, name: Path("out", name), {})
        run_jobs(files, work, results, start_work=start, processes=processes)

    return run


def written():
    return {path.name: int(path.read_text()) for path in Path("out").glob("[!.]*")}


def test_a_worker_shares_the_files_and_its_failures_stop_nothing(run, capsys):
    with pytest.raises(typer.Exit):
        run(["a", "bad", "b", "crash"])
    assert written().keys() == {"a", "b"} and written()["a"] == os.getpid() != written()["b"]
    errors = capsys.readouterr().err
    assert "bad.mp4: no face" in errors and "crash.mp4: its process" in errors and "2 of 4 files failed" in errors


def test_a_stopped_run_loses_only_the_files_in_hand(run, capsys):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(["a", "b", "slow"], stop)
    assert written().keys() == {"b"} and not list(Path("out").glob("*.partial"))
    run(["a", "b", "slow"], processes=1)
    assert written().keys() == {"a", "b", "slow"} and capsys.readouterr().out.count("skipped") == 1


def test_a_process_takes_a_batch_of_photos_at_once_and_a_bad_one_spoils_no_other(reconstructor, portrait, monkeypatch):
    files, found, sizes = [Path(f"{number}.png") for number in range(5)], {}, []
    for number, file in enumerate(files):
        Image.fromarray(np.roll(portrait, 10 * number, axis=1)).save(file)
    files[4].write_text("not a photo")
    batch, reader = reconstructor.batch, FaceReader(reconstructor, None, 0, None, None, True)
    monkeypatch.setattr(reconstructor, "batch", lambda images, *rest: sizes.append(len(images)) or batch(images, *rest))
    with pytest.raises(typer.Exit):
        run_jobs(files, lambda job: found.update({job.name: reader.photo(job)}), None, reader.partners, batch_size=3)
    assert sizes == [3, 2, 1, 1]
    np.testing.assert_allclose(np.diff([faces[0].landmarks[:, 0].mean() for faces in found.values()]), [10] * 3, atol=1)
