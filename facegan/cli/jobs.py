"""Working through the files that a command was given: a name for each result, a progress bar, and no early stop."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import typer
from rich.console import Console
from rich.progress import Progress, TextColumn

from facegan.errors import InputError
from facegan.io.folders import files_in, folder_holding
from facegan.io.suffixes import VIDEO_SUFFIXES

Item = TypeVar("Item")
SKIPPED = "skipped, as it is already done"


@dataclass(frozen=True)
class Job:
    path: Path
    name: str  # for its results; no other job has it
    progress: Progress

    def counted(self, items: Iterable[Item], total: int, doing: str = "") -> Iterator[Item]:
        """`items`, with a bar of their own."""
        task = self.progress.add_task(f"{doing} {self.path.name}".strip(), total=total or None)
        try:
            for item in items:
                yield item
                self.progress.advance(task)
        finally:
            self.progress.remove_task(task)


def input_files(inputs: list[Path], suffixes: Collection[str], what: str) -> list[Path]:
    """Folders are replaced by their files that have one of `suffixes`. A file named twice comes once."""
    files = [
        file
        for path in inputs
        for file in (files_in(folder_holding(path, suffixes, what), suffixes) if path.is_dir() else [path])
    ]
    return list({file.resolve(): file for file in files}.values())


def input_videos(inputs: list[Path]) -> tuple[list[Path], bool]:
    """The videos, and whether `-o` is then a folder with a result for each."""
    return input_files(inputs, VIDEO_SUFFIXES, "videos"), len(inputs) > 1 or inputs[0].is_dir()


def run_jobs(files: list[Path], work: Callable[[Job], str | None]) -> None:
    """Prints what `work` says of each file. Its `InputError`s are reported, and make the status 1 at the end."""
    console, failed = Console(stderr=True), 0
    columns = (TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    # Printing goes above the bar only on a terminal, so that a pipe gets the results.
    terminal = {"disable": not console.is_terminal, "redirect_stdout": sys.stdout.isatty()}
    with Progress(*columns, console=console, transient=True, **terminal) as progress:  # type: ignore[arg-type]
        overall = progress.add_task(f"{len(files)} files", total=len(files), visible=len(files) > 1)
        for path, name in zip(files, result_names(files), strict=True):
            try:
                if said := work(Job(path, name, progress)):
                    print(f"{path}: {said}".encode(errors="backslashreplace").decode())  # a name may not be UTF-8
            except InputError as error:
                failed += 1
                print(f"error: {error}" if str(path) in str(error) else f"error: {path}: {error}", file=sys.stderr)
            progress.advance(overall)
    if failed and len(files) > 1:
        print(f"{failed} of {len(files)} files failed", file=sys.stderr)
    if failed:
        raise typer.Exit(1)


def result_names(files: list[Path]) -> list[str]:
    """Each file's stem. Where those clash, in any case, the suffix is added, then the folder, then a number."""
    names = [file.stem for file in files]
    for longer in (
        lambda file, number: file.name,
        lambda file, number: f"{file.absolute().parent.name}_{file.name}",
        lambda file, number: f"{file.absolute().parent.name}_{file.name}_{number}",
    ):
        keys = [re.sub(r"\.face\d+$", "", name.casefold()) for name in names]  # a photo's other faces are named so
        uses = Counter(keys)
        names = [longer(files[at], at) if uses[keys[at]] > 1 else name for at, name in enumerate(names)]
    return names
