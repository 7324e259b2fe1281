import io
import subprocess
import sys
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abduce.equations import limits
from abduce.equations.table import choose_columns, numbers_in, read_table
from abduce.errors import InputError

CLEAN = pd.DataFrame({"x": [0.5, -2.0, 3.0], "y": [1250.0, 4.5, 6.0]})


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "data", **options)

    return read


def used(frame, **options):
    columns = choose_columns(frame, **options)
    return pd.concat([columns.X, columns.y], axis=1)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SAME = {
    "windows": "\ufeffx,y\r\n0.5,1250\r\n-2,4.5\r\n3,6\r\n",
    "old mac": "x,y\r0.5,1250\r-2,4.5\r3,6",
    "tabs": "x\ty\n0.5\t1250\n-2\t4.5\n3\t6",
    "spaces": "   x     y\n 0.5  1250\n  -2 \t 4.5 \n\n   3     6\n",
    "padded": "x , y \n.5, +1250.\n−2, 45e-1\n3 , 0.6D+01",
    "quoted": '"x", "y"\n"0.5", "1,250"\n"-2", "4.5"\n"3", "6"',
    "decimal commas": "x;y\n0,5;1250,0\n-2,0;4,5\n3,0;6,0",
    "decimal commas, tabs": "x\ty\n0,5\t1 250\n-2,0\t4,5\n3,0\t6,0",
    "decimal commas, spaces": "x y\n0,5 1250,0\n-2,0 4,5\n3,0 6,0",
    "thousands points": "sep=;\nx;y\n0,5;1.250\n-2;4,5\n3;6",
    "title": "Run 7, second try; by Ann, Bo\nx,y\n0.5,1250\n-2,4.5\n3,6",
    "padded title": "Results,\n,\nx,y\n0.5,1250\n,\n-2,4.5\n3,6\n,\n,\n",
    "details": "Operator,Ann\nSamples,3\nRate,50\nDate,2024-01-31\n\nx,y\n0.5,1250\n-2,4.5\n3,6",
    "comments": '# a "note, one\nx,y\n0.5,1250\n#9,9\n-2,4.5\n  \n3,6\n# end',
    "numpy": "# x y\n5.000e-01 1.250e+03\n-2.000e+00 4.500e+00\n3.000e+00 6.000e+00\n",
    "numpy csv": "# made today\n# x,y\n0.5,1250\n-2,4.5\n3,6",
    "pandas index": ",Unnamed: 0,x,y\n0,0,0.5,1250\n1,1,-2,4.5\n2,2,3,6",
    "R": '"x" "y"\n"1" 0.5 1250\n"2" -2 4.5\n"3" 3 6\n',
    "R with tabs": '"x"\t"y"\n"Mazda RX4"\t0.5\t1250\n"Fiat"\t-2\t4.5\n"Volvo"\t3\t6\n',
    "quoted rows end in a tab": '"x"\t"y"\n"0.5"\t"1250"\t\n"-2"\t"4.5"\t\n"3"\t"6"\t\n',
    "markdown": "| x | y |\n|--:|:---:|\n| 0.5 | 1250 |\n| -2 | 4.5 |\n| 3 | 6 |",
    "rules": "=== ====\n x   y\n--- ----\n0.5 1250\n -2  4.5\n  3    6\n=== ====",
    "rows end in a comma": "x,y\n0.5,1250,\n-2,4.5,\n3,6,",
    "header ends in a comma": "x,y,\n0.5,1250\n-2,4.5\n3,6",
    "text": 'name,x,y,day\nO\'Neil,0.5,1250,31.01.2024\n"b, c\nd",-2,4.5,1/2/24\n5" pipe,3,6,2024-01-31',
    "semicolon in text": "x,y,note\n0.5,1250,a\n-2,4.5,b; c\n3,6,d; e",
    "missing": "x,y\nNA,1\n0.5,1250\n#N/A,2\n-2,4.5\n3,6\n7,\ninf,1\n1, nan",
    "total": "x,y\n0.5,1250\n-2,4.5\n3,6\nTotal,1260.5",
    "excel": workbook(a=[["Title"], [], [None, "x", "y"], [None, 0.5, 1250], [], [None, "-2", 4.5], [None, 3, 6]]),
    "cover sheet": workbook(about=[["Run", 7]], data=[["x", "y"], ["0,5", 1250], [-2.0, "4,5"], [3, 6]]),
    "parquet": CLEAN.set_axis([7, 3, 4]).assign(day=pd.Timestamp(0), items=[[1], [2], [3]]).to_parquet(),
}


@pytest.mark.parametrize("name", SAME)
def test_each_form_gives_the_clean_table(read, name):
    pd.testing.assert_frame_equal(used(read(SAME[name])), CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no rows"),
        ("x,y\n", "column names but no rows"),
        ("x,y\n1,2", "has one row; a fit needs at least 2"),
        ("x,y,z\n1,,3\n,2,3", "no rows after leaving out 2 rows with a missing value"),
        ("y\n1\n2", "no column of numbers to explain 'y'"),
        ("a,b\nc,d\ne,f", "no column of numbers"),
        ("x,y\n1,2\n\n3,oops\n5,6", "line 4, column 'y': 'oops' is not a number"),
        ("x,y\n1,oops\n3,4\n5,6", "line 2, column 'y': 'oops'"),
        ("x,y\n1,2\noops,bad\n3,4\n5,6", "line 3, column 'y': 'bad'"),
        ('n,x,y\n"a\nb",1,2\nc,3,4\nd,#DIV/0!,6', "line 5, column 'x'"),
        ("x,z,y\n1,2,5%\n2,3,6%", "line 2, column 'y': '5%'"),
        ("x,y,x\n1,2,3\n4,5,6", "2 columns named 'x'"),
        ("x,,y\n1,2,3\n4,5,6", "column 2 has values but no name"),
        ("x,y\n1,2\n3\n5,6\n7,8", "line 3: 1 value, not 2"),
        ("x,y\n1,2\n3,4\n5,6\n1,000,8", "line 5: 3 values, not 2"),
        ("x,y\n1,5,2,5\n3,5,4,5", "comma also the decimal mark"),
        ('x,y,n\n1,2,"a\n3,4,b\n5,6,c"\n7,8,d', "line 2: a quotation mark is left open"),
        ('x,y,n\n1,2,a\n3,4,b\n5,6,"c\n7,8,d', "quotation mark"),
        ("x\ty\n1\t1,250\n2\t2,500", "line 2, column 'y': '1,250' could hold .* --decimal"),
        ("x;y\n0,5;1.250\n2;2.500", "'1.250' could hold"),
        ("x;y\n1;950\n2;1.250", "'1.250' could hold"),
        ("x;y\n1;0.5\n2;0,25\n3;0.75", "line 3, column 'y': '0,25' has another decimal mark"),
        ("x,y\nm,s\n1,2\n3,4", "lines 1 and 2 both look like column names"),
        ("0,1\n0.3,2\n0.4,5", "could be column numbers or data"),
        ("flow rate RH\n1 2\n3 4", "3 column names and the rows have 2 values"),
        ("T °C,y\n1,2\n3,4".encode("cp1252"), "--encoding"),
        ("x,y\n1,2\n3,4".encode("utf-16"), "--encoding"),
        ("x,y\n1,2\n3,4".encode("utf-16-le"), "--encoding"),
        (SAME["excel"][:500], "cannot be read as a workbook"),
        (SAME["parquet"][:500], "damaged Parquet"),
        (workbook(a=[[], ["x", "y"], [1, 2], [3, "#DIV/0!"], [5, 6]]), "line 4, column 'y': '#DIV/0!'"),
    ],
    ids=lambda value: repr(value)[:30] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_gets_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        choose_columns(read(content))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1,2\n3,4", ["x0", "x1"]),
        ("r,T\n[km],(s)\n1,2\n3,4", ["r [km]", "T [s]"]),
        ("r [km] T [s]\n1 2\n3 4", ["r [km]", "T [s]"]),
        ("flow rate   RH %\n1 2\n3 4", ["flow rate", "RH %"]),
        ('"a b" 温度\n1 2\n3 4', ["a b", "温度"]),
        ('"mass,\nkg",NA\n1,2\n3,4', ["mass, kg", "NA"]),
        ("x,2020\n1,2\n3,4", ["x", "2020"]),
        (unicodedata.normalize("NFD", "durée,y\n1,2\n3,4"), ["durée", "y"]),
    ],
)
def test_column_names(read, content, names):
    assert used(read(content)).to_dict("list") == dict(zip(names, [[1, 3], [2, 4]], strict=True))


def test_options_settle_what_the_file_does_not(read):
    assert list(read("T °C,y\n1,2".encode("cp1252"), encoding="cp1252")) == ["T °C", "y"]
    assert [read("x\ty\n1\t1,250", decimal=mark).y.item() for mark in ",."] == [1.25, 1250]
    assert read("x;y\n1,125;1,250").y.item() == 1.25
    book = workbook(first=[["x"], [1]], second=[["x"], [2]])
    assert [read(book).x.item(), read(book, sheet="second").x.item()] == [1, 2]
    assert read(book).attrs["notes"] == ["Read the sheet 'first'; --sheet chooses another."]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=9), st.sampled_from([",.", ";,", "\t.", " ."]))
def test_floats_are_read_exactly(tmp_path_factory, values, marks):
    path = tmp_path_factory.getbasetemp() / "floats"
    frame = pd.DataFrame({"x": values, "y": values[::-1]})
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert read_table(path).to_numpy().tobytes() == frame.to_numpy().tobytes()


def test_roles_lines_and_notes(read):
    frame = read("name,run,a,b,y,err\np,1,1,2,3,0.1\n\nq,2,,5,6,0.2\nr,2,7,,9,0.3\n")
    columns = choose_columns(frame, ignore=["b"], extras=["err"], group="run")
    assert (columns.X.to_dict("list"), columns.y.tolist(), columns.lines.tolist()) == ({"a": [1, 7]}, [3, 9], [2, 5])
    assert (columns.extras["err"].tolist(), columns.groups.tolist()) == ([0.1, 0.3], ["1", "2"])
    assert columns.notes == [
        "The target is 'y', the last free column of numbers; --target chooses another.",
        "Left out the text column 'name'.",
        "Left out 1 row with a missing value in 'a' (line 4).",
    ]
    assert list(used(frame, target="run", features=["err, y"], group="name")) == ["err", "y", "run"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "Perod"}, "no column 'Perod'; did you mean 'period'"),
        ({"ignore": ["r"]}, r"did you mean 'r \[km\]'"),
        ({"features": ["zzz"]}, "it has 'name', "),
        ({"features": ["name"]}, "column of text"),
        ({"target": "period", "features": ["period"]}, "both the target and a feature"),
    ],
)
def test_a_wrong_choice_of_columns(read, options, cause):
    with pytest.raises(InputError, match=cause):
        choose_columns(read("name,r [km],period\na,1,2\nb,3,4"), **options)


def test_rows_keep_their_place_for_a_prediction(read):
    frame = read("b,junk,a\n1,5,2\n,oops,4\n,,\n5,6,6")
    chosen = np.column_stack([numbers_in(frame, "a"), numbers_in(frame, "b")])
    np.testing.assert_array_equal(chosen, [[2, 1], [4, np.nan], [np.nan, np.nan], [6, 5]])
    np.testing.assert_array_equal(numbers_in(read('flow rate\n1\n""\n3'), "flow rate"), [1, np.nan, 3])


def test_limits_and_absent_files(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="1,001 columns; the limit is 1,000"):
        read("1," * 1000 + "1")
    with pytest.raises(InputError, match="11,000,000 rows; the limit is 10,000,000"):
        read("x\n" + "1\n" * 11_000_000)
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    for name in ("tabs", "parquet", "excel"):
        with pytest.raises(InputError, match="rows; the limit is 2"):
            read(SAME[name])
    for path, cause in ((tmp_path / "none.csv", "does not exist"), (tmp_path, "Is a directory")):
        with pytest.raises(InputError, match=cause):
            read_table(path)


def test_standard_input_is_read_without_heavy_imports():
    code = """import sys; from abduce.equations.table import read_table
print(read_table('-').y.tolist(), {'scipy', 'numba', 'sympy', 'python_calamine'} & set(sys.modules))"""
    run = subprocess.run([sys.executable, "-c", code], input=SAME["windows"].encode(), capture_output=True)
    assert run.stdout == b"[1250.0, 4.5, 6.0] set()\n"


@pytest.mark.parametrize("cell", ["2.1 ± 0.1", "2.1+/-0.1", "2.1(3)", "2.1×10^-3"])
def test_a_column_of_numbers_with_more_in_each_cell_is_explained(read, cell):
    notes = choose_columns(read(f"t,x,name,y\n1,2,a,{cell}\n3,4,b,{cell}\n")).notes
    assert [note for note in notes if "--sigma" in note] == [notes[-1]]
    assert notes[-1].startswith(f"'y' counts as text because of cells such as {cell!r}")
