"""The case report, and the plots that defend an answer."""

import base64
import html
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from catalogue import blobs, classifier, fish
from matplotlib.figure import Figure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import bayesdecide as bd
from bayesdecide import plots
from bayesdecide.analysis.explanation.cells import Cells
from bayesdecide.analysis.explanation.oddities import odd_cells
from bayesdecide.models.single import SingleModel

X, y = fish()


def words(path, section):
    page = re.search(f'<section id="{section}".*?</section>', path.read_text(encoding="utf-8"), re.S)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.replace("</t", " </t"))).split())


def marks(path):
    images = re.findall(r"svg\+xml;base64,([^\"]*)", path.read_text(encoding="utf-8"))
    return sum(base64.b64decode(image).count(b"<use ") for image in images)


def new_axes():
    return Figure().subplots()


@pytest.fixture(scope="module")
def clf():
    return classifier(bd.Gaussian()).fit(X, y)


def test_a_fragment_gets_its_own_error_and_next_measurement_from_one_cross_validation(tmp_path, monkeypatch):
    clf, refit, refits = classifier(bd.Gaussian()).fit(X, y), SingleModel.refit, []
    monkeypatch.setattr(SingleModel, "refit", lambda *args: refits.append(1) or refit(*args))
    case, rule = X[:1].assign(length=np.nan, mass=np.nan), {"reject_cost": 0.3, "class_prior": [0.5, 0.2, 0.3]}
    page = bd.case_report(clf, case, tmp_path / "case.html", costs={"length": 1}, **rule)
    part, whole = (bd.evaluate(clf, columns=columns, **rule).error for columns in (["spots", "colour"], None))
    assert f"wrong for {part:.1%} of held-out cases, against {whole:.1%}" in words(page, "verdict")
    assert "Decision: don't know" in words(page, "verdict") and "taking is mass" in words(page, "verdict")
    assert f"{clf.predict_proba(case, class_prior=rule['class_prior']).max():.1%}" in words(page, "probabilities")
    with_rows = bd.case_report(clf, X.iloc[1], tmp_path / "rows.html", include_data=True)
    assert marks(page) < 60 < len(X) < marks(with_rows)
    assert len(refits) == 5


def test_a_loaded_model_says_that_its_error_is_only_simulated(clf, tmp_path):
    clf.save(tmp_path / "model.nc")
    case = {"length": "<28", "mass": 4100, "spots": None, "colour": "striped"}
    with pytest.warns(UserWarning, match="striped"):
        page = bd.case_report(bd.load(tmp_path / "model.nc"), case, tmp_path / "case.html")
    assert "was not measured" in words(page, "verdict") and "Simulated error" in words(page, "error")
    assert "Check mass: 4100" in words(page, "verdict") and "“striped” was not seen" in words(page, "verdict")
    assert "length <28" in words(page, "evidence")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_words_stay_text_and_a_tiny_class_is_not_drawn(tmp_path):
    rows, codes = blobs((30, 30, 2), d=2)
    rows, labels = pd.DataFrame(rows, columns=["<img src=x>", "a/$b_$"]), np.array(["<script>", "$x^$", "_企鹅"])[codes]
    page = bd.case_report(classifier(bd.Gaussian()).fit(rows, labels), rows[:1], tmp_path / "case.html", title="<i>")
    assert not re.search("<script>|<i>|<img src=x>", page.read_text(encoding="utf-8"))
    assert "Not drawn" in words(page, "canonical")
    with pytest.raises(ValueError, match="one case"):
        bd.case_report(classifier(bd.Gaussian()).fit(rows, labels), rows, tmp_path / "case.html")


def test_a_slip_within_the_column_s_range_is_blamed_on_its_own_cell():
    rng = np.random.default_rng(0)
    labels = np.arange(460) % 2
    rows = (rng.normal(labels)[:, None] + rng.normal(0, 0.1, (460, 4))) * [1, 100, 1, 0.01]
    model = classifier(bd.Gaussian()).fit(rows[60:], labels[60:]).model_
    cells = Cells.of(model, model.own_prior)
    assert sum(bool(odd_cells(cells, model.schema.read(row[None]))) for row in rows[:60]) <= 2
    for j in range(4):
        slipped = rows[:1].copy()
        slipped[0, j] += rows[:, j].std()
        (odd,) = odd_cells(cells, model.schema.read(slipped))
        assert odd.column == j
        assert abs(np.mean(odd.expected) - rows[0, j]) < 0.4 * rows[:, j].std()


def test_canonical_axes_are_fisher_s():
    rows, labels = blobs((200, 200, 200), d=4)
    rows = (rows + np.outer(labels, [3, 0, 0, 0])) @ np.random.default_rng(1).normal(size=(4, 4))
    ax = plots.canonical(classifier(bd.Gaussian("tied")).fit(rows, labels), rows, ax=new_axes())
    expected = LinearDiscriminantAnalysis().fit_transform(rows, labels)
    for ours, theirs in zip(ax.lines[-1].get_data(), expected.T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.99
        assert ours.std() == pytest.approx(theirs.std(), rel=0.08)


@pytest.mark.filterwarnings("ignore:.*ratios lie outside")
def test_each_plot_draws_its_call_s_result(clf):
    bars = plots.evidence(clf, X[:1], label="north", against="west", ax=new_axes()).containers
    ratio = bd.likelihood_ratio(clf, X[:1], "north", "west")["log10_ratio"].item()
    assert sum(bar[0].get_width() for bar in bars) == pytest.approx(ratio)
    assert plots.likelihood_ratios(clf, X[:1], "north", "west", ax=new_axes()).lines[0].get_xdata() == [ratio]

    values = bd.next_measurement(clf, X[:1].assign(length=np.nan, mass=np.nan))
    widths = [bar.get_width() for bar in plots.measurement_values(values, ax=new_axes()).patches]
    assert widths == sorted(values.iloc[0].dropna(), reverse=True)

    table = bd.rank_columns(clf)
    assert list(plots.column_ranking(table, score="error", ax=new_axes()).lines[0].get_xdata()[1:]) == list(
        table["error"]
    )

    found = bd.validate_ratios(clf, "north")
    above_one = [
        own[np.searchsorted(at, 0) - 1]
        for at, own in (line.get_data() for line in plots.tippett(found, ax=new_axes()).lines[:2])
    ]
    assert above_one == pytest.approx([1 - found.misleading[0], found.misleading[1]])


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_a_lazy_case_is_read_like_any_other(kind, tmp_path):
    rows = X[["length", "mass"]]
    clf, case = classifier(bd.Gaussian()).fit(rows, y), rows[:1].assign(mass=np.nan)
    lazy = dd.from_pandas(case) if kind == "frame" else xr.DataArray(case, dims=("obs", "feature")).chunk()
    pages = [bd.case_report(clf, x, tmp_path / f"{n}.html") for n, x in enumerate((case, lazy))]
    assert words(pages[0], "verdict") == words(pages[1], "verdict")
    assert plots.case(clf, lazy, ax=new_axes()).lines[0].get_xdata() == clf.predict_proba(case).max()
    xr.testing.assert_allclose(bd.explain(clf, lazy), bd.explain(clf, case))
    np.testing.assert_allclose(bd.next_measurement(clf, lazy), bd.next_measurement(clf, case))
    label = clf.classes_[0]
    np.testing.assert_allclose(bd.likelihood_ratio(clf, lazy, label), bd.likelihood_ratio(clf, case, label))


def test_a_merged_classifier_is_explained_by_its_groups_and_described_as_fitted(tmp_path):
    names = np.unique(y)
    fine = classifier(bd.Gaussian()).fit(X, y, groups=np.unique(y, return_inverse=True)[1] * 10 + np.arange(len(y)) % 7)
    merged, case = fine.merged({"pair": names[:2]}), X[:1].assign(length=np.nan, mass=np.nan)
    prior = dict(zip(names, [0.1, 0.6, 0.3], strict=True))
    pair = fine.predict_proba(case, class_prior=prior)[0, :2].sum()
    evidence = bd.explain(merged, case, class_prior=prior)["evidence"].sel(label="pair").sum().item()
    assert evidence == pytest.approx(np.log(pair / 0.7))
    ratio = bd.likelihood_ratio(merged, case, "pair", class_prior=prior)["log10_ratio"].item()
    assert 10**ratio == pytest.approx(pair / (1 - pair) * 0.3 / 0.7)
    page = bd.case_report(merged, case, tmp_path / "case.html").read_text(encoding="utf-8")
    assert re.search(r"worth \d+ independent", fine.describe())[0] in page and "merged into 2" in page


def test_the_page_rejects_by_the_same_typicality_as_decide(clf, tmp_path):
    case = X.iloc[[clf.decide(X)["typicality"].argmin()]]
    plain, strict = (bd.case_report(clf, case, tmp_path / f"{t}.html", min_typicality=t) for t in (None, 0.2))
    assert "don't know" not in words(plain, "verdict")
    assert "don't know" in words(strict, "verdict") and "rejected as unlike every class" in words(strict, "verdict")
    assert f"{bd.evaluate(clf, min_typicality=0.2).reject_rate:.1%}" in words(strict, "error")


def test_under_a_loss_table_the_verdict_gives_the_rule_s_own_error(clf, tmp_path):
    loss = pd.DataFrame((1 - np.eye(3)) * [[30], [1], [1]], clf.classes_, clf.classes_)
    page, measured = bd.case_report(clf, X[:1], tmp_path / "case.html", loss=loss), bd.evaluate(clf, loss=loss)
    assert measured.accepted_error > measured.error
    assert f"weighs the losses, is wrong for {measured.accepted_error:.1%}" in words(page, "verdict")
