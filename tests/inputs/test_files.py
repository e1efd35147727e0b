import os
import stat

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from bayesdecide.inputs.atomic import replacing
from bayesdecide.inputs.files import read_table, write_table
from bayesdecide.inputs.missing import MISSING

CLEAN = "id,mass,site,kind\n007,1234.5,Süd,NA\n008,-0.25,,None\n009,,north,NA\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009"],
        "mass": [1234.5, -0.25, np.nan],
        "site": ["Süd", None, "north"],
        "kind": ["NA", "None", "NA"],
    }
)
COLUMNS = {"expected": list(EXPECTED), "text": ["kind"]}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return path


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic": CLEAN.replace("1234.5", "1\u202f234.5").replace("-", "−"),
    "full width": CLEAN.replace("-0.25", "－０．２５"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Survey, spring; draft\nkind,birds,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and case": CLEAN.replace("mass", "MASS").replace(",", " , "),
    "spare delimiter": CLEAN.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "header again": CLEAN.replace("009", "id,mass,site,kind\n009"),
    "comment": CLEAN.replace("009", "# second day\n009"),
    "space before a quotation mark": CLEAN.replace(",1234.5", ', "1,234.5"'),
    "NA from R": CLEAN.replace(",,", ",NA,"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_table(read, form):
    pd.testing.assert_frame_equal(read(SAVED_AS[form], **COLUMNS).reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "line 1 holds numbers"),
        ("a,b\n1,2\n3\n5,6\n", "line 3 has 1 cells where 2"),
        ("a,b\n1,2\n3,5,\n5,6\n", "line 3 has 3 cells where 2"),
        ("a,b\n1,5,2\n3,5,4\n", "column 3, which has no name"),
        ("a,a\n1,2\n", "more than one column is called 'a'"),
        ('a,b\n1,"2\n3,4\n', "line 2 has a stray or unclosed quotation"),
        ('a,b\n1,2\n"3"4,5\n', "line 3 has a stray or unclosed quotation"),
        ("a,b,\n1,5,2\n3,5,4\n", "column 3, which has no name"),
        ('a,b\n"1,234",2\n', "line 2 has '1,234' in column 'a'.*--decimal"),
        ("a;b\n1.234;2\n", "line 2 has '1.234' in column 'a'.*--decimal"),
        ("a;b\n1.5;2,5\n", "mixes decimal points and decimal commas"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4 looks like a summary"),
        ("a,b\nSüd,2\n".encode("cp1252"), "--encoding"),
        ("a,b\n1,2\n".encode("utf-16-le"), "UTF-16"),
    ],
)
def test_a_doubtful_file_gets_a_message_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read(content, expected=["a"] if "a" in str(content) else [])


def test_options_settle_the_doubt(read):
    assert read("a;b\n1,234;2\n", decimal=",").iloc[0, 0] == 1.234
    assert read("a;b\n1,234;2\n", decimal=".").iloc[0, 0] == 1234
    assert read("a,b\nSüd,2\n".encode("cp1252"), encoding="cp1252").iloc[0, 0] == "Süd"
    assert read("a,b\n?,-999\n1,2\n", missing=["?", "-999"]).sum().tolist() == [1, 2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("marker", sorted(MISSING))
def test_a_marker_among_numbers_is_missing(read, marker):
    np.testing.assert_array_equal(read(f"a,b\n1,2\n{marker},3\n", numeric=["a"])["a"], [1, np.nan])


def test_a_name_that_looks_like_a_marker_is_no_number(read):
    with pytest.raises(ValueError, match="line 32 has 'Nan'"):
        read("a\n" + "1\n" * 30 + "Nan\n", numeric=["a"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cell", "spelling"), [("-999.0", "-999"), ("-999", "-999.00"), ("-999,0", "-999"), ("−999", "-999,0")]
)
def test_a_missing_number_matches_by_value_among_the_features(read, cell, spelling):
    table = read(f"a;id\n{cell};-999\n2;7\n", text=["id"], missing=[spelling])
    np.testing.assert_array_equal(table["a"], [np.nan, 2])
    assert table["id"].tolist() == ["-999", "7"]


def test_only_a_stated_spelling_that_matches_nothing_is_reported(read):
    with pytest.warns(UserWarning, match=r"matches --missing '-99', '1,000'\. Check"):
        table = read("a,b\n?,-999\n1,2\n", missing=["?", "-99", "1,000"], remembered=["-999", "none"])
    assert table.sum().tolist() == [1, 2]


def test_lines_are_counted_through_a_long_and_untidy_file(read):
    rows = ["1.5,a fairly long identifier"] * 50_000
    lines = ['"A title', 'of two lines"', "a,b", '2,"x', 'y"', "", *rows, "# later", *rows, " 3 , z "]
    table = read("\n".join(lines), expected=["a"])
    assert table.index[[0, 1, 50_001, -1]].tolist() == [4, 7, 50_008, len(lines)]
    assert table.iloc[[0, -1]].values.tolist() == [[2, "x\ny"], [3, "z"]]


def test_one_column_settles_the_notation_of_another(read):
    assert read("a;b\n1,234;0,5\n").iloc[0].tolist() == [1.234, 0.5]
    assert read("a;b\n1.234;0,5\n").iloc[0].tolist() == [1234, 0.5]


def test_a_single_column_is_not_split_at_its_decimal_commas(read):
    assert read("a\n1,5\n2,5\n", expected=["a"])["a"].tolist() == [1.5, 2.5]


def test_an_absent_column_is_named(read):
    with pytest.raises(ValueError, match=r"no column 'weight'.*'mass'"):
        read(CLEAN, expected=["id", "weight"])


def test_required_numbers_name_the_line_and_leave_the_rest_as_written(read):
    assert read("a,b\n1.50,1.50\n", numeric=["a"]).iloc[0].tolist() == [1.5, "1.50"]
    with pytest.raises(ValueError, match=r"line 4 has 'trace' in column 'a'"):
        read("a,b\n1.5,x\n\ntrace,y\n", numeric=["a"])


def test_what_is_left_out_or_guessed_is_announced(read):
    with pytest.warns(UserWarning, match="row numbers"):
        assert list(read(",a,b\n0,1,2\n1,3,4\n")) == ["a", "b"]
    with pytest.warns(UserWarning, match="line 4 on is left out"):
        assert len(read("a,b\n1,2\n\nSource: our survey,\n")) == 1
    with pytest.warns(UserWarning, match="'NA', which is read as a category"):
        assert read("region,b\nNA,1\nEU,2\n")["region"].tolist() == ["NA", "EU"]


def test_a_case_with_only_an_identifier_is_kept(read):
    assert read("id,b\np1,2\np2,\n")["id"].tolist() == ["p1", "p2"]


def test_the_sheet_with_the_columns_is_read(tmp_path):
    rows = [["Survey"], [], list(EXPECTED), *EXPECTED.astype(object).where(EXPECTED.notna(), None).values]
    path = workbook(tmp_path / "book.xlsx", notes=[["Read me"]], data=rows)
    pd.testing.assert_frame_equal(read_table(path, **COLUMNS), EXPECTED.set_axis(pd.Index([4, 5, 6], name="line")))


def test_a_merged_cell_stands_for_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "site")
        sheet.merge_range("A2:A3", "north")
        sheet.write_column("B1", ["mass", 1, 2])
    assert read_table(tmp_path / "book.xlsx")["site"].tolist() == ["north", "north"]


def test_a_worksheet_may_mix_real_numbers_with_numbers_typed_as_text(tmp_path):
    path = workbook(tmp_path / "book.xlsx", data=[["a"], [1.234], ["1.234,5"]])
    assert read_table(path)["a"].tolist() == [1.234, 1234.5]
    with pytest.raises(ValueError, match=r"line 3 has '1,234'.*--decimal"):
        read_table(workbook(path, data=[["a"], [0.5], ["1,234"]]))


def test_a_failed_formula_is_not_a_missing_value(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1])
        sheet.write_formula("A3", "=1/0", None, "#DIV/0!")
    with pytest.raises(ValueError, match="line 3 has '#DIV/0!'"):
        read_table(tmp_path / "book.xlsx", numeric=["a"])


def test_rival_sheets_must_be_chosen_between(tmp_path):
    path = workbook(tmp_path / "book.xlsx", spring=[["a"], [1.234]], autumn=[["a"], [2]])
    with pytest.raises(ValueError, match=r"'spring', 'autumn'.*--sheet"):
        read_table(path, expected=["a"])
    assert read_table(path, sheet="Spring")["a"].tolist() == [1.234]
    with pytest.raises(ValueError, match="no sheet 'winter'"):
        read_table(path, sheet="winter")


@pytest.mark.parametrize("name", ["broken.xlsx", "broken.parquet"])
def test_a_broken_file_is_named(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_what_is_written_reads_back(tmp_path, suffix):
    write_table(EXPECTED, tmp_path / f"out{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"out{suffix}", **COLUMNS).reset_index(drop=True), EXPECTED)


FORMULAS = pd.DataFrame({"=a": pd.Categorical(["=1+1", "{=1}", "-x", -1, "-2.5", "+", None]), "b": -1.5})


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(capsys):
    write_table(FORMULAS, None)
    cells = ["'=1+1", "{=1}", "'-x", "-1", "-2.5", "+", ""]
    assert capsys.readouterr().out.splitlines() == ["'=a,b", *(f"{cell},-1.5" for cell in cells)]


def test_csv_is_what_pandas_writes(capsys):
    frame = pd.DataFrame(
        {
            "a,b": [1.0, np.nan, -0.1 - 0.2],
            "whole": pd.array([2**62 + 1, None, -3]),
            "flag": [True, False, True],
            "text": ['say "no", twice', None, "two\nlines"],
            "day": pd.to_datetime(["2020-01-02", None, "2021-03-04"]),
        }
    )
    write_table(frame, None)
    assert capsys.readouterr().out == frame.to_csv(index=False, lineterminator="\n")


def test_a_cell_too_long_for_a_worksheet_is_refused(tmp_path):
    write_table(pd.DataFrame({"a": ["x" * 32_767, "y"]}), tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx")["a"].str.len().tolist() == [32_767, 1]
    with pytest.raises(ValueError, match=r"Row 2 of column 'a' has 32,768 characters.*\.csv"):
        write_table(pd.DataFrame({"a": ["x" * 32_768, "y"]}), tmp_path / "out.xlsx")


def test_formulas_stay_text_in_a_workbook(tmp_path):
    write_table(FORMULAS, tmp_path / "out.xlsx")
    rows = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["=a", "=1+1", "{=1}", "-x", -1, "-2.5", "+", ""]


def test_parquet_takes_numbered_classes_beside_named_actions(tmp_path):
    write_table(FORMULAS, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["=a"][3] == "-1"


def test_paths_that_cannot_be_written_say_why(tmp_path):
    with pytest.raises(ValueError, match=r"end its name in \.csv"):
        write_table(EXPECTED, tmp_path / "out.xls")
    with pytest.raises(FileNotFoundError, match="no folder"):
        write_table(EXPECTED, tmp_path / "nowhere" / "out.csv")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        write_table(EXPECTED, tmp_path)


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("ne")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_replacing_follows_a_link_and_keeps_permissions(tmp_path):
    (real := tmp_path / "real").write_text("old")
    usual = real.stat().st_mode
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    for path in (link, tmp_path / "fresh"):
        with replacing(path) as temporary:
            temporary.write_text("new")
    assert link.is_symlink() and real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert (tmp_path / "fresh").stat().st_mode == usual
