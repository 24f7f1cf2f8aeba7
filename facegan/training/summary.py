"""What is printed when a run, or a sweep of runs, ends."""

import shlex
import sys
from pathlib import Path

from rich.markup import escape
from rich.table import Table

from facegan.data.catalogue import DataSettings
from facegan.io.tables import write_csv
from facegan.training.run import Outcome


def describe_run(outcome: Outcome, data: DataSettings) -> str:
    first, latest = outcome.first["error_mm"], outcome.latest["error_mm"]
    folder = {"data.root": data.root} if data.root else {}
    lines = [
        f"Validation error: {first:.2f} mm at step 0, {latest:.2f} mm at step {outcome.steps} "
        f"({latest / first - 1:+.0%}; landmarks given, {outcome.truth} truth), in {outcome.minutes:.1f} minutes",
        f"The face model fitted to the same landmarks, with no network: {outcome.first['landmark_fit_mm']:.2f} mm",
        f"Picture: {outcome.picture}",
        f"Mesh:    {outcome.mesh}",
        f"Score it with: {_command('evaluate', checkpoint=outcome.run_dir, data=data.name, **folder)}",
    ]
    if outcome.steps < outcome.max_steps:
        lines.append(
            f"Stopped before step {outcome.max_steps}. Go on with: {_command('train', resume=outcome.run_dir)}"
        )
    return "\n".join(lines)


def report_sweep(runs: list[tuple[str, Outcome | None]], sweep_dir: Path) -> Table:
    """Writes `summary.csv`. Each run is its overrides and its outcome, which is None if it failed."""
    rows: list[dict[str, object]] = []
    for number, (overrides, outcome) in enumerate(runs):
        rows.append({"run": number, "overrides": overrides, "steps": outcome.steps if outcome else "failed"})
        if outcome:
            errors = {"start_mm": outcome.first["error_mm"], **outcome.latest}
            rows[-1] |= {"truth": outcome.truth, **{name: round(value, 3) for name, value in errors.items()}}
    write_csv(sweep_dir / "summary.csv", rows)
    table = Table(title="Validation errors, landmarks given", caption=escape(str(sweep_dir / "summary.csv")))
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
