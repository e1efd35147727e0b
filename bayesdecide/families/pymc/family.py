"""`PyMCFamily`: from the user's function to a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats
from ...core.family import Family
from ...core.nuts import sample_nuts
from ...core.sampling import Sampling, Stream
from ...inputs.sample import Sample
from ...records import saved
from .building import BUILDING, SIGNATURE, build_model, placeholder
from .likelihood import ROW_BY_ROW, Likelihood, evaluate
from .posterior import PyMCPosterior, training_likelihood
from .program import Program, Values
from .stored import StoredDraws

if TYPE_CHECKING:
    import xarray as xr


@saved("PyMCFamily", "build")
class PyMCFamily(Family):
    """p(x | k, θ) and the prior of θ as the user writes them in PyMC.

    Parameters
    ----------
    build
        `build(x, y)` declares the variables. It is called inside a `pm.Model` with the dimensions `label`,
        `feature` and `obs`, and is given the rows (obs, feature) and their class indices as `pm.Data`:

            def gamma(x, y):
                shape = pm.LogNormal("shape", 1, 1, dims=("label", "feature"))
                rate = pm.LogNormal("rate", 0, 1, dims=("label", "feature"))
                pm.Gamma("x", shape[y], rate[y], observed=x)

        `build(x, y, group)` also gets each row's group index and the dimension `group`. Parameters along
        that dimension are drawn afresh from their population for rows of a new group. Arguments called
        `n_classes`, `n_features` or `n_groups` get those numbers.
    """

    uses_pymc = True

    def __init__(self, build: Callable[..., Any]) -> None:
        self.build = build

    def fit(self, sample: Sample, sampling: Sampling, idata: "xr.DataTree | None" = None) -> PyMCPosterior:
        """Given `idata`, its posterior is adopted and nothing is sampled."""
        if not callable(self.build):
            raise TypeError(f"build must be a function; for a model already fitted, use from_pymc. {SIGNATURE}")
        with BUILDING:
            likelihood = training_likelihood(self.build, sample)
            start = _starting_point(likelihood)
            expected = likelihood.own_log_density(start, sample.rows.values)
            program = _program(self.build, likelihood, sample, start)
            # Before sampling, so that a model which could never predict fails in seconds.
            verified = _verify(program, sample, start, expected)
            if idata is None:
                idata = sample_nuts(likelihood.model, sampling)
            posterior = _parameters(idata["posterior"].to_dataset(), likelihood, program)
            sampling = replace(sampling, sampler="nuts", chains=posterior.sizes["chain"], draws=posterior.sizes["draw"])
            stored, has_statistics = StoredDraws.of(posterior), "sample_stats" in idata.children
            if not verified:
                first = {name: values[:1] for name, values in stored.flat.items()}
                _verify(program, sample, first, likelihood.own_log_density(first, sample.rows.values))
            possible = program.possible_rows(stored.flat, sampling.rng(Stream.POSSIBLE_ROWS))
            new_site = _new_site(likelihood, stored.flat, sampling.branch(Stream.NEW_SITE).seed)
        # Groups may be patients, so their names are kept only if the model has effects for them.
        group_names = sample.group_names if new_site else ("any",) * bool(sample.group_names)
        return PyMCPosterior(
            sampling=sampling,
            n_classes=len(sample.classes),
            build=self.build,
            layout=replace(sample.take(np.arange(0)), group_names=group_names, doubtful=None),
            summaries=tuple(program.summaries),
            posterior=stored,
            statistics=StoredDraws.of(idata["sample_stats"].to_dataset()) if has_statistics else None,
            new_site=new_site,
            formulas=_formulas(likelihood),
            fingerprint=program.fingerprint(stored.flat, possible),
            fingerprint_rows=possible,
        ).with_program(program)


def _starting_point(likelihood: Likelihood) -> Values:
    """A θ at which the classes differ, as one draw."""
    from pymc.initial_point import make_initial_point_fn

    model = likelihood.model
    point = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs), return_transformed=False)(0)
    return {name: np.asarray(value)[None] for name, value in point.items()}


def _program(build: Any, likelihood: Likelihood, sample: Sample, theta: Values) -> Program:
    """Compiled without the training rows, as after loading."""
    with _applying_to_new_rows():
        return Program(Likelihood(build_model(build, placeholder(sample))), theta, evaluate(likelihood.summaries))


def _verify(program: Program, sample: Sample, theta: Values, expected: Floats) -> bool:
    """Check training rows, one at a time, against PyMC. False if θ makes some impossible, which proves nothing."""
    groups = np.zeros(len(sample), int) if sample.groups is None else sample.groups
    some = np.unique(np.linspace(0, len(sample) - 1, 50).astype(int))
    telling = some[np.isfinite(expected[some])]
    with _applying_to_new_rows():
        found = [
            program.log_density(theta, groups[[i]], sample.rows.values[[i]], sample.labels[[i]]).item() for i in telling
        ]
    if not np.allclose(found, expected[telling], rtol=1e-6, atol=1e-6):
        raise ValueError(f"The model gives a row another density when it stands alone. {ROW_BY_ROW}")
    return len(telling) == len(some)


@contextmanager
def _applying_to_new_rows() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError, AssertionError) as error:
        raise ValueError(f"The model cannot be applied to new rows. {ROW_BY_ROW}") from error


def _parameters(posterior: "xr.Dataset", likelihood: Likelihood, program: Program) -> "xr.Dataset":
    """The posterior without the deterministic variables of each row, which would give training rows away."""
    model, data = likelihood.model, set(likelihood.built.data)
    for rv, shape in program.shapes.items():
        if rv.name not in posterior or posterior[rv.name].transpose("chain", "draw", ...).shape[2:] != shape:
            raise ValueError(f"The posterior must hold draws of the model's variable {rv.name!r}, of shape {shape}.")
    count = len(likelihood.built.y.get_value())
    kept = [rv.name for rv in model.free_RVs] + [
        variable.name
        for variable in model.deterministics
        if variable.name in posterior
        and not (data & set(likelihood.reads([variable])) and count in posterior[variable.name].shape[2:])
    ]
    return posterior[kept]


def _new_site(likelihood: Likelihood, theta: Values, seed: int) -> dict[str, np.ndarray]:
    """For each draw, group effects from their population, given that draw's other parameters."""
    import pymc as pm
    from pymc.pytensorf import replace_rng_nodes
    from pytensor.graph import clone_replace

    effects = likelihood.site_effects
    if not effects:
        return {}
    others = {rv: rv.type() for rv in likelihood.model.free_RVs if rv not in effects}
    graphs = replace_rng_nodes(clone_replace(effects, others))
    options = {"mode": "FAST_COMPILE", "on_unused_input": "ignore", "random_seed": seed}
    draw = pm.compile(list(others.values()), graphs, **options)
    try:
        fresh = [draw(*(theta[rv.name][s, ...] for rv in others)) for s in range(len(theta[effects[0].name]))]
    except NotImplementedError as error:
        raise ValueError("Group effects need a proper prior, from which a new group can be drawn.") from error
    return {rv.name: np.stack(values) for rv, values in zip(effects, zip(*fresh, strict=True), strict=True)}


def _formulas(likelihood: Likelihood) -> tuple[str, ...]:
    from pymc.printing import str_for_dist

    return tuple(map(str_for_dist, [*(term.rv for term in likelihood.terms), *likelihood.model.free_RVs]))
