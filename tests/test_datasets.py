import pytest

from bayesdecide import datasets


@pytest.mark.parametrize(("part", "per_class"), [("train", 125), ("test", 500)])
def test_ripley_has_two_even_classes(part, per_class):
    X, y = datasets.ripley(part)
    assert list(X) == ["xs", "ys"]
    assert y.value_counts().to_dict() == {0: per_class, 1: per_class}
    assert X.index.equals(y.index)


def test_ripley_names_its_parts():
    with pytest.raises(ValueError, match="'train' or 'test'"):
        datasets.ripley("validation")


def test_penguins_keeps_its_categories_and_holes():
    X, y = datasets.penguins()
    assert X.shape == (344, 6)
    assert y.value_counts().to_dict() == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}
    assert X[["body_mass_g", "sex"]].isna().sum().tolist() == [2, 11]
