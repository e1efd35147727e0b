"""SciPy's distributions in a form that can be saved without pickle."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...records import saved

# SciPy's classes and multivariate distributions, with the attributes that hold their parameters.
_PARAMETERS = {
    "Binomial": ("n", "p"),
    "Logistic": (),
    "Mixture": ("weights",),
    "Normal": ("mu", "sigma"),
    "Uniform": ("a", "b"),
    "dirichlet": ("alpha",),
    "dirichlet_multinomial": ("alpha", "n"),
    "multinomial": ("n", "p"),
    "multivariate_hypergeom": ("m", "n"),
    "multivariate_normal": ("mean", "cov", "allow_singular"),
    "multivariate_t": ("loc", "shape", "df", "allow_singular"),
    "normal_inverse_gamma": ("_shapes",),
    "vonmises_fisher": ("mu", "kappa"),
    # Those made from another distribution.
    "abs": (),
    "affine": ("loc", "scale"),
    "exp": (),
    "log": (),
    "order_statistic": ("r", "n"),
    "truncate": ("lb", "ub"),
}
_NAMES_OF_CLASSES = {
    "FoldedDistribution": "abs",
    "OrderStatisticDistribution": "order_statistic",
    "ShiftedScaledDistribution": "affine",
    "StandardNormal": "Normal",
    "TruncatedDistribution": "truncate",
}
# Attributes that change the density of `levy_stable`, apart from its parameters.
_SETTINGS = ("parameterization", "pdf_default_method", "pdf_fft_", "piecewise_", "quad_eps")


@saved("recipe", "name args kwargs settings")
@dataclass(frozen=True, eq=False)
class Recipe:
    """A SciPy distribution, as its name and parameters."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, density: Any) -> "Recipe | None":
        """None unless the name and parameters give the same distribution again."""
        from scipy import stats

        if (generator := getattr(density, "dist", None)) is not None:
            name = getattr(generator, "name", "")
            if type(generator) is not type(getattr(stats, name, None)):
                return None
            kwargs = {key: _plain(value) for key, value in density.kwds.items()}
            settings = {key: _plain(value) for key, value in vars(generator).items() if key.startswith(_SETTINGS)}
            return cls(name, tuple(map(_plain, density.args)), kwargs, settings)
        name = kind_of(density)
        if name not in _PARAMETERS or not type(density).__module__.startswith("scipy."):
            return None
        if not all(hasattr(density, key) for key in _PARAMETERS[name]):
            return None  # Not every version of SciPy keeps them.
        if name == "multivariate_normal" and type(density.cov_object).__name__ != "CovViaPSD":
            return None  # A `stats.Covariance` holds more than its matrix gives back.
        parts = tuple(map(cls.of, parts_of(density)))
        if None in parts:
            return None
        kwargs = {key: getattr(density, key) for key in _PARAMETERS[name]}
        args = (parts,) if name == "Mixture" else (*parts, *map(_plain, kwargs.pop("_shapes", ())))
        return cls(name, args, {key: _plain(value) for key, value in kwargs.items()})

    @cached_property
    def value(self) -> Any:
        from scipy import stats

        make: Any = _affine if self.name == "affine" else getattr(stats, self.name, None)
        # The name may come from a file, which must not be able to call anything else.
        if self.name not in _PARAMETERS and not isinstance(make, stats.rv_continuous | stats.rv_discrete):
            raise ValueError(f"{self.name!r} is not a distribution of this version of SciPy.")
        if self.name == "Mixture":
            return make([part.value for part in self.args[0]], **self.kwargs)
        value = make(*(arg.value if isinstance(arg, Recipe) else arg for arg in self.args), **self.kwargs)
        if self.name == "levy_stable":  # Otherwise it would take the parameterisation that is in force just now.
            settings = {"parameterization": type(make).parameterization} | self.settings
            vars(value.dist).update({key: setting for key, setting in settings.items() if key.startswith(_SETTINGS)})
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.args, self.kwargs, self.settings)  # Not all of SciPy's objects pickle.

    def __str__(self) -> str:
        named = self.kwargs | self.settings
        given = [*map(brief, self.args), *(f"{key}={brief(value)}" for key, value in named.items())]
        return f"{self.name}({', '.join(given)})"


def kind_of(density: Any) -> str:
    """The name in `scipy.stats` of what made a multivariate distribution, or one of the newer classes."""
    name = type(density).__name__.removesuffix("_frozen")
    if name == "MonotonicTransformedDistribution":
        function = getattr(density, "_g", None)
        return "exp" if function is np.exp else "log" if function is np.log else name
    return _NAMES_OF_CLASSES.get(name, name)


def parts_of(density: Any) -> list[Any]:
    """The distributions that one of the newer classes mixes or transforms."""
    if kind_of(density) == "Mixture":
        return list(density.components)
    transformed = any(kind.__name__ == "TransformedDistribution" for kind in type(density).__mro__)
    return [density._dist] if transformed else []


def brief(value: Any) -> str:
    """A parameter, short enough for a sentence."""
    if isinstance(value, Recipe | str | bool | None):
        return str(value)
    if isinstance(value, tuple):
        return f"[{', '.join(map(str, value))}]"
    text = np.array2string(
        np.asarray(value), threshold=9, edgeitems=1, separator=", ", formatter={"all": "{:.4g}".format}
    )
    return " ".join(text.split())


def _affine(distribution: Any, loc: Any, scale: Any) -> Any:
    return distribution * scale + loc


def _plain(value: Any) -> Any:
    array = np.array(value)
    return array if array.ndim else array.item()
