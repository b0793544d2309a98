import gzip
import math

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.sheets import reading
from hilum.sheets.ids import match_ids, natural
from hilum.sheets.numbers import number_of
from hilum.sheets.table import check_unique, read_table

CLEAN = "id,covid,crp,ldh\n007,1,0.5,1234.5\n010,0,12.25,\n"
EUROPEAN = "id;covid;crp;ldh\n007;1;<0,5;1.234,5\n010;0;12,25;n/a\n"


def table_of(tmp_path, content, name="labels.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, ["covid"])


def assert_clean(table):
    assert table["id"].texts == ["007", "010"]
    np.testing.assert_equal(
        [table[name].numbers for name in ("covid", "crp", "ldh")], [[1, 0], [0.5, 12.25], [1234.5, np.nan]]
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "sep=;\nCohort of 2021, final;;;\n;;;\n" + EUROPEAN.replace("\n", "\n;;;\n"),
        "Exported,by,the,lab\n\n" + CLEAN,
        CLEAN.replace(",", "\t").replace("covid", " COVID "),
        CLEAN.replace("007", "\uff10\uff10\uff17").replace("12.25", "\uff11\uff12.25"),
        CLEAN.replace("\n010", "\nid,covid,crp,ldh\n010"),
        'id,covid,crp,ldh\n007,Yes,"0,5","1 234,5"\n010,no,"12,25",-\n',
        'id,covid,crp,ldh\n007,TRUE,≤ 0.5,"1,234.5"\n010,FALSE,12.25%\n',
    ],
)
def test_sheets_as_people_save_them(tmp_path, content):
    assert_clean(table_of(tmp_path, content))


def test_compressed_files_and_workbooks(tmp_path):
    assert_clean(table_of(tmp_path, gzip.compress(CLEAN.encode()), "labels.csv.gz"))
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet()
    for row in (
        ["Cohort"],
        [],
        ["ID", "Covid", "CRP", "LDH"],
        ["007", True, "<0,5", 1234.5],
        ["010", 0, 12.25],
    ):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert_clean(read_table(tmp_path / "labels.xlsx", ["covid"]))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(ValueError, match="several tabs"):
        read_table(tmp_path / "labels.xlsx", ["covid"])


def test_a_number_in_a_workbook_is_never_taken_for_thousands(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "crp"], [1, "<0,5"], [2, 1.234]):
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert read_table(tmp_path / "labels.xlsx")["crp"].numbers.tolist() == [0.5, 1.234]


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("id;a;b\n1;1.234;0,5\n", 1234),
        ("id;a;b\n1;1,234;0,5\n", 1.234),
        ("id;a;b\n1;1,234;0.5\n", 1234),
        ("id,a\n1,1.234\n", 1.234),
        ("id;a;b\n1;0,234;7\n", 0.234),
    ],
)
def test_the_rest_of_the_file_decides_a_mark_before_three_digits(tmp_path, content, value):
    assert table_of(tmp_path, content)["a"].numbers.tolist() == [value]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id;a\n1;1,234\n", "line 2, column 'a': '1,234' could have a decimal mark or a thousands"),
        ("id,a\n1,2\n2,3\n3,haemolysed\n", "line 4, column 'a': 'haemolysed' is not a number"),
        ("id,a\n1,2\n2,3,5\n", "line 3 has more cells"),
        ("id,a,a\n1,2,3\n", "more than one column 'a'"),
        ("id,aa\n1,2\n", "Did you mean 'aa'"),
        ("id,a\n", "no rows"),
        ("", "is empty"),
        ("id,a\nZoë,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        table_of(tmp_path, content)["a"].numbers  # noqa: B018


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        table_of(tmp_path, CLEAN, name)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="past the limit of 1 MiB"):
        table_of(tmp_path, gzip.compress(b"1,2\n" * 300_000), "a.csv.gz")
    monkeypatch.setattr(reading, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match="limit of 100 cells"):
        table_of(tmp_path, "id" + ",a" * 20 + "\n1" * 20)


@given(st.integers(-(10**12), 10**12), st.sampled_from([".,", ",.", ", ", ".'", ".", ","]))
def test_a_number_survives_any_local_spelling(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans({".": marks[0], ",": marks[1:]}))
    assert number_of(text, set()) == hundredths / 100


@given(st.text("0123456789.,<-e %", max_size=8))
def test_any_text_is_a_number_or_none(text):
    assert isinstance(number_of(text, {","}), float | None)


def test_words_are_not_numbers():
    assert [number_of(text, set()) for text in ("12.03.2021", "5 mg", "1-2", "P7")] == [None] * 4
    assert math.isnan(number_of("N/A", set()))


def test_ids_match_without_their_zeros_unless_that_is_ambiguous(tmp_path):
    assert match_ids(["7", "AB", "9.0", "x"], ["ab", "007", "9"]) == [1, 0, 2, None]
    assert match_ids(["7"], ["007", "07"]) == [None]
    assert match_ids(["7", "007"], ["007"]) == [None, 0]
    assert sorted(["c10", "C2", "c01"], key=natural) == ["c01", "C2", "c10"]
    with pytest.raises(ValueError, match=r"line 4.*'A1' is a duplicate of line 2"):
        check_unique(table_of(tmp_path, "id,a\na1,1\nb,1\nA1,0\n")["id"])
