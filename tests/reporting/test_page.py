"""The report, as text and in a browser."""

import shutil

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pages import drawn, images, words
from scipy import stats

import bayesdecide as bd

AWKWARD = ["<script>document.title='x'</script>", "$x^$", "_企鹅"]
X, y = bd.datasets.ripley("train")
TEST = bd.datasets.ripley("test")


def gaussian(rows, labels, covariance="full", **settings):
    return bd.BayesClassifier(bd.Gaussian(covariance), draws=100, random_state=7, **settings).fit(rows, labels)


def markers(path):
    return sum(len(image.findall(".//{*}use")) for image in images(path))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def awkward():
    codes = np.arange(150) % 3
    rows = pd.DataFrame(np.random.default_rng(0).normal(codes[:, None] * [2, 1]), columns=["<img src=x>", "a/$b_$"])
    return gaussian(rows, np.array(AWKWARD)[codes])


@pytest.fixture(scope="module")
def awkward_page(awkward, folder):
    return bd.report(awkward, folder / "awkward.html", reject_cost=0.1, title="</title><i>")


@pytest.fixture(scope="module")
def wide_page(folder):
    """26 classes and 100 features, with too few rows for the model to know its own error."""
    rng, codes = np.random.default_rng(0), np.arange(260) % 26
    rows = rng.normal(0.3 * rng.normal(size=(26, 100))[codes])
    return bd.report(gaussian(rows, [f"class {k}" for k in codes], "diag"), folder / "wide.html")


def test_the_verdict_comes_first_and_is_about_the_stated_rule(awkward, awkward_page):
    verdict = words(awkward_page, "verdict")
    assert words(awkward_page).startswith(f"</title><i> {verdict}")
    stated = bd.evaluate(awkward, reject_cost=0.1)
    assert f"gives a wrong answer for {stated.decision_error:.1%}" in verdict and "case-control" in verdict
    # It is of the rule that never rejects, and so is no headline here.
    assert f"{bd.bayes_error(awkward).bayes_error.mean().item():.1%}" in words(awkward_page, "bayes-error")
    assert "Bayes error" not in verdict and "least possible risk" in verdict
    assert "Seed 7" in words(awkward_page, "versions") and "R-hat" in words(awkward_page, "posterior")


def test_no_bayes_error_is_quoted_from_a_contradicted_model(wide_page):
    assert "Do not use" in words(wide_page, "verdict") and "Bayes error is" not in words(wide_page).replace(
        "No Bayes error is quoted", ""
    )
    assert words(wide_page, "bayes-error").startswith("The Bayes error None is quoted")


def test_names_stay_text_in_the_plots(awkward_page):
    assert {"$x^$", "_企鹅", "a/$b_$", "<img src=x>"} <= drawn(awkward_page)


def test_in_a_browser(awkward_page, wide_page):
    chromium = shutil.which("chromium") or pytest.skip("There is no chromium on the PATH.")
    sync_api = pytest.importorskip("playwright.sync_api")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        fetched, complaints = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        for path in (wide_page, awkward_page):
            page.goto(path.as_uri())
            assert page.evaluate("document.images.length > 4 && [...document.images].every(i => i.naturalWidth)")
            for width in (1200, 400):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.title() == "</title><i>" and page.locator("script, i").count() == 0
        assert all(label in page.inner_text("#performance") for label in AWKWARD)
    assert [url for url in fetched if not url.startswith("data:")] == [wide_page.as_uri(), awkward_page.as_uri()]
    assert not complaints


def test_rows_are_shown_only_if_asked(folder):
    rows = pd.concat([X, pd.DataFrame({"xs": [77.125], "ys": [0.5]})])
    clf = gaussian(rows, [*y.astype(str), "lone"])
    private, public = (bd.report(clf, folder / f"{ask}.html", include_data=ask) for ask in (False, True))
    assert "mu[lone" not in words(private) and "fewer than 5 rows" in words(private)
    assert "mu[lone" in words(public) and markers(private) < len(X) < markers(public)


def test_a_loaded_model_with_and_without_rows(folder):
    gaussian(X, y, class_prior="uniform").save(folder / "model.nc")
    loaded = bd.load(folder / "model.nc")
    verdict = words(bd.report(loaded, folder / "bare.html"), "verdict")
    assert "Not checked" in verdict and "Nothing here confirms" in verdict and "case-control" not in verdict
    assert "cross-validation" in words(bd.report(loaded, folder / "trained.html", X, y), "verdict")


def test_a_stack_with_a_loss_table_and_another_prior(folder):
    stack = bd.Stack({"full": bd.Gaussian(), "tied": bd.Gaussian("tied")})
    clf = bd.BayesClassifier(stack, draws=100, random_state=0).fit(X, y)
    options = {"loss": {0: {1: 1, "refer": 0.2}, 1: {0: 5, "refer": 0.2}}, "class_prior": [0.9, 0.1]}
    page = bd.report(clf, folder / "stack.html", *TEST, **options)
    assert "case-control" not in words(page) and "no Bayes error of its own" in words(page)
    assert "refer" in words(page, "performance") and "describing model" in words(page, "posterior")
    assert f"{bd.evaluate(clf, *TEST, **options).decision_error:.2%}" in words(page, "verdict")


def test_known_densities(folder):
    handbook = bd.BayesClassifier.from_densities({1: stats.norm(-1), 2: stats.norm(1)}, [0.6, 0.4])
    assert "Bayes error is 15.4%." in words(bd.report(handbook, folder / "known.html"), "verdict")
    functions = {k: stats.multivariate_normal([0, 0.3 + 0.4 * k], [0.25, 0.04]).logpdf for k in (0, 1)}
    bare = bd.BayesClassifier.from_densities(functions)
    assert "cannot be worked out" in words(bd.report(bare, folder / "functions.html"))


def test_matplotlib_is_left_as_it_was(awkward, folder):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        figure = pyplot.figure()
        before = dict(matplotlib.rcParams), pyplot.get_fignums()
        bd.report(awkward, folder / "again.html")
        assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == before
        assert pyplot.gcf() is figure and not figure.axes
    pyplot.close(figure)


def test_a_failure_leaves_the_old_page(awkward, tmp_path):
    (path := tmp_path / "old.html").write_text("old")
    with pytest.raises(ValueError, match="sum to 1"):
        bd.report(awkward, path, class_prior=[0.5, 0.5, 0.5])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match="no folder"):
        bd.report(awkward, tmp_path / "absent" / "page.html")
