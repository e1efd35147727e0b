from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse

from bayesdecide.inputs.sample import Column
from bayesdecide.inputs.schema import Schema, row_index

pytestmark = pytest.mark.filterwarnings("error")

nan = np.nan
ROWS = np.array([[1.5, 2], [nan, 4], [5, 6]])
FRAME = pd.DataFrame(ROWS, ["p", "q", "r"], ["a", "b"])
LABELLED = xr.DataArray(ROWS, {"case": ["p", "q", "r"], "feature": ["a", "b"]})
MIXED = pd.DataFrame(
    {
        "float": np.array([0.5, nan, 2], np.float32),
        "int": [3, 1, 2],
        "nullable": pd.array([1, None, 3], "Int64"),
        "bool": [True, False, True],
        "maybe": pd.array([None, True, False], "boolean"),
        "text": ["y", " ", "x"],
        "category": pd.Categorical(["hi", "lo", None], ["lo", "unused", "hi"]),
    }
)


def same(actual, expected):
    np.testing.assert_array_equal(actual, np.array(expected, float), strict=True)


def one(values, **options):
    return Schema.infer(pd.DataFrame({"v": values}), **options)


@pytest.mark.parametrize(
    "X",
    [
        ROWS,
        ROWS.astype(np.float32),
        ROWS.astype(object),
        ROWS.astype(str),
        [[1.5, 2], [None, 4], [5, 6]],
        np.ma.masked_equal(np.nan_to_num(ROWS), 0),
        pd.DataFrame(ROWS),
        xr.DataArray(ROWS),
    ],
)
def test_tables_without_names(X):
    assert Schema.infer(X) == Schema.numbered(2)
    same(Schema.numbered(2).encode(X), ROWS)
    assert row_index(X).equals(pd.RangeIndex(3))


@pytest.mark.parametrize(
    ("X", "index"),
    [
        (FRAME, ["p", "q", "r"]),
        (FRAME.convert_dtypes(dtype_backend="pyarrow"), ["p", "q", "r"]),
        (pl.from_pandas(FRAME), [0, 1, 2]),
        (pa.Table.from_pandas(FRAME, preserve_index=False), [0, 1, 2]),
        (LABELLED, ["p", "q", "r"]),
        (LABELLED.T, ["p", "q", "r"]),
        (LABELLED.to_dataset("feature"), ["p", "q", "r"]),
    ],
)
def test_tables_with_names(X, index):
    assert Schema.infer(X) == Schema((Column("a"), Column("b")), named=True)
    same(Schema.infer(FRAME[["b", "a"]]).encode(X), ROWS[:, ::-1])
    assert row_index(X).tolist() == index


@pytest.mark.parametrize("X", [ROWS, np.asfortranarray(ROWS), FRAME, LABELLED])
def test_floats_are_not_copied(X):
    assert np.shares_memory(Schema.infer(X).encode(X), np.asarray(X))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_mixed_columns_need_no_encoding_step(convert):
    schema = Schema.infer(convert(MIXED))
    assert schema == Schema.infer(MIXED[::-1])
    levels = [None, None, None, (False, True), (False, True), ("x", "y"), ("hi", "lo")]
    assert repr([column.levels for column in schema.columns]) == repr(levels)
    rows = [[0.5, 3, 1, 1, nan, 1, 0], [nan, 1, nan, 0, 1, nan, 1], [2, 2, 3, 1, 0, 0, nan]]
    same(schema.encode(convert(MIXED)), rows)
    same(schema.encode(schema.decode(np.array(rows))), rows)
    assert schema.encode(convert(MIXED[:0])).shape == (0, 7)


def test_a_nested_list_keeps_numbers_and_holes_beside_text():
    X = [[1.5, "a"], [nan, "b"], [2, nan]]
    same(Schema.infer(X).encode(X), [[1.5, 0], [nan, 1], [2, nan]])


@pytest.mark.parametrize("categorical", [["b"], "B", [1], [-1], np.array([1]), [False, True]])
def test_numbers_can_be_declared_categories(categorical):
    assert Schema.infer(FRAME, categorical).columns == (Column("a"), Column("b", (2, 4, 6)))


@pytest.mark.parametrize("categorical", [["c"], [2]])
def test_an_unknown_categorical_column_is_named(categorical):
    with pytest.raises(ValueError, match=f"names {categorical[0]!r}, but the columns are 'a', 'b'"):
        Schema.infer(FRAME, categorical)


@pytest.mark.parametrize(
    ("fitted", "given", "codes", "unseen"),
    [
        ([1, 2], [2.0, nan, 3.0], [1, nan, nan], "3.0"),
        ([1.0, 2.0], ["2", "1.0"], [1, 0], None),
        (["1", "2"], [2, 1], [1, 0], None),
        ([False, True], ["TRUE", "False", "maybe"], [1, 0, nan], "'maybe'"),
        (["False", "True"], [True, False], [1, 0], None),
        (["female", "male"], ["Male ", "other"], [1, nan], "'other'"),
        (["in_situ", "é"], ["In situ.", "e\u0301"], [0, 1], None),
        (["01", "1"], ["1", "01", "001"], [1, 0, nan], "'001'"),
        (["n", "y"], ["n/a", "y"], [nan, 1], None),
    ],
)
def test_a_category_is_recognised_in_another_spelling(fitted, given, codes, unseen):
    with pytest.warns(UserWarning, match=f"'v' has {unseen}, not seen") if unseen else nullcontext():
        same(one(fitted, categorical=["v"]).encode(pd.DataFrame({"v": given}))[:, 0], codes)


def test_categories_that_differ_only_in_case_are_named():
    with pytest.warns(UserWarning, match=r"'v'.*'male', 'Male '"):
        one(["male", "Male ", "female"])


@pytest.mark.parametrize("value", ["?", "<a", "1,5", "unknown"])
def test_a_number_column_spoiled_by_text_is_named(value):
    for numbers in (["0.5", "1.5", "2.5"], [0, 1] * 20):
        with pytest.raises(ValueError, match="'v' looks numeric") as error:
            one([*numbers, value])
        assert repr(value) in str(error.value)
    with pytest.raises(ValueError, match="'v' is a measurement") as error:
        one([0.5]).encode(pd.DataFrame({"v": ["2", value]}))
    assert repr(value) in str(error.value)


@pytest.mark.parametrize("values", [["1,5", "2,5"], [f"{n}.5 cm" for n in range(20)]])
def test_numbers_in_another_notation_do_not_become_categories(values):
    with pytest.raises(ValueError, match="looks numeric"):
        one(values * 3)


@pytest.mark.parametrize("values", [["<18", "18-64", ">64"], ["10 mg", "20 mg"], ["y", "n", "?"], ["1_1", "1_2"]])
def test_categories_with_digits_stay_categories(values):
    assert one(values * 3).columns[0].levels == tuple(sorted(values))


def test_an_identifier_is_named_unless_declared():
    ids = [f"p{n}" for n in range(30)]
    with pytest.raises(ValueError, match=r"identifier.*drop\(columns='v'\)"):
        one(ids)
    assert len(one(ids, categorical=["v"]).columns[0].levels) == 30


@pytest.mark.parametrize(
    "ids", [["1A", "1B", *map(str, range(2, 30))], ["1A", 2, 3, "3-b", 4, 5, 6], ["1A", "2", "3"] * 4]
)
def test_identifiers_among_plain_numbers_are_not_taken_for_spoiled_numbers(ids):
    with pytest.raises(ValueError, match=r"identifier.*--id") as error:
        one(ids)
    assert ("categorical" in str(error.value)) == (len(set(ids)) < len(ids))


@pytest.mark.parametrize("marker", ["n/a", "N/A", " NA "])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.array])
def test_a_marker_among_numbers_is_missing(marker, convert):
    X = convert([["1.5"], [marker], ["2"]])
    same(Schema.infer(X).encode(X), [[1.5], [nan], [2]])


@pytest.mark.parametrize("codes", [["02139", "10001"], ["1234567890123456788", "1234567890123456789"]])
def test_digits_that_a_float_would_change_are_categories(codes):
    with pytest.warns(UserWarning, match=f"'v' holds codes such as '{codes[0]}'"):
        schema = one([*codes, "NA"] * 4)
    assert schema.columns[0].levels == tuple(codes)
    same(schema.encode(pd.DataFrame({"v": [int(codes[1]), int(codes[0])]})), [[1], [0]])
    assert one(["0", "0.5", "05", "10"] * 4).columns[0].levels is None


@pytest.mark.parametrize("cells", [[-999.9, 2], np.float32([-999.9, 2]), ["-999.90", "2"], ["?", 2]])
def test_declared_spellings_are_missing(cells):
    X = pd.DataFrame({"v": cells, "w": ["?", "a"]})
    schema = Schema((Column("v"), Column("w", ("a", "b"))), named=True)
    same(replace(schema, missing=("?", "-999.9", "0")).encode(X), [[nan, nan], [2, 0]])


@pytest.mark.parametrize("values", [pd.date_range("2020", periods=2), pd.to_timedelta([1, 2], "D"), ["2020-01-02"] * 2])
def test_dates_are_refused(values):
    with pytest.raises(ValueError, match="'v' holds dates"):
        one(values)


def test_frames_are_matched_by_name():
    schema = Schema.infer(FRAME)
    same(schema.encode(FRAME.assign(when=pd.Timestamp("2020"), A=0)[["when", "b", "A", "a"]]), ROWS)
    same(schema.encode(FRAME.set_axis([" B", "A "], axis=1)), ROWS[:, ::-1])
    wavelengths = FRAME.set_axis([400, 410], axis=1)
    same(Schema.infer(wavelengths).encode(wavelengths[[410, 400]]), ROWS)


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        ("ab", "bcd", "missing columns.*'a'"),
        ("ab", ["A", "A ", "b"], "missing columns.*'a'"),
        ("aA", "abc", "missing columns.*'A'"),
        ("ab", "aab", "more than one column called 'a'"),
    ],
)
def test_names_that_do_not_match_one_to_one_are_refused(fitted, given, message):
    schema = Schema.infer(pd.DataFrame(ROWS, columns=list(fitted)))
    with pytest.raises(ValueError, match=message):
        schema.encode(pd.DataFrame(np.eye(3), columns=list(given)))


def test_matching_by_position_is_never_silent():
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        Schema.infer(FRAME).encode(ROWS)
    with pytest.warns(UserWarning, match="matched by position"):
        Schema.numbered(2).encode(FRAME)


def test_infinity_is_placed():
    schema = Schema.infer(FRAME)
    schema.refuse_infinite(ROWS * 1e300)
    with pytest.raises(ValueError, match="column 'b' is -inf in row 11"):
        schema.refuse_infinite(np.array([[nan, 0], [0, -np.inf]]), first_row=10)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (pd.Series([1.0]), "Reshape your data"),
        (np.ones((2, 2, 2)), "two dimensions"),
        ("data.csv", "must be a table"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((0, 2)), "0 sample"),
        (np.ones((2, 0)), r"0 feature\(s\) \(shape=\(2, 0\)\)"),
        (sparse.eye_array(2), "Sparse"),
        (ROWS + 1j, "Complex data not supported"),
        (pd.DataFrame({"v": [{}, 1]}), "argument must be a string.* number"),
        (np.ones((1, 20_001)), "limit is 20,000"),
        (pd.DataFrame({"v": [f"c{n}" for n in range(10_001)] * 2}), "limit is 10,000"),
    ],
)
def test_what_is_no_usable_table_says_why(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Schema.infer(X)


def test_another_width_is_refused():
    with pytest.raises(ValueError, match="X has 1 features, but BayesClassifier is expecting 2"):
        Schema.numbered(2).encode(ROWS[:, :1])
