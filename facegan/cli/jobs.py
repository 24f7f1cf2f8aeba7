"""Working through the files that a command was given, with a progress bar, and with no early stop."""

import sys
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer
from rich.console import Console
from rich.progress import Progress, TextColumn

from facegan.cli.inputs import result_names
from facegan.cli.records import content_key, read_record, records_in, stamp_key
from facegan.cli.results import Results, recording
from facegan.cli.workers import Worker, default_worker_count
from facegan.errors import InputError, InputWarning
from facegan.io.folders import partner_of

if TYPE_CHECKING:
    from facegan.io.video import Video

Partners = dict[str, Path | None]  # by option: the files of landmarks or annotations that go with one input


@dataclass(frozen=True)
class Job:
    """One input."""

    path: Path
    name: str  # for its results; no other job has it
    is_only: bool = True  # whether the command has no other input
    has_namesake: bool = False  # whether an input in another folder has the same stem
    partners: Partners = field(default_factory=dict)
    progress: Progress | None = None  # a worker process shows none
    batch: tuple[Job, ...] = ()  # the jobs that this process has taken at once, this one among them

    def counted[Item](self, items: Iterable[Item], total: int, doing: str = "") -> Iterator[Item]:
        """`items`, with a bar of their own."""
        if self.progress is None:
            yield from items
            return
        task = self.progress.add_task(f"{doing} {self.path.name}".strip(), total=total or None)
        try:
            for item in items:
                yield item
                self.progress.advance(task)
        finally:
            self.progress.remove_task(task)

    def video(self, start: float, end: float | None, fps: float | None) -> Video:
        from facegan.io.frame_folder import open_video  # photos need no decoder

        if self.path.is_dir() and fps is None:
            warnings.warn(f"{self.path}: its images are taken at 25 a second; --fps sets that", InputWarning, 1)
        return open_video(self.path, start, end, fps)

    def partner_in(self, given: Path, suffixes: Sequence[str]) -> Path:
        """`given` itself or, if that is a folder, the file in it that has the input's stem and subfolders."""
        if not given.is_dir():
            return given
        parents = self.path.absolute().parent.parts[1:]
        subfolders = (given.joinpath(*parents[first:]) for first in range(len(parents)))
        if folder := next(filter(Path.is_dir, subfolders), None):
            return partner_of(self.path, folder, suffixes)
        if self.has_namesake and not given.samefile(self.path.parent):
            raise InputError(f"another input has the same name, so {given} needs subfolders that are named as theirs")
        return partner_of(self.path, given, suffixes)

    def track_table(self, given: Path) -> Path:
        """This video's landmarks.csv, where `given` is that table or a folder that `facegan track` wrote."""
        from facegan.tracking.files import TABLE_FILE

        if not given.is_dir():
            return given
        tables = [(table, record) for table, record in records_in(given) if table.name == TABLE_FILE and table.exists()]
        stamp = stamp_key(self.path)
        own = [table for table, record in tables if record.stamp == stamp]
        if not own and tables:
            content = content_key(self.path)
            own = [table for table, record in tables if record.content == content]
        if own:
            return own[0]
        named = given / self.name / TABLE_FILE
        table = given / TABLE_FILE if self.is_only and not named.exists() else named
        if read_record(table):
            raise InputError(f"{table} is another video's track; name that file itself if you mean to use it")
        return table


Work = Callable[[Job], str | None]  # returns a line to print


class _Task(NamedTuple):
    """A job that is to be done. It can be sent to another process."""

    job: Job
    writing: Callable[[], AbstractContextManager[None]]  # keeps the record of its result


class _Outcome(NamedTuple):
    said: str | None = None
    error: str | None = None


def run_jobs(
    files: list[Path],
    work: Work,
    results: Results | None = None,
    partners: Callable[[Job], Partners] = lambda job: {},
    start_work: Callable[[], Work] | None = None,
    processes: int | None = None,
    batch_size: int = 1,
) -> None:
    """Do `work` on each file, and print what it returns. Its `InputError`s are reported, and make the status 1.

    Args:
        files: the inputs.
        work: what is done to each.
        results: names each result, and skips those that are done.
        partners: gives each job's.
        start_work: makes another `work`, and is picklable. With it, other processes share the files with this one.
            Each takes its first file only once it is ready, so a short run never waits for one to start.
        processes: how many work at once. By default there is one for each core.
        batch_size: how many files a process takes at once, for a `work` that looks ahead in `Job.batch`.
    """
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    # Printing goes above the bar only on a terminal, so that a pipe gets the results.
    terminal = {"disable": not console.is_terminal, "redirect_stdout": sys.stdout.isatty()}
    with (
        Progress(*columns, console=console, transient=True, **terminal) as progress,  # type: ignore[arg-type]
        warnings_in_one_line(),
    ):
        queue = _Queue(files, results, partners, progress, batch_size)
        first = queue.take_batch()
        others = min(len(queue), (processes or default_worker_count()) - 1) if start_work and len(queue) else 0
        with _shared(queue, [Worker(partial(_started, start_work)) for _ in range(others) if start_work]):
            for task in chain(first, chain.from_iterable(iter(queue.take_batch, []))):
                queue.report(task.job.path, _perform(work, task._replace(job=replace(task.job, progress=progress))))
    if queue.failed and len(files) > 1:
        print(f"{queue.failed} of {len(files)} files failed", file=sys.stderr)
    if queue.failed:
        raise typer.Exit(1)


class _Queue:
    """An iterator over the tasks that are left, which several threads may share."""

    def __init__(
        self,
        files: list[Path],
        results: Results | None,
        partners: Callable[[Job], Partners],
        progress: Progress,
        batch_size: int,
    ) -> None:
        folders_per_stem = Counter(stem for stem, _ in {(file.stem, file.resolve().parent) for file in files})
        self._jobs = deque(
            Job(path, name, len(files) == 1, folders_per_stem[path.stem] > 1)
            for path, name in zip(files, result_names(files), strict=True)
        )
        self._results, self._partners, self._progress = results, partners, progress
        self._bar = progress.add_task(f"{len(files)} files", total=len(files), visible=len(files) > 1)
        self._lock, self.failed = threading.RLock(), 0
        self._batch_size = batch_size

    def __len__(self) -> int:
        return len(self._jobs)

    def __iter__(self) -> _Queue:
        return self

    def __next__(self) -> _Task:
        with self._lock:
            while self._jobs:
                job = self._jobs.popleft()
                try:
                    job = replace(job, partners=self._partners(job))
                    if self._results is None:
                        return _Task(job, nullcontext)
                    record, is_done = self._results.place(job.path, job.name, job.partners.values())
                    if not is_done:
                        main_file = self._results.main_file(job.path, record.name)
                        return _Task(replace(job, name=record.name), partial(recording, main_file, record))
                    self.report(job.path, _Outcome(f"skipped, as it is already done, under the name {record.name}"))
                except (InputError, OSError) as error:
                    self.report(job.path, _Outcome(error=str(error)))
        raise StopIteration

    def take_batch(self) -> list[_Task]:
        """The next tasks for one process; none once all are taken."""
        tasks = list(islice(self, self._batch_size))
        batch = tuple(task.job for task in tasks)
        return [task._replace(job=replace(task.job, batch=batch)) for task in tasks]

    def report(self, path: Path, outcome: _Outcome) -> None:
        with self._lock:
            if outcome.said:  # a name may not be UTF-8
                print(f"{path}: {outcome.said}".encode(errors="backslashreplace").decode(), flush=True)
            if (error := outcome.error) is not None:
                print(f"error: {error}" if str(path) in error else f"error: {path}: {error}", file=sys.stderr)
                self.failed += 1
            self._progress.advance(self._bar)


@contextmanager
def _shared(queue: _Queue, workers: list[Worker]) -> Iterator[None]:
    """`workers` take tasks from `queue` during the block, and finish them after it, unless it ends badly."""

    def feed(worker: Worker) -> None:
        taken: list[_Task] = []
        try:
            worker.wait_until_ready()
            while taken := taken[1:] or queue.take_batch():
                queue.report(taken[0].job.path, worker(taken[0]))
        except EOFError, ConnectionError:
            for task in taken:
                queue.report(task.job.path, _Outcome(error="its process was stopped, or ran out of memory"))

    feeders = [threading.Thread(target=feed, args=[worker]) for worker in workers]
    try:
        for feeder in feeders:
            feeder.start()
        yield
        for worker, feeder in zip(workers, feeders, strict=True):
            if worker.is_ready:  # any other comes too late for a task
                feeder.join()
    finally:
        for worker, feeder in zip(workers, feeders, strict=True):
            worker.stop()
            feeder.join()


def _perform(work: Work, task: _Task) -> _Outcome:
    try:
        with task.writing():
            return _Outcome(work(task.job))
    except (InputError, OSError) as error:
        return _Outcome(error=str(error))


def _started(start_work: Callable[[], Work]) -> Callable[[_Task], _Outcome]:
    """Runs in a worker. The first process has already shown any warnings about the options."""
    with warnings.catch_warnings(action="ignore"):
        return warnings_in_one_line()(partial(_perform, start_work()))


@contextmanager
def warnings_in_one_line() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        yield
