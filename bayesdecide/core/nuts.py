"""The one place that runs PyMC's sampler."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..kernels.terminal import is_watched
from .sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class DivergenceWarning(UserWarning):
    """NUTS could not follow the posterior everywhere, so its draws may be biased."""


def sample_nuts(model: "pm.Model", sampling: Sampling) -> "xr.DataTree":
    """Draws from the model. `sampling.options` may change their number, so read that from the result.

    PyMC runs nutpie, unless a discrete variable or one of the options needs its own samplers.
    """
    import pymc as pm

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
