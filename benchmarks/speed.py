"""Each public call beside its fastest peer: our time, the peer's time, and their ratio.

uv run --group benchmarks python benchmarks/speed.py [STUDY ...]
"""

import time
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy import special
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from timing import race, run, seconds, table

import bayesdecide as bd
from bayesdecide.components.nuts import NutsPosterior

SHAPES = [(100_000, 2, 2), (1_000_000, 2, 2), (200_000, 4, 3), (200_000, 10, 5), (100_000, 20, 3), (100_000, 36, 6)]


def fitted(family, peer, rows, features, classes, convert=np.asarray):
    X, y = table(200 * classes + 20 * features, features, classes)
    new = convert(table(rows, features, classes, seed=3)[0])
    return bd.BayesClassifier(family, random_state=0).fit(convert(X), y), peer.fit(convert(X), y), new


def against(family, peer, shapes, method="predict_proba", convert=np.asarray, note=""):
    ratios = []
    for shape in shapes:
        clf, other, new = fitted(family, peer, *shape, convert)
        title = f"{shape[0]:,} rows × {shape[1]} features, {shape[2]} classes{note}"
        ratios.append(race(title, partial(getattr(clf, method), new), partial(other.predict_proba, new)))
    return ratios


def full():
    """predict_proba with full covariances, against QDA."""
    print(f"mean ratio {np.mean(against(bd.Gaussian(), QDA(), SHAPES)):.1f}")
    against(bd.Gaussian(), QDA(), [(50_000, 128, 4), (1, 4, 3), (1, 36, 6), (1000, 10, 5)])
    for name, frame in (("pandas", pd.DataFrame), ("polars", pl.DataFrame)):
        against(bd.Gaussian(), QDA(), [(200_000, 10, 5), (1, 10, 5)], convert=frame, note=f", {name}")


def tied():
    """predict_proba with a tied covariance, against LDA."""
    against(bd.Gaussian("tied"), LDA(), [*SHAPES, (50_000, 128, 4)])


def diagonal():
    """predict_proba with diagonal covariances, against GaussianNB."""
    against(bd.Gaussian("diag"), GaussianNB(), [*SHAPES, (50_000, 128, 4)])


def decide():
    """decide, typicality included, against QDA's predict_proba."""
    against(bd.Gaussian(), QDA(), SHAPES, "decide")


def fit():
    """Gaussian fit and its posterior draws, against QDA's fit."""
    for shape in [(1_000_000, 2, 2), (1_000_000, 10, 5), (1_000_000, 36, 6), (150, 4, 3)]:
        X, y = table(*shape)
        clf = bd.BayesClassifier(bd.Gaussian())
        race(f"{shape}, with idata_", lambda X=X, y=y, clf=clf: clf.fit(X, y).idata_, partial(QDA().fit, X, y))
        race(f"{shape}, fit alone", partial(clf.fit, X, y), partial(QDA().fit, X, y))


def missing():
    """predict_proba with 10% of cells missing, against the same rows complete."""
    for family in (bd.Gaussian(), bd.Gaussian("tied"), bd.Gaussian("diag"), bd.StudentT(), bd.Mixture()):
        for features in (4, 12, 36):
            clf, _, new = fitted(family, QDA(), 100_000 if type(family) is bd.Gaussian else 2000, features, 3)
            holed = np.where(np.random.default_rng(0).random(new.shape) < 0.1, np.nan, new)
            race(f"{family}, {features} features", partial(clf.predict_proba, new), partial(clf.predict_proba, holed))


def numpy_intervals(X, y, new, draws=2000):
    """The same tilted draws and weighted quantiles in plain NumPy, with the noise shared between rows."""
    rng, d, classes = np.random.default_rng(0), X.shape[1], [X[y == k] for k in range(y.max() + 1)]
    n = np.array([len(rows) for rows in classes])[:, None]
    psi = [np.cov(rows.T) * len(rows) + np.eye(d) for rows in classes]
    chi2 = rng.chisquare((n + d + 2 - np.arange(d + 1))[..., None], (len(n), d + 1, draws))
    logs, z, rest = np.log(chi2), rng.normal(size=(len(n), draws)), rng.chisquare(d - 1, (len(n), draws))
    log_det, uniform = np.linalg.slogdet(psi)[1][:, None], rng.random(draws)
    plain, grown, out = logs[:, 1:].sum(axis=1), logs[:, :-1].sum(axis=1), []
    for chunk in np.array_split(new, len(new) // 50):
        gaps = [chunk - rows.mean(axis=0) for rows in classes]
        square = np.stack([(g @ np.linalg.inv(p) * g).sum(axis=1) for g, p in zip(gaps, psi, strict=True)], 1)[
            ..., None
        ]
        stretch = 1 + square * n / (n + 1)
        share = special.softmax(np.log(n) - log_det / 2 - (n + d + 2) / 2 * np.log(stretch), axis=1)
        added = (share.cumsum(axis=1) > uniform) & (share.cumsum(axis=1) - share <= uniform)
        root = np.sqrt(np.where(added, square * (n / (n + 1)) ** 2 / stretch * chi2[:, 0], square * chi2[:, 1]))
        level = np.where(added, grown - np.log(stretch), plain) - log_det - (root - z / n**0.5) ** 2 - rest / n
        out.append(np.quantile(special.softmax(level / 2 + np.log(n), axis=1), [0.055, 0.945], axis=2))
    return out


def predictive():
    """predictive with intervals from 2,000 draws, against plain NumPy."""
    for features, classes in ((2, 2), (10, 5), (36, 6)):
        (X, y), new = table(1000, features, classes), table(2000, features, classes, seed=3)[0]
        clf = bd.BayesClassifier(bd.Gaussian()).fit(X, y)
        title = f"2,000 rows × {features} features, {classes} classes"
        race(title, partial(clf.predictive, new), partial(numpy_intervals, X, y, new))


def averaging():
    """A plain average over 1,000 draws, as after NUTS, against chunked NumPy and then jitted JAX."""
    import jax

    jax.config.update("jax_enable_x64", True)

    def average(xp, logsumexp, roots, offsets, log_det, chunk):
        white = (chunk @ roots.reshape(-1, chunk.shape[1]).T).reshape(len(chunk), *offsets.shape) - offsets
        joint = logsumexp(log_det - (white * white).sum(axis=-1) / 2, axis=1)
        return xp.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    for rows, features, classes in ((10_000, 2, 2), (4000, 10, 3), (1000, 36, 3)):
        (X, y), new = table(1000, features, classes), table(rows, features, classes, seed=3)[0]
        clf = bd.BayesClassifier(bd.Gaussian(), draws=250).fit(X, y)
        exact, posterior = clf.model_.fit, clf.idata_["posterior"]
        # The route that NUTS's draws take, without waiting for NUTS.
        values = exact.draws(np.arange(1000)).values
        clf.model_ = replace(clf.model_, fit=NutsPosterior(exact.sampling, classes, exact.structure, values, {}))
        roots = np.linalg.inv(np.linalg.cholesky(posterior["cov"].values.reshape(1000, classes, features, features)))
        offsets = (roots @ posterior["mu"].values.reshape(1000, classes, features, 1))[..., 0]
        parameters = roots, offsets, np.linalg.slogdet(roots)[1]
        jitted = jax.jit(partial(average, jax.numpy, jax.scipy.special.logsumexp))
        peers = {
            "NumPy": partial(average, np, special.logsumexp, *parameters),
            "JAX": partial(jitted, *map(jax.numpy.asarray, parameters)),
        }
        for name, peer in peers.items():
            in_chunks = partial(
                lambda peer, new: [np.asarray(peer(chunk)) for chunk in np.split(new, len(new) // 50)], peer, new
            )
            race(
                f"{rows:,} rows × {features} features, {classes} classes, {name}",
                partial(clf.predict_proba, new),
                in_chunks,
            )
        tracemalloc.start()
        clf.predict_proba(np.tile(new, (10, 1)))
        print(f"  peak for ten times the rows: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def default_tables():
    tables = {
        "ripley": bd.datasets.ripley("train"),
        "penguins": bd.datasets.penguins(),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "1,000 × 12 in clusters": datasets.make_classification(1000, 12, n_informative=8, n_classes=6, random_state=0),
        "200 × 60 in clusters": datasets.make_classification(200, 60, n_informative=20, random_state=0),
    }
    for name, (X, y) in tables.items():
        X = pd.DataFrame(X)
        yield name, X, pd.get_dummies(X).to_numpy(float), y


def default():
    """The default stack against a forest of 300 trees on all cores, and its file."""
    for name, X, encoded, y in default_tables():
        clf, forest = bd.BayesClassifier(random_state=0), RandomForestClassifier(300, n_jobs=-1)
        race(f"{name}, fit", partial(clf.fit, X, y), partial(forest.fit, encoded, y), turns=1)
        for call, rows in (("predict_proba", 20_000), ("predict_proba", 1), ("predictive", 1000)):
            at = np.arange(rows) % len(X)
            ours, theirs = partial(getattr(clf, call), X.iloc[at]), partial(forest.predict_proba, encoded[at])
            race(f"{name}, {call} of {rows:,}", ours, theirs, turns=1)
        with TemporaryDirectory() as folder:
            path, start = Path(folder, "model.nc"), time.perf_counter()
            clf.save(path)
            print(f"{name}, save: {time.perf_counter() - start:.2f} s, {path.stat().st_size / 1e6:.1f} MB")


def bounds():
    """Complete rows against the same with the lowest fifth of each column as bounds: the ratio is what bounds cost."""
    (X, y), new = table(500, 10, 3), table(5000, 10, 3, seed=3)[0]
    limits = dict(enumerate(np.quantile(X, 0.2, axis=0)))
    for family in (bd.Gaussian(), bd.Gaussian("diag"), bd.StudentT(), bd.Mixture(), None):
        plain, bounded = (bd.BayesClassifier(family, detection_limits=own, random_state=0) for own in (None, limits))
        race(f"{family}, fit", partial(plain.fit, X, y), partial(bounded.fit, X, y), turns=1)
        race(
            f"{family}, predict_proba", partial(plain.predict_proba, new), partial(bounded.predict_proba, new), turns=1
        )


def families():
    """Milliseconds for every call of every family: 1,000 rows × 8 features, 3 classes, to fit and to predict."""
    (X, y), new = table(1000, 8, 3), table(1000, 8, 3, seed=3)[0]
    whole = [np.round(np.exp(rows / 2)) for rows in (X, new)]
    cases = [(family, X, new) for family in (bd.Gaussian(), bd.Gaussian("pooled"), bd.StudentT(), bd.Mixture(), None)]
    times = {}
    for family, train, rows in [*cases, (bd.Categorical(), *whole), (bd.Counts(), *whole)]:
        clf = bd.BayesClassifier(family, random_state=0)
        calls = {"fit": partial(clf.fit, train, y)}
        calls |= {name: partial(getattr(clf, name), rows) for name in ("predict_proba", "decide", "predictive")}
        times[str(family or "default")] = {name: 1e3 * seconds(call) for name, call in calls.items()}
    print(pd.DataFrame(times).T.round(1).to_string())


if __name__ == "__main__":
    run(full, tied, diagonal, decide, fit, missing, predictive, averaging, default, bounds, families)
