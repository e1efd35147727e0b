"""The one place that runs PyMC's sampler."""

import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..kernels.terminal import is_watched
from .sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class DivergenceWarning(UserWarning):
    """NUTS could not follow the posterior everywhere, so its draws may be biased."""


class PriorSampling(Sampling):
    """For a fit of which only `prior_trace` is wanted. With `sampler="nuts"`, prior draws stand in for a posterior."""


def forward_draws(variables: Sequence[Any], sampling: Sampling) -> dict[str, np.ndarray]:
    """Of some variables of a PyMC model from their prior, over (chain, draw, ...)."""
    import pymc as pm

    draw = pm.compile([], list(variables), mode="FAST_COMPILE", random_seed=sampling.seed)
    columns = zip(*(draw() for _ in range(sampling.total)), strict=True)
    return {
        variable.name: np.reshape(values, (sampling.chains, sampling.draws, *values[0].shape))
        for variable, values in zip(variables, columns, strict=True)
    }


def statistics(idata: "xr.DataTree") -> dict[str, np.ndarray]:
    """The sampler's numbers for each draw."""
    stats = idata["sample_stats"].data_vars if "sample_stats" in idata.children else {}
    return {str(name): stat.values for name, stat in stats.items() if stat.ndim == 2 and stat.dtype != object}


def sample_nuts(model: "pm.Model", sampling: Sampling) -> "xr.DataTree":
    """Draws from the model. `sampling.options` may change their number, so read that from the result.

    PyMC runs nutpie, unless a discrete variable or one of the options needs its own samplers.
    """
    import pymc as pm
    import xarray as xr

    if isinstance(sampling, PriorSampling):
        drawn = forward_draws([*model.free_RVs, *model.deterministics], sampling)
        prior = {name: (("chain", "draw", *_dims(model, name)), values) for name, values in drawn.items()}
        coords = {dim: list(at) for dim, at in model.coords.items() if at is not None}
        return xr.DataTree.from_dict({"posterior": xr.Dataset(prior, coords)})
    settings = {
        "draws": sampling.draws,
        "chains": sampling.chains,
        "random_seed": sampling.seed,
        "quiet": sampling.quiet or not is_watched(),
        # PyMC's R-hat mistakes swapped components for trouble. `diagnose` judges convergence instead.
        "compute_convergence_checks": False,
    }
    with _interruptible():
        idata = pm.sample(model=model, **settings | dict(sampling.options))
    diverging = idata["sample_stats"].get("diverging") if "sample_stats" in idata.children else None
    if diverging is not None and diverging.any():
        message = (
            f"{int(diverging.sum())} of {diverging.size} draws diverged, so the posterior may be biased. "
            "Pass sampler_kwargs={'target_accept': 0.95}, or reparameterise the model."
        )
        warnings.warn(message, DivergenceWarning, stacklevel=2)
    return idata


def _dims(model: "pm.Model", name: str) -> list[str]:
    """With ArviZ's names for those that have none."""
    own = model.named_vars_to_dims.get(name) or [None] * model[name].ndim
    return [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(own)]


@contextmanager
def _interruptible() -> Iterator[None]:
    """Raise the KeyboardInterrupt that PyMC and nutpie swallow in order to return a short trace."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    interrupts: list[KeyboardInterrupt] = []

    def remember(*arguments: Any) -> None:
        try:
            previous(*arguments)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
            raise

    signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if interrupts:
            raise interrupts[0] from None
