"""SciPy's distributions in a form that can be saved without pickle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

# SciPy's classes and multivariate distributions, with the attributes that hold their parameters.
_PARAMETERS = {
    "Binomial": ("n", "p"),
    "Logistic": (),
    "Mixture": ("components", "weights"),
    "Normal": ("mu", "sigma"),
    "Uniform": ("a", "b"),
    "dirichlet": ("alpha",),
    "multinomial": ("n", "p"),
    "multivariate_hypergeom": ("m", "n"),
    "vonmises_fisher": ("mu", "kappa"),
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """A SciPy distribution, as its name and parameters."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, density: Any) -> "Recipe | None":
        """None unless the name and parameters give the same distribution again."""
        from scipy import stats

        if (generator := getattr(density, "dist", None)) is not None:
            name = getattr(generator, "name", "")
            if type(generator) is not type(getattr(stats, name, None)):
                return None
            kwargs = {key: _plain(value) for key, value in density.kwds.items()}
            return cls(name, tuple(map(_plain, density.args)), kwargs)
        name = type(density).__name__.removesuffix("_frozen").removeprefix("Standard")
        if name not in _PARAMETERS or not type(density).__module__.startswith("scipy."):
            return None
        kwargs = {key: getattr(density, key) for key in _PARAMETERS[name]}
        parts = tuple(map(cls.of, kwargs.pop("components", ())))
        if None in parts:
            return None
        return cls(name, (parts,) if parts else (), {key: _plain(value) for key, value in kwargs.items()})

    @cached_property
    def value(self) -> Any:
        from scipy import stats

        make: Any = getattr(stats, self.name, None)
        # The name may come from a file, which must not be able to call anything else.
        if self.name not in _PARAMETERS and not isinstance(make, stats.rv_continuous | stats.rv_discrete):
            raise ValueError(f"{self.name!r} is not a distribution of this version of SciPy.")
        if self.name == "Mixture":
            return make([part.value for part in self.args[0]], **self.kwargs)
        return make(*self.args, **self.kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.args, self.kwargs)  # Not all of SciPy's objects pickle.

    def __str__(self) -> str:
        given = [*map(brief, self.args), *(f"{key}={brief(value)}" for key, value in self.kwargs.items())]
        return f"{self.name}({', '.join(given)})"


def brief(value: Any) -> str:
    """A parameter, short enough for a sentence."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(str, value))}]"
    text = np.array2string(
        np.asarray(value), threshold=9, edgeitems=1, separator=", ", formatter={"all": "{:.4g}".format}
    )
    return " ".join(text.split())


def _plain(value: Any) -> Any:
    array = np.array(value)
    return array if array.ndim else array.item()
