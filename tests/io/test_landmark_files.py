import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from facegan.errors import InputError
from facegan.io.landmark_files import checked_landmarks, read_landmarks, write_pts

SIZE = (1200, 1600)
POINTS = np.random.default_rng(0).uniform([300, 200, -90], [1400, 1100, 90], (68, 3)).round(2)
XY = POINTS[:, :2]
NUMBERED = np.column_stack([np.arange(68), XY])
WIDE = [f"{axis}_{index}" for axis in "xy" for index in range(68)]
MILLIMETRES = [f"{axis}_{index}" for axis in "XYZ" for index in range(68)]


def table(rows, separator=",", mark=".", quote=""):
    def cell(value):
        return quote + (value if isinstance(value, str) else f"{value:.10g}".replace(".", mark)) + quote

    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def pts(points):
    return f"version: 1\nn_points:  {len(points)}\n{{\n{table(points + 1, ' ')}}}"


def asf(points):
    rows = [[0, 4, *place, at, 0, 0] for at, place in enumerate((points + 0.5) / SIZE[::-1])]
    return "# AAM Shape File\n\n68\n\n# model points\n" + table(rows, " \t") + "\n# host image\n01.jpg\n"


def openface(*rows, header=(*WIDE, *MILLIMETRES)):
    return table([["frame", "confidence", "success", "eye_lmk_x_0", "eye_lmk_y_0", *header], *rows], ", ")


FOUND = [1, 0.98, 1, 7, 8, *XY.T.ravel(), *POINTS.T.ravel() / 7]
TEXTS = {
    "ibug.pts": pts(XY),
    "capitals.PTS": pts(XY),
    "fractions.asf": asf(XY),
    "spaces.txt": table(XY, " "),
    "aligned.txt": "".join(f"{x:12.2f}{y:12.2f}\n" for x, y in XY),
    "exponents.txt": "# x y\n" + "".join(f"{x:.18e} {y:.18e}\n" for x, y in XY),
    "count first.txt": "68\n" + table(XY, "\t"),
    "decimal commas.txt": table(XY, " ", ","),
    "plain.csv": table(XY),
    "comma and space.csv": table(XY, ", "),
    "header.csv": table([["x", "y"], *XY]),
    "y first.csv": table([["Y (px)", "X (px)"], *XY[:, ::-1]]),
    "units.csv": table([["y", "x"], ["px", "px"], *XY[:, ::-1]]),
    "title.csv": "Zoë; photo 3, session 12\n" + table([["x", "y"], *XY]),
    "title alone.csv": "68 points, as x, and y\n" + table(XY),
    "title that is a row.csv": "Frame,12\n" + table(XY),
    "semicolons.csv": "sep=;\n" + table([["x", "y"], *XY], ";", ","),
    "quoted decimal commas.csv": table([["x", "y"], *XY], ",", ",", '"'),
    "margins.csv": ",,,\n" + table([["", *point, ""] for point in XY]),
    "numbered.csv": table(NUMBERED),
    "named.csv": table([[f"point {at}", *point] for at, point in enumerate(XY)]),
    "more columns.csv": table([["#", "x", "y", "seen"], *[[*row, "yes"] for row in NUMBERED]]),
    "pandas.csv": table([["", "0", "1"], *NUMBERED]),
    "pandas without index.csv": table([["0", "1"], *XY]),
    "r.txt": '"x" "y"\n' + table(NUMBERED, " "),
    "two rows.csv": table(XY.T),
    "two named rows.csv": table([["y", *XY[:, 1]], ["x", *XY[:, 0]]]),
    "interleaved.csv": table([["file", *(f"{a}{at}" for at in range(1, 69) for a in "XY")], ["a.jpg", *XY.ravel()]]),
    "openface.csv": openface(FOUND),
    "openface in capitals.csv": openface(FOUND).upper(),
    "openface reordered.csv": openface(FOUND[:5] + FOUND[141:] + FOUND[5:141], header=MILLIMETRES + WIDE).swapcase(),
    "pairs.json": json.dumps(XY.tolist(), indent=1),
    "objects.json": json.dumps({"image": "a.jpg", "landmarks": [{"y": y, "x": x} for x, y in XY]}),
    "columns.json": json.dumps({"X": XY[:, 0].tolist(), "Y": XY[:, 1].tolist()}),
    "one face of a list.json": json.dumps({"faces": [XY.tolist()]}),
}
SAVED = {
    "as it is": lambda text: text.encode(),
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "with blank rows": lambda text: ("\n" + text.replace("\n", "\n \n")).encode("cp1252"),
}


def read(folder, name, content, count=None):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_landmarks(folder / name, SIZE, count)


@pytest.mark.parametrize("name", TEXTS)
def test_every_text_gives_the_same_points(tmp_path, name):
    for how, save in SAVED.items():
        np.testing.assert_allclose(read(tmp_path, name, save(TEXTS[name])), XY, atol=1e-5, err_msg=how)


@pytest.mark.parametrize("stored", [XY, XY.T, POINTS, POINTS.T, POINTS[None].astype(np.float32)], ids=np.shape)
def test_arrays_lie_either_way_and_matlab_counts_from_one_with_depth_toward_the_viewer(tmp_path, stored):
    expected = POINTS[:, : stored.size // 68]
    np.save(tmp_path / "a.npy", stored)
    savemat(tmp_path / "a.mat", {"anything": stored})
    np.testing.assert_allclose(read_landmarks(tmp_path / "a.npy", SIZE, 68), expected, atol=1e-4)
    converted = np.column_stack([XY - 1, -POINTS[:, 2]])[:, : expected.shape[1]]
    np.testing.assert_allclose(read_landmarks(tmp_path / "a.mat", SIZE, 68), converted, atol=1e-4)


def spoiled(value):
    return table([["x", "y"], *XY[:4], [value, 7], *XY[5:]])


WRONG = {
    "few.csv": (table(XY[:67]), r"must be 68×2 or 68×3, and these are \(67, 2\)"),
    "nan.csv": (spoiled("NaN"), "landmark 4, counted from 0, is not a number"),
    "null.json": (json.dumps([[None, 1], *XY[1:].tolist()]), "landmark 0, counted from 0, is not a number"),
    "gap.csv": (spoiled(""), "line 6 has nothing where"),
    "word.csv": (spoiled("n/a"), "line 6 has 'n/a' where"),
    "formula.csv": (spoiled("#REF!"), "line 6 has '#REF!' where"),
    "first row.txt": ("12.5 1O4\n" + table(XY[1:], " "), "line 1 has '1O4' where"),
    "fractions.csv": (table(XY / SIZE[::-1]), "not as fractions"),
    "other photo.csv": (table(XY * 4), "don't lie over this 1600×1200 photo"),
    "uneven.txt": (table([*XY[:9], [1, 2, 3], *XY[10:]], " "), "line 10 doesn't have 2 values"),
    "commas twice.csv": (table([["x", "y"], *XY], ",", ","), "line 2 has more values than the header"),
    "thousands.csv": (table([[f"{x:,.0f}", f"{y:,.0f}"] for x, y in XY], ";"), "could be thousands"),
    "no y.csv": (table([["point", "x"], *NUMBERED[:, :2]]), r"these are \(68,\)"),
    "flat.txt": (table([XY.ravel()], " "), "could be x y x y or x x y y"),
    "cut.pts": (pts(XY)[:-4], "cut short"),
    "miscounted.pts": (pts(XY).replace(" 68", " 70", 1), "says that it has 70 points, and has 68"),
    "cut.asf": (asf(XY)[:900], "says that it has 68 points"),
    "frames.csv": (openface(FOUND, FOUND), "it has 2 rows"),
    "failed.csv": (openface([1, 0, 0, *FOUND[3:]]), "OpenFace found no face"),
    "millimetres.csv": (openface(FOUND[:5] + FOUND[141:], header=MILLIMETRES), "-2Dfp"),
    "utf16.txt": (table(XY).encode("utf-16"), "save it as UTF-8"),
    "empty.csv": ("", "no row of coordinates"),
    "cut.json": (json.dumps(XY.tolist())[:99], "not valid JSON"),
    "deep.json": ("[" * 100_000, "while decoding"),
    "unnamed.json": ('{"a": 1, "b": 2}', "no field named"),
    "ragged.json": ("[[1, 2], [3]]", "as many for each point"),
    "text.npy": ("1 2\n3 4\n", "not a plain NumPy array"),
    "text.mat": (table(XY), "can't be read as a MATLAB file"),
    "hdf5.mat": (b"MATLAB 7.3".ljust(124) + b"\0\2IM", "save it with -v7"),
    "sheet.xlsx": ("", "not a landmark file"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_file_is_named_with_its_cause(tmp_path, name):
    with pytest.raises(InputError, match=rf"^[^\n]*{name}[^\n]*{WRONG[name][1]}[^\n]*$"):
        read(tmp_path, name, WRONG[name][0], 68)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(InputError, match="larger than 20 MB"):
        read_landmarks(tmp_path / "a.csv", SIZE)


def test_the_stale_points_of_300w_lp_are_refused(tmp_path):
    savemat(tmp_path / "a.mat", {"pt2d": XY.T, "Pose_Para": np.ones(7)})
    with pytest.raises(InputError, match=r"NAME_pts\.mat"):
        read_landmarks(tmp_path / "a.mat", SIZE)


def test_points_in_memory_are_checked_alike():
    np.testing.assert_equal(checked_landmarks(XY.T.tolist(), SIZE, 68), XY)
    with pytest.raises(InputError, match="as many for each point"):
        checked_landmarks([[1, 2], [3]], SIZE)


@pytest.mark.real_data
def test_a_row_of_openfaces_own_file(tmp_path, real_data):
    header, row = (real_data / "formats" / "openface.csv").read_text().splitlines()[:2]
    named = dict(zip(header.split(", "), row.split(","), strict=True))
    expected = [[float(named[f"{axis}_{index}"]) for axis in "xy"] for index in range(68)]
    assert read(tmp_path, "a.csv", f"{header}\n{row}\n").tolist() == expected


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**16),
    shape=st.tuples(st.integers(5, 80), st.sampled_from([2, 3])),
    decimals=st.integers(0, 6),
    style=st.sampled_from([(s, m, q) for s in ",;\t " for m in ".," for q in ("", '"') if (s, m, q) != (",", ",", "")]),
    title=st.sampled_from(["", "Landmarks\n", "# by eye\n\n", "Subject 7; left, smiling\n"]),
    layout=st.sampled_from(["bare", "header", "numbered", "transposed"]),
    saved=st.sampled_from(list(SAVED)),
)
def test_any_way_of_writing_a_table_gives_its_points(folder, seed, shape, decimals, style, title, layout, saved):
    points = np.random.default_rng(seed).uniform(-40, 1200, shape).round(decimals)
    rows = {
        "bare": points,
        "header": [list("xyz")[: shape[1]], *points],
        "numbered": np.column_stack([np.arange(len(points)) + 1, points]),
        "transposed": points.T,
    }[layout]
    np.testing.assert_allclose(read(folder, "a.csv", SAVED[saved](title + table(rows, *style))), points)


@given(seed=st.integers(0, 2**16), count=st.integers(4, 200))
def test_written_points_are_read_back(folder, seed, count):
    points = np.random.default_rng(seed).uniform(-40, 1200, (count, 2))
    write_pts(folder / "a.pts", points)
    np.testing.assert_allclose(read_landmarks(folder / "a.pts", SIZE), points, atol=5e-4)


@settings(max_examples=200)
@given(
    name=st.sampled_from([*TEXTS, *["a.npy"] * 6]),
    edits=st.lists(
        st.tuples(
            st.integers(0, 150), st.integers(0, 4000) | st.integers(0, 3), st.text('09.,;-e"#{}[]xy \t\n', max_size=4)
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_file_gives_sound_points_or_one_line_that_names_it(folder, name, edits):
    np.save(folder / "whole.npy", XY)
    content = TEXTS[name].encode() if name in TEXTS else (folder / "whole.npy").read_bytes()
    for at, removed, inserted in edits:
        content = content[:at] + inserted.encode() + content[at + removed :]
    try:
        points = read(folder, name, content, 68)
    except InputError as error:
        assert name in str(error) and "\n" not in str(error)
    else:
        assert points.shape in ((68, 2), (68, 3)) and np.isfinite(points).all()
