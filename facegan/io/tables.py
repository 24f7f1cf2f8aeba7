"""CSV files of results."""

import csv
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path

from facegan.io.atomic import write_atomically


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The columns are all the rows' keys, in the order first seen. A missing value is an empty cell."""
    text = StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
    write_atomically(path, text.getvalue().encode())


def _as_text(value: object) -> object:
    # A spreadsheet would run a file name such as "=1+1" as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
