"""`index.csv`: what a user says of the photos or scans in a folder, and the splits that follow."""

import csv
import math
import re
from collections.abc import Collection
from pathlib import Path

from facegan.data.splits import SPLITS, trainable_splits
from facegan.errors import InputError

INDEX_FILE = "index.csv"


class Index:
    """The file is optional, and so are its columns `subject`, `split` and `pixels_per_mm`, and any cell of them."""

    def __init__(self, folder: Path, names: Collection[str]) -> None:
        self._path = folder / INDEX_FILE
        self._rows = self._read(names) if self._path.is_file() else {}
        said = {self.subject(name): split for name in names if (split := self._said(name))}
        self._splits = trainable_splits(map(self.subject, names), said)
        self.pixels_per_mm = {name: self._scale(name) for name in self._rows}

    def subject(self, name: str) -> str:
        return self._rows.get(name, {}).get("subject") or name

    def holds(self, split: str, name: str) -> bool:
        """An unknown name, such as that of a mesh without a photo, is in every split, so that it is reported."""
        return split in ("all", self._said(name) or self._splits.get(self.subject(name), split))

    def _scale(self, name: str) -> float | None:
        if not (text := self._rows.get(name, {}).get("pixels_per_mm")):
            return None
        try:
            scale = float(text.replace(",", "."))
        except ValueError:
            scale = math.nan
        if not 0 < scale < math.inf:
            raise InputError(f"{self._path} gives {name} the pixels_per_mm {text!r}, which is not a positive number")
        return scale

    def _said(self, name: str) -> str:
        split = self._rows.get(name, {}).get("split", "").lower()
        if split not in ("", *SPLITS):
            raise InputError(f"{self._path} gives {name} the split {split!r}; use {', '.join(SPLITS)}")
        return split

    def _read(self, names: Collection[str]) -> dict[str, dict[str, str]]:
        try:
            lines = self._path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{self._path} must be saved as UTF-8") from error
        headers = (at for at, line in enumerate(lines) if re.search(r'(?i)(^|[,;\t])[" ]*name[" ]*($|[,;\t])', line))
        if (start := next(headers, None)) is None:
            raise InputError(f"{self._path} must have a header with a column `name`")
        reader = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count), skipinitialspace=True)
        header, *table = ([cell.strip() for cell in cells] for cells in reader)
        columns, rows = [re.sub(r"[ -]", "_", heading.lower()) for heading in header], {}
        for cells in (cells for cells in table if any(cells)):
            row = dict(zip(columns, cells, strict=False))
            if any(cells[len(header) :]):
                raise InputError(f"{self._path} has more cells than columns in the row of {row['name']}")
            name = row.get("name", "")
            rows[name if name in names else Path(name).stem] = row
        # A spreadsheet turns 007 into 7, and the row would then be ignored.
        if (strays := rows.keys() - set(names)) and (lacking := set(names) - rows.keys()):
            raise InputError(
                f"{self._path} has a row for {min(strays)!r}, which isn't there, and none for {min(lacking)}"
            )
        return rows
