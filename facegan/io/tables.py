"""CSV files of results."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from facegan.io.atomic import replacing

Row = Mapping[str, object]


@contextmanager
def open_csv(path: Path, columns: Iterable[str]) -> Iterator[Callable[[Row], None]]:
    """A function that adds a row. A missing value is an empty cell. The file appears when the block ends well."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writerow({name: _as_text(name) for name in writer.fieldnames})
        yield lambda row: writer.writerow({key: _as_text(value) for key, value in row.items()})


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """The columns are all the rows' keys, in the order first seen."""
    with open_csv(path, dict.fromkeys(key for row in rows for key in row)) as add:
        for row in rows:
            add(row)


def _as_text(value: object) -> object:
    # A spreadsheet would run a file name such as "=1+1" as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
