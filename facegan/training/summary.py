"""What is printed when a run, or a sweep of runs, ends."""

import shlex
import sys
from pathlib import Path

from rich.markup import escape
from rich.table import Table

from facegan.io.tables import write_csv
from facegan.training.run import Outcome
from facegan.training.settings import TrainSettings


def describe_run(outcome: Outcome, settings: TrainSettings) -> str:
    first, latest = outcome.first["error_mm"], outcome.latest["error_mm"]
    folders = {"data.root": settings.data.root, "data.basel": settings.data.basel}
    data = {"data": settings.data.name} | {key: folder for key, folder in folders.items() if folder}
    lines = [
        f"Validation error: {first:.2f} mm at step 0, {latest:.2f} mm at step {outcome.steps} "
        f"({latest / first - 1:+.0%}; landmarks {outcome.landmarks}, {outcome.truth} truth), "
        f"in {outcome.minutes:.1f} minutes",
        f"The face model fitted to the same landmarks, with no network: {outcome.first['landmark_fit_mm']:.2f} mm",
        f"Picture: {outcome.picture}",
        f"Mesh:    {outcome.mesh}",
        f"Score it with: {_command('evaluate', checkpoint=settings.run_dir, **data)}",
    ]
    if outcome.skipped:
        lines.append(f"{outcome.skipped} of {outcome.steps} batches were skipped: their loss was not finite")
    if outcome.steps < settings.max_steps:
        lines.append(describe_stop(settings))
    return "\n".join(lines)


def describe_stop(settings: TrainSettings) -> str:
    return f"Stopped before step {settings.max_steps}. Go on with: {_command('train', resume=settings.run_dir)}"


def report_sweep(runs: list[tuple[list[str], Outcome | None]], sweep_dir: Path) -> Table:
    """Each run is its overrides and its outcome, which is None if it failed."""
    rows: list[dict[str, object]] = []
    landmarks = {outcome.landmarks for _, outcome in runs if outcome}
    for number, (overrides, outcome) in enumerate(runs):
        own = " ".join(word for word in overrides if any(word not in other for other, _ in runs))
        rows.append({"run": number, "overrides": own, "steps": outcome.steps if outcome else "failed"})
        if outcome:
            errors = {"start_mm": outcome.first["error_mm"], **outcome.latest}
            rows[-1] |= {"truth": outcome.truth, **{name: round(value, 3) for name, value in errors.items()}}
            rows[-1] |= {"landmarks": outcome.landmarks} if len(landmarks) > 1 else {}
            rows[-1] |= {"skipped": outcome.skipped} if outcome.skipped else {}
    table = Table(title="Validation errors" + (f", landmarks {min(landmarks)}" if len(landmarks) == 1 else ""))
    # A sweep that was refused whole must not replace the summary of the one that owns the folder.
    if any(outcome for _, outcome in runs):
        write_csv(sweep_dir / "summary.csv", rows)
        table.caption = escape(str(sweep_dir / "summary.csv"))
    columns = list(dict.fromkeys(key for row in rows for key in row))
    for column in columns:
        table.add_column(column, overflow="fold", no_wrap=column != "overrides")
    for row in rows:
        table.add_row(*(escape(str(row.get(column, ""))) for column in columns))
    return table


def _command(name: str, **settings: object) -> str:
    python = Path(sys.executable)  # after `make train`, no environment is active
    program = str(python.relative_to(Path.cwd())) if python.is_relative_to(Path.cwd()) else "python"
    return shlex.join([program, "-m", f"facegan.{name}", *(f"{key}={value}" for key, value in settings.items())])
