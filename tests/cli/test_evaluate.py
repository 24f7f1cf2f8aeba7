import csv
import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def on_photos(tiny, command, aflw_folder):
    data = ["data=aflw2000", f"data.root={aflw_folder}"]
    assert command("train", *tiny, *data, "model.template=face", "max_steps=1", "run_dir=run")[0] == 0
    return ["checkpoint=run", *data, "out_dir=scores"]


def test_scores_are_printed_beside_the_baselines_and_written(command, on_photos):
    status, output, _ = command("evaluate", *on_photos, "limit=2")
    assert status == 0
    assert all(word in output for word in ("CD", "EMD", "NME", "fitted truth", "landmarks given", "sampling floor"))
    results = json.loads(Path("scores/results.json").read_text())
    rows = list(csv.DictReader(Path("scores/samples.csv").read_text().splitlines()))
    assert (results["photos"], results["photos_trained_on"], len(rows)) == (2, 0, 10)
    cd = {system: means["posed"]["cd"] for system, means in results["systems"].items()}
    assert cd["sampling floor"] < cd["landmark fit"] < cd["average face"]
    assert cd["model"] == pytest.approx(cd["landmark fit"], rel=0.1)  # one step from where it started
    assert cd["model"] == pytest.approx(np.mean([float(row["posed_cd"]) for row in rows if row["system"] == "model"]))


def test_training_photos_are_refused_even_under_other_names(command, on_photos, aflw_folder):
    for split in ("train", "all"):
        status, _, errors = command("evaluate", *on_photos, f"split={split}")
        assert status == 1 and "trained on" in errors
    for path in list(aflw_folder.iterdir()):
        path.rename(path.with_name(f"copy of {path.name}"))
    assert "trained on" in command("evaluate", *on_photos)[2]
    assert not Path("scores").exists()

    assert "trained on 1 of" in command("evaluate", *on_photos, "split=all", "limit=1", "allow_training_photos=true")[1]


def test_the_half_sphere_is_scored_without_nme_and_not_on_its_own_renders(tiny, command):
    command("train", *tiny, "experiment=paper_no_last_block", "max_steps=1", "run_dir=run")
    status, output, _ = command("evaluate", "checkpoint=run/model.safetensors", "limit=1")
    assert status == 0 and "no NME" in output
    assert "trained on 3 of" in command("evaluate", "checkpoint=run", "split=train", "limit=3")[2]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("limit=1", "checkpoint="),
        ("checkpoint=gone", "gone"),
        ("checkpoint=junk.pt", "junk.pt"),
        ("checkpoint=last.ckpt", "model.safetensors"),
        ("checkpoint=junk.pt split=tset", "tset"),
        ("checkpoint=junk.pt data=nothing", "nothing"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(command, arguments, named):
    for name in ("junk.pt", "last.ckpt"):
        Path(name).write_bytes(b"junk" * 20)
    status, _, errors = command("evaluate", *arguments.split())
    assert status == 1 and len(errors.splitlines()) == 1 and named in errors
