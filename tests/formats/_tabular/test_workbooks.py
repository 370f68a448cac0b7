import datetime
import zipfile

import numpy as np
import openpyxl
import pytest

from cesaro import ModelError
from cesaro.formats import LossWarning
from cesaro.formats._tabular.reader import read_table
from cesaro.formats._tabular.writer import write_back, write_table


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


def compute(path, value):
    """Give each formula a saved value, as a spreadsheet would."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            for empty in b"<v />", b"<v/>", b"<v></v>":
                part = part.replace(empty, f"<v>{value}</v>".encode())
            archive.writestr(name, part)


def test_titles_dates_merged_cells_and_other_sheets(tmp_path):
    rows = [["Harvest"], [], ["Season", "Unit", "Reward"]]
    rows += [[datetime.date(2027, 3, 1), 20270301001.0, 1.125], [None, "007", "1/4"]]
    path = workbook(tmp_path / "t.xlsx", "A4:A5", notes=[["read me"]], data=rows)
    table = read_table(path, ["unit", "season", "reward"])
    assert table.text("season") == ["2027-03-01"] * 2
    assert table.text("unit") == ["20270301001", "007"]
    assert table.numbers("reward").tolist() == [1.125, 0.25]
    assert table.where(1).endswith("t.xlsx, row 5")
    with pytest.warns(LossWarning, match="the sheet 'notes'"):
        table.warn_unused()


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", a=[["unit"], [1]], b=[["unit"], [2]])
    with pytest.raises(ModelError, match="'a' and 'b' both"):
        read_table(path, ["unit"])
    assert read_table(path, ["unit"], sheet="b").text("unit") == ["2"]


def test_a_formula_is_its_saved_value_and_never_a_blank(tmp_path):
    path = workbook(tmp_path / "t.xlsx", a=[["unit", "reward"], ["x", "=1/2"]])
    with pytest.raises(ModelError, match="row 2: reward is a formula with no saved value"):
        read_table(path, ["unit"], ["reward"])
    compute(path, 0.5)
    assert read_table(path, ["unit"], ["reward"]).numbers("reward").tolist() == [0.5]


def test_a_damaged_workbook_is_explained(tmp_path):
    (tmp_path / "t.xlsx").write_text("unit\n1\n")
    with pytest.raises(ModelError, match=r"not an \.xlsx workbook"):
        read_table(tmp_path / "t.xlsx", ["unit"])


def test_written_text_stays_text_and_numbers_keep_every_digit(tmp_path):
    labels = ["=1+1", "@a", "'=b", "007", "1-2", "two\nlines", "é"]
    values = np.random.default_rng(0).standard_normal(len(labels))
    write_table(tmp_path / "t.xlsx", {"label": labels, "value": values})
    table = read_table(tmp_path / "t.xlsx", ["label", "value"])
    assert (table.text("label"), table.numbers("value").tolist()) == (labels, values.tolist())
    assert {it.data_type for it in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


def test_a_workbook_goes_back_as_it_came(tmp_path):
    rows = [["Plan"], ["Field", "ha"], ["=1+1.5", "=1+1.5"], [], ["b", 3]]
    path = workbook(tmp_path / "t.xlsx", notes=[["=1+1.5"]], data=rows)
    compute(path, 2.5)
    table = read_table(path, ["unit"], ["action"], columns="unit=Field")
    write_back(table, tmp_path / "out.xlsx", {"unit": ["2.5", "b"], "action": ["=x", "y"]})
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert book["notes"]["A1"].value == "=1+1.5"
    assert list(book["data"].values) == [
        ("Plan", None, None),
        ("Field", "ha", "action"),
        (2.5, "=1+1.5", "=x"),
        (None, None, None),
        ("b", 3, "y"),
    ]
    assert book["data"]["C3"].data_type == "s"
