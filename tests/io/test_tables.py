import csv
import os

from hypothesis import example, given
from hypothesis import strategies as st

from facegan.io.tables import write_csv


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", [{"name": '=1+1,"x"', "value": -1.5}, {"name": "é", "other": 2}])
    assert rows_of(tmp_path / "a.csv") == [["name", "value", "other"], ['\'=1+1,"x"', "-1.5", ""], ["é", "", "2"]]


@given(name=st.text("=+-@\t\r\n,;\"' aé"))
@example(name="@SUM(A1)")
def test_any_name_stays_in_its_cell_and_is_no_formula(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("names") / "a.csv"
    write_csv(path, [{"name": name, "value": 1}])
    [_, (cell, value)] = rows_of(path)
    assert (cell, value) in ((name, "1"), (f"'{name}", "1"))
    assert not cell.startswith(tuple("=+-@\t\r"))


def test_a_file_name_that_is_not_utf8_is_written(tmp_path):
    write_csv(tmp_path / "a.csv", [{"name": os.fsdecode("Zoë".encode("latin-1"))}])
    assert rows_of(tmp_path / "a.csv")[1] == [r"Zo\udceb"]
