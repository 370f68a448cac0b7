import csv
import io

import numpy as np
import pandas as pd
import pytest

from cesaro import ModelError
from cesaro._util import files
from cesaro.formats import LossWarning
from cesaro.formats._tabular import csv_parser
from cesaro.formats._tabular.reader import read_table
from cesaro.formats._tabular.writer import table_text, write_back, write_table


@pytest.fixture
def read(tmp_path):
    def read_text(text, **keywords):
        path = tmp_path / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, ["unit", "crop_yield"], ["comment"], **keywords)

    return read_text


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("1/3", 1 / 3), ("25%", 0.25), ("33,3 %", 0.333), ("0,5", 0.5), (".5", 0.5), ("+2", 2)],
        *[("1E-20", 1e-20), ("2,5e-1", 0.25), ("\u22123", -3), ("1.234,5", 1234.5), ("$12", 12)],
        *[
            ("1,234.5", 1234.5),
            ("1\u00a0234", 1234),
            ("1,250", 1.25),
            ("($1.5)", -1.5),
            ("\uff10\uff0e\uff15", 0.5),
            ("0.125", 0.125),
            ("'-1", -1),
        ],
    ],
)
def test_numbers_as_people_type_them(read, cell, value):
    assert read(f"unit;crop_yield\na;{cell}\n").numbers("crop_yield").tolist() == [value]


@pytest.mark.parametrize("cell", ["nan", "inf", "1e999", "1/0", "1 1/2", "03-Jan", "1,2,3", "#N/A"])
def test_what_is_not_a_number_names_its_line(read, cell):
    with pytest.raises(ModelError, match=r"t.csv, line 4: crop_yield is .*, not a number"):
        read(f"unit;crop_yield\na;1\n\nb;{cell}\n").numbers("crop_yield")


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ('a,"1,250"', None),
        ('a,"1,250"\nb,"0,5"', 1.25),
        ('a,1.250\nb,"0,5"', 1.25),
        ("a;1.250", None),
        ("a;1.250\nb;0,5", None),
        ("a;1.250\n1.1;950", None),
        ("a;1.250\n01.03.2027;950", None),
        ('a,"1,250"\n"(0,1)",950', None),
        ("a;1.250\nb;0.5", 1.25),
        ("a;1,250\nb;0.5", None),
        ("a\t1,250", None),
        ("a\t1.250", 1.25),
    ],
)
def test_three_decimals_or_thousands_is_never_guessed(read, rows, value):
    table = read(f"unit{rows[1]}crop_yield\n{rows}")
    if value is None:
        with pytest.raises(ModelError, match=r"line 2: .* a decimal or thousands"):
            table.numbers("crop_yield")
    else:
        assert table.numbers("crop_yield")[0] == value


def test_rows_keep_their_line_numbers(read):
    table = read(
        'Harvest, 2026\r\n\r\n Crop Yield ,UNIT,Comment\r\n1,007,"two\r\nlines"\r\n,,\r\n   \r\n'
        "2,'NA\r\n# a remark\r\n3,e\u0301te\u0301,,,\r\n,x,late"
    )
    assert table.lines.tolist() == [4, 8, 10, 11]
    assert table.text("unit") == ["007", "NA", "\u00e9t\u00e9", "x"]
    assert table.text("comment", required=False) == ["two\nlines", "", "", "late"]
    assert table.numbers("crop_yield", blank=-1).tolist() == [1, 2, 3, -1]
    with pytest.raises(ModelError, match="line 11: crop_yield is blank"):
        table.numbers("crop_yield")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        pytest.param("unit,crop_yield" + "," * 50_000 + "\n" * 10**5, "far more", id="wide"),
        ("unit,crop_yeild\n", "line 1: there is no column 'crop_yield'; is 'crop_yeild' meant"),
        ("unit,crop_yield,comments\n", "is 'comments' meant"),
        ("unit,crop_yield,Unit\n", "'unit' is there twice"),
        ("unit,crop_yield\na,1\nb,0,5\n", "line 3: there are 3 cells"),
        ('unit,crop_yield,note\na,1,"open\nb,2,\n', "line 2: a quote is opened"),
        (b"unit,crop_yield\na,1\n\xe9t\xe9,2\n", "line 3: this is not UTF-8"),
    ],
)
def test_a_broken_table_is_explained(read, text, message):
    with pytest.raises(ModelError, match=message):
        read(text)


def test_another_encoding_can_be_named(read):
    assert read(b"unit,crop_yield\n\xe9,2\n", encoding="cp1252").text("unit") == ["é"]


def test_a_file_past_the_limit_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(ModelError, match="holds 16 bytes; the limit is 10"):
        read("unit,crop_yield\n")


def test_a_table_of_too_many_lines_is_refused(read, monkeypatch):
    monkeypatch.setattr(csv_parser, "MAX_ROWS", 2)
    with pytest.raises(ModelError, match="has 3 lines; the limit is 2"):
        read("unit,crop_yield\n" + "a,1\n" * 3)


def test_tables_in_memory_read_like_files():
    columns = {"Unit": [7, "Na", 2.5], "crop yield": [0.1, np.nan, 1 / 3]}
    frame = pd.DataFrame(columns)
    joined = pd.concat([frame[:1], frame[1:]]).astype({"Unit": str}).astype({"Unit": "category"})
    for source in columns, frame, frame.to_dict("records"), joined:
        table = read_table(source, ["unit", "crop_yield"])
        assert table.text("unit") == ["7", "Na", "2.5"]
        assert table.numbers("crop_yield", blank=0).tolist() == [0.1, 0, 1 / 3]
        assert table.where(1) == "the table, row 1"
    with pytest.raises(ModelError, match="differ in length"):
        read_table({"a": [1], "b": [1, 2]}, ["a", "b"])


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    labels = [
        "=1+1",
        "+x",
        "-x",
        "@a",
        "'=b",
        "'s",
        "-1",
        'a,"b"',
        "a;=b",
        "two\nlines",
        "é",
        "007",
    ]
    values = np.random.default_rng(0).standard_normal(len(labels)) * 1e-7
    write_table(tmp_path / "t.csv", {"=label": labels, "value": values})
    table = read_table(tmp_path / "t.csv", ["label", "value"])
    assert table.text("label") == labels
    assert table.numbers("value").tolist() == values.tolist()
    rows = csv.reader(io.StringIO(table_text({"=label": [*labels, "\t=c"]})))
    assert [row[0] for row in rows if row[0].strip()[0] in "=+-@"] == ["-1"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")

    def fail_halfway():
        with files.replacing(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("cell", ["NA", "NaN", "null", "#N/A", "None", "<NA>", "?"])
def test_a_missing_value_is_not_a_label_unless_it_is_declared(read, cell):
    table = read(f"unit,crop_yield\na,{cell}\n{cell},1\n,2\n")
    assert table.numbers("crop_yield", blank=-1).tolist() == [-1, 1, 2]
    with pytest.raises(ModelError, match=r"line 3: unit is .*, a missing value"):
        table.fill_down("unit").labels("unit")
    assert table.declaring([cell], "unit").fill_down("unit").text("unit") == ["a", cell, cell]


def test_doing_nothing_is_an_action():
    assert read_table({"action": ["None", "none"]}, ["action"]).text("action") == ["None", "none"]


def test_numbers_saved_in_two_ways_are_one_label(read):
    labels, rows = read("unit,crop_yield\n1,0.50\n0.5,1.0\n1.0,2e+00\n").labels(
        "unit", "crop_yield"
    )
    assert (labels, np.array(rows).tolist()) == (["1", "0.5", "2"], [[0, 1, 0], [1, 0, 2]])
    with pytest.raises(ModelError, match="lost its last digits"):
        read("unit,crop_yield\n2.02703E+11,1\n").labels("unit")


@pytest.mark.parametrize(
    "columns",
    [
        {"unit": "Field", "crop_yield": "t/ha, dry", "notes": None},
        {"Field": "unit", "t/ha, dry": "crop_yield", "notes": None},
        "unit=field,crop_yield=t/ha, dry,notes=",
        ["unit:Field", "crop_yield:t/ha, dry", "notes:"],
    ],
)
def test_users_map_their_own_headings(read, columns):
    table = read("Title\nunit;Field;t/ha, dry;notes;owner;\nkg;a;1,5;x;Jo;\n", columns=columns)
    assert (table.text("unit"), table.numbers("crop_yield").tolist()) == (["a"], [1.5])
    with pytest.warns(LossWarning, match="not used: the columns 'unit', 'owner'$"):
        table.warn_unused()


def test_a_space_may_precede_a_quoted_cell(read):
    table = read('crop_yield, unit\n1, "a"\n2, "b, ""c"""\n3,"d, "\n')
    assert table.text("unit") == ["a", 'b, "c"', "d,"]


def test_flags_and_rival_columns_are_found_by_their_contents():
    columns = {"action": ["a", "b"], "fini": ["FAUX", "VRAI"], "faite": ["", "A"], "n": [1, 2]}
    table = read_table(columns, ["action"])
    assert {key: it.tolist() for key, it in table.unused_flags().items()} == {"fini": [False, True]}
    with pytest.raises(ModelError, match="row 1: 'faite' says 'A'"):
        table.refuse_rivals("action")


def test_a_table_goes_back_with_its_separator_and_its_own_columns(read, tmp_path):
    table = read("Unit;ha;Crop yield\n007;-1,5;\n")
    write_back(table, tmp_path / "out.csv", {"crop_yield": [0.25], "comment": ["=x"]})
    assert (tmp_path / "out.csv").read_text() == "Unit;ha;Crop yield;comment\n007;-1,5;0,25;'=x\n"
