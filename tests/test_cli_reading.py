"""Tables as people save them give the right matrix, or a message that names the cause."""

import numpy as np
import pytest

pytest.importorskip("polars")

from kmeans_c.cli import sources
from kmeans_c.cli.points import choose_points

ROWS = [[1.5, 20], [-2, 40], [3.25, 10]]
CLEAN = "x,y\n1.5,20\n-2,40\n3.25,10\n"
BARE = CLEAN.removeprefix("x,y\n")


@pytest.fixture(params=[5, 1 << 20], ids=["tiny blocks", "one block"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_CHARACTERS", request.param)

    def read(content, columns=None, exclude=None, drop_missing=False, **reading):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with sources.open_source(str(path), sources.Reading(**reading)) as source:
            return choose_points(source, columns, exclude, drop_missing)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": "  x     y\r\n 1.5   20 \r\n  -2\t40\r\n3.25   10",
    "runs of tabs": "x\ty\n1.5\t\t20\n-2\t40\n3.25\t10\n",
    "savetxt": "# x y\n1.5e+00 2e1\n-2 40\n3.25 10\n",
    "decimal commas": "x;y;;\n1,5;20;;\n-2;40;;\n3,25;10;;\n;;;\n;;;\n",
    "decimal commas and blanks": "x y\n1,5 20\n-2,0 40\n3,25 10\n",
    "quoted decimal commas": 'x,y\n"1,5",20\n-2,40\n"3,25",10\n',
    "quoted": '"x","y"\n"1.5","20"\n"-2", "40"\n"3.25","10"\n',
    "padded": CLEAN.replace(",", " , "),
    "empty rows": "\nx,y\n\n1.5,20\n,\n  \n-2,40\n3.25,10\n\n",
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,\n,\n" + CLEAN,
    "export details": "Exported,2024-01-05\nRows,3\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "text with numbers": "at\tx\ty\nRoom 101\t1.5\t20\nRoom 102\t-2\t40\nRoom 103\t3.25\t10\n",
    "line breaks in cells": 'at,x,y\n"a\n1,2,3\nb",1.5,20\nc,-2,40\n"d ""e""",3.25,10\n',
    "inch marks": 'at,x,y\n5" nail,1.5,20\nbolt,-2,40\n7" nail,3.25,10\n',
    "quoted blanks": '"at" "x" "y"\n"a  b" 1.5 20\n"c" -2 40\n"d" 3.25 10\n',
    "dates": "d;x;y\n10.03.2004;1,5;20\n11.03.2004;-2;40\n12.03.2004;3,25;10\n",
    "identifiers": "x,y,CustomerID\n1.5,20,0031\n-2,40,0007\n3.25,10,0950\n",
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_same_table(read, text):
    points = read(text)
    assert (points.names, points.x.tolist()) == (["x", "y"], ROWS)


@pytest.mark.parametrize(
    "text",
    [BARE, "\ufeff" + BARE, "Survey\n\n" + BARE, BARE.replace(",", ";").replace(".", ",")],
)
def test_no_header(read, text):
    points = read(text)
    assert (points.names, points.x.tolist()) == (["column1", "column2"], ROWS)


@pytest.mark.parametrize(
    ("content", "cause", "cure", "rows"),
    [
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ROWS),
        (CLEAN.replace("x", "é").encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ROWS),
        ("x;y\n1,500;2\n", "--decimal-comma", {"decimal_comma": True}, [[1.5, 2]]),
        ("0,1\n" + BARE, "--header 1", {"header": 1}, ROWS),
        ("land,2019,2020\nFiji,5,6\n", "--header 1", {"header": 1}, [[5, 6]]),
        ("Survey\n" + BARE, "--header 0", {"header": 0}, ROWS),
        ("x\n1,5\n2,5\n", "--separator", {"separator": ";"}, [[1.5], [2.5]]),
        (CLEAN + "7,\n", r"row 4 \(line 5\), column 'y'", {"drop_missing": True}, ROWS),
        ("7\n" + BARE, r"row 1 \(line 1\).*--drop-missing", {"drop_missing": True}, ROWS),
        ("x\ty\tz\n1\t\t3\n4\t5\t6\n", "column 'y'", {"drop_missing": True}, [[4, 5, 6]]),
        ("x,y\n\n4,2\n3,two\n", r"line 4\), column 'y': 'two'", {"exclude": "y"}, [[4], [3]]),
        ("x,y\n4,$2\n3,$5\n", "currency", {"columns": "1"}, [[4], [3]]),
    ],
)
def test_the_message_names_the_option_that_helps(read, content, cause, cure, rows):
    with pytest.raises(ValueError, match=cause):
        read(content)
    assert read(content, **cure).x.tolist() == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("a,b\nc,d\n", "no column holds measurements"),
        (CLEAN + "1,inf\n", "infinite"),
        (CLEAN + "1,2,3\n", "line 5 has 3 cells"),
        (CLEAN + "1,2\n" * 300 + "1,2,3\n", "line 305 has 3 cells"),
        (CLEAN + '1,"2\n3,4\n', "line 5 has a quote"),
        ("x,y\ncm,kg\n" + BARE, "units"),
        ("at,x\na,1.5\nb,2\nc,4\nTotal,7.5\n", "totals"),
        ("x;y\n1,5;1.234\n2,5;7\n", "group thousands"),
        ('x,y\n1,"1,234.5"\n2,"2,000.0"\n', "thousands separators"),
        (b"PK\x03\x04", "workbook"),
        (b"\x93NUMPY\x01", "damaged"),
        (b"PAR1\x15\x00", "damaged"),
    ],
)
def test_refused(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_row_numbers_are_left_out_unless_asked_for_or_alone(read):
    text = ",x\n" + "".join(f"{row},{row * row}\n" for row in range(6))
    assert read(text).left_out == {"column1": "row numbers"}
    assert read(text, columns="1-2").x.shape == (6, 2)
    assert read(text.replace(",x", "x,y")).names == ["x", "y"]
    assert read(text.replace(",x", "__index_level_0__,y") + "99,5\n").names == ["y"]
    assert read("1\n2\n3\n4\n5\n6\n").x.shape == (6, 1)


def test_columns_by_name_or_position(read):
    text = 'a,"b, c",a,d\n1,2,3,4\n'
    assert read(text, columns="b, c").x.tolist() == [[2]]
    assert read(text, columns='A_2,"b, c",4,1').x.tolist() == [[3, 2, 4, 1]]


def test_a_column_that_starts_late_stays_aligned(read):
    points = read("x,y\n" + "7,\n" * 300 + "8,9\n", drop_missing=True)
    assert (points.x.tolist(), points.n_dropped) == ([[8, 9]], 300)


def test_numbers_are_read_to_the_last_bit(read):
    x = np.random.default_rng(0).normal(size=(20, 2)) * [1e-9, 1e30]
    assert np.array_equal(read("".join(f"{a!r},{b!r}\n" for a, b in x.tolist())).x, x)
