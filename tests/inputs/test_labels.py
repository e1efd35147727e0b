import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import DataConversionWarning

from bayesdecide.inputs.labels import encode_groups, encode_labels, label_codes, loss_table, per_class

pytestmark = pytest.mark.filterwarnings("error")

CLASSES = np.array(["ill", "well"])


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "c", "a"],
        [True, False, True],
        np.array([0, -1, 7, 0], np.int8),
        np.array([2.0, 1.0]),
        np.array(["b", "a"], object),
        pd.Series(["b", "a", "b"]),
        pd.Series(pd.Categorical(["b", "a"], ["c", "b", "a"])),
        pd.Series([2, 1], dtype="Int64"),
        pl.Series(["b", "a"]),
    ],
)
def test_classes_are_those_of_scikit_learn(y):
    classes, codes = encode_labels(y, len(y))
    expected, positions = np.unique(np.asarray(y), return_inverse=True)
    np.testing.assert_array_equal(classes, expected, strict=True)
    np.testing.assert_array_equal(codes, positions)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None, "b"], "missing.* 1 of its rows: 1,"),
        (["a", "b", np.nan], "missing.*rows: 2,"),
        (["", "a", " "], "missing.*rows: 0, 2,"),
        ([0, 1, np.nan], "missing.*rows: 2,"),
        (pd.Series([0, None, 1], dtype="Int64"), "missing.*rows: 1,"),
        ([0.5, 1, 2], "continuous.*0.5"),
        ([0, 1, np.inf], "inf"),
        (["a", 1, 1], "mixes"),
        (["a", "a", "a"], r"one class \('a'\)"),
        (["a", "b"], "3 rows and 2 values"),
        (np.eye(3), "1d array"),
        (None, "y is None"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y, 3)


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="1,001 classes, and the limit is 1,000"):
        encode_labels(np.arange(1001), 1001)


def test_near_twins_are_named_and_kept_apart():
    with pytest.warns(UserWarning, match="'ill', 'Ill '"):
        assert len(encode_labels(["ill", "Ill ", "well"], 3)[0]) == 3


def test_a_column_of_labels_is_taken_with_a_warning():
    with pytest.warns(DataConversionWarning):
        assert encode_labels([[1], [0]], 2)[1].tolist() == [1, 0]


def test_a_test_set_may_lack_classes_but_not_add_them():
    assert label_codes(["well", "well"], CLASSES).tolist() == [1, 1]
    with pytest.raises(ValueError, match="unknown labels: 'dead'"):
        label_codes(["ill", "dead"], CLASSES)


def test_groups_get_plain_names_in_order():
    names, codes = encode_groups(np.array([30, 10, 30]), 3)
    assert (repr(names), codes.tolist()) == ("(10, 30)", [1, 0, 1])
    with pytest.raises(ValueError, match="groups is missing"):
        encode_groups(["a", None], 2)


@pytest.mark.parametrize("values", [[1, 3], {"well": 3, "ill": 1}, pd.Series({"well": 3, "ill": 1})])
def test_values_come_in_class_order(values):
    assert per_class(values, CLASSES, "weights").tolist() == [1, 3]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ill": 1}, "no entry for the class 'well'"),
        ({"ill": 1, "well": 1, "dead": 1}, "unknown labels: 'dead'"),
        ({"ill": 1, "ILL": 1, "well": 1}, "more than one entry for the class 'ill'"),
        ([1, 2, 3], "2 classes.*has 3"),
        (0.5, "2 classes.*has 1"),
        (["a", "b"], "a number for each"),
        (np.eye(2), "a number for each"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(ValueError, match=f"weights.*{message}"):
        per_class(values, CLASSES, "weights")


LOSS = {"well": {"retest": 0.5, "refer": 2, "ill": 1}, "ill": {"refer": 0.1, "well": 9, "retest": 0.4}}


@pytest.mark.parametrize("loss", [LOSS, pd.DataFrame(LOSS).T])
def test_classes_come_before_other_actions_and_a_right_answer_is_free(loss):
    actions, matrix = loss_table(loss, CLASSES)
    assert actions == ("ill", "well", "retest", "refer")
    assert matrix.tolist() == [[0, 9, 0.4, 0.1], [1, 0, 0.5, 2]]


def test_arrays_and_the_default_loss():
    assert loss_table([[0, 9], [1, 0]], CLASSES)[1].tolist() == [[0, 9], [1, 0]]
    assert loss_table(None, CLASSES)[1].tolist() == [[0, 1], [1, 0]]


def test_actions_need_not_include_the_classes():
    loss = {"ill": {"treat": 0, "wait": 9}, "well": {"treat": 1, "wait": 0}}
    assert loss_table(loss, CLASSES)[0] == ("treat", "wait")


def test_numbered_classes_match_a_header_read_as_text():
    assert loss_table({"0": {"1": 2}, "1": {"0": 3}}, np.arange(2))[0] == (0, 1)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (np.ones((2, 3)), r"shape \(2, 3\)"),
        ({"ill": {"well": 1}}, "no entry for the class 'well'"),
        ({"ill": {"well": 1}, "fine": {"ill": 1}}, "unknown labels: 'fine'"),
        ({"ill": {"wel": 1}, "well": {"ill": 1}}, "action 'wel' when the true class is 'well'"),
        ({"ill": {"well": np.inf}, "well": {"ill": 1}}, "is inf, but costs must be finite"),
        ([[0, np.nan], [1, 0]], "is nan"),
        ({"ill": 1, "well": 2}, "must map each action"),
        ({"ill": {}, "well": {}}, "no actions"),
    ],
)
def test_bad_loss_tables_are_named(loss, message):
    with pytest.raises(ValueError, match=message):
        loss_table(loss, CLASSES)
