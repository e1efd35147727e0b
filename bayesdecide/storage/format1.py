"""The records of format 1 as those of format 2. Format 1 named each record after its class, with all its fields."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .packing import Stored, UnknownRecordError

type Fields = dict[str, Any]

# Records whose fields stay as they were, or gain only some with defaults.
_TAGS = {
    "Arcsinh": "arcsinh",
    "Categories": "categories",
    "CategoryDraws": "category draws",
    "CategoryStates": "category states",
    "Column": "column",
    "CountColumns": "counts",
    "CountDraws": "count draws",
    "CountStates": "count states",
    "Dirichlet": "dirichlet",
    "Distribution": "distribution",
    "Elliptical": "elliptical",
    "Function": "function",
    "Indication": "indication",
    "KnownFit": "known posterior",
    "Logarithm": "logarithm",
    "Member": "member",
    "NutsFit": "nuts posterior",
    "OpenSchema": "open schema",
    "Prior": "prior",
    "ProductFit": "product posterior",
    "PyMCFit": "pymc posterior",
    "Recipe": "recipe",
    "Replay": "replay",
    "Schema": "schema",
    "Selection": "selection",
    "StoredDraws": "stored draws",
}
_FAMILIES = [
    "Categorical",
    "Counts",
    "Gaussian",
    "Indicators",
    "KnownDensities",
    "LogScale",
    "Mixture",
    "Product",
    "PyMCFamily",
    "Screened",
    "Stack",
    "StudentT",
    "Unskewed",
]
# Past so many rows, a block's centre was the median of only some of them.
_MEDIAN_ROWS = 20_000


def upgrade(record: Stored) -> Stored:
    """One record, whose parts are already upgraded."""
    if record.tag in _UPGRADES:
        return _UPGRADES[record.tag](dict(record.fields))
    if record.tag in _TAGS or record.tag in _FAMILIES:
        return Stored(_TAGS.get(record.tag, record.tag), record.fields)
    raise UnknownRecordError(record.tag)


def _sampling(fields: Fields) -> Stored:
    states = fields.pop("brief")
    return Stored(
        "sampling", fields | {"states": states, "rough_typicality": states is not None, "quiet": states is not None}
    )


def _sample(fields: Fields) -> Stored:
    return Stored("sample", fields | {"rows": Stored("rows", {"values": fields["rows"]}), "units": fields["groups"]})


def _block(tag: str) -> Callable[[Fields], Stored]:
    def upgraded(fields: Fields) -> Stored:
        stated = [None if np.isnan(value) else float(value) for value in fields.pop("hyper")]
        return Stored(tag, fields | dict(zip(("mean_strength", "df", "pooling"), stated, strict=True)))

    return upgraded


def _with_hyper(tag: str, *names: str) -> Callable[[Fields], Stored]:
    def upgraded(fields: Fields) -> Stored:
        columns = fields.pop("hyper").T.copy()
        return Stored(tag, fields | dict(zip(names, columns, strict=False)))

    return upgraded


def _values(fields: Fields) -> Stored:
    return Stored("values", fields | {"guessed": np.empty((len(fields["weights"]), 0))})


def _states(fields: Fields) -> Stored:
    """It held the state behind every draw, if there was room, and predicted with an evenly spaced few."""
    values = fields.pop("values").fields
    held, sampling = len(values["weights"]), fields["sampling"].fields
    count = min(held, 64 if fields["structure"].fields["per_class"] == 1 else 256)
    index = np.arange(count) * held // count
    blocks = tuple(Stored(tag, {name: array[index] for name, array in own.items()}) for tag, own in values["blocks"])
    states = Stored(
        "values", {"weights": values["weights"][index], "guessed": values["guessed"][index], "blocks": blocks}
    )
    complete = held == sampling["chains"] * sampling["draws"] and sampling["states"] is None
    return Stored(
        "states posterior", fields | {"states": states, "visited": Stored("values", values) if complete else None}
    )


def _warped(fields: Fields) -> Stored:
    """A stack on another scale becomes the stack of its members on that scale."""
    family, inner = fields.pop("family"), fields["inner"]
    if inner.tag != "StackFit":
        return Stored("warped posterior", fields)

    def warped(member: Stored) -> Stored:
        own = member.fields
        fit = Stored("warped posterior", fields | {"inner": own["fit"], "sampling": own["fit"].fields["sampling"]})
        return Stored(
            "member", own | {"fit": fit, "family": Stored(family.tag, family.fields | {"family": own["family"]})}
        )

    return Stored("StackFit", inner.fields | {"kept": tuple(map(warped, inner.fields["kept"]))})


def _model(fields: Fields) -> Stored:
    counts, fit = fields.pop("counts"), fields["fit"]
    del fields["stored_idata"]
    census = {"counts": counts, "evidence": counts.astype(np.float64), "worth": counts.astype(np.float64)}
    if fit.tag != "StackFit":
        return Stored(
            "single model",
            fields | {"census": Stored("census", census), "saved_fingerprint": _fingerprint([fit], counts)},
        )

    stack, folds = fit.fields, fit.fields["folds"].fields
    members = [member.fields for member in stack["kept"]]
    sampling, groups = stack["sampling"].fields, folds["groups"]
    validation = {
        "log_density": folds["log_density"],
        "beyond": np.zeros(folds["log_density"].shape, bool),
        "labels": folds["labels"],
        "units": groups,
        "positions": np.arange(len(folds["labels"])),
        "n_folds": stack["n_folds"],
        "fold_weights": None,
        "weights": np.tile([member["weight"] for member in members], (sampling["chains"] * sampling["draws"], 1)),
        "describers": tuple(own["name"] for own in sorted(members, key=lambda own: _is_poor_describer(own))),
        "mcse": folds["mcse"],
    }
    mix = {name: stack[name] for name in ("sampling", "n_classes", "log_prior", "ranks")} | {"members": stack["kept"]}
    return Stored(
        "stacked model",
        fields
        | {
            "fit": Stored("mix", mix),
            "validation": Stored("validation", validation),
            "census": Stored("census", census | {"groups": 0 if groups is None else len(np.unique(groups))}),
            "saved_fingerprint": _fingerprint([member["fit"] for member in members], counts),
        },
    )


def _is_poor_describer(member: Fields) -> bool:
    return member["fit"].tag == "warped posterior" or any(
        word in member["name"] for word in ("alike", "shrunk", "smoothed")
    )


def _fingerprint(fits: list[Stored], counts: np.ndarray) -> Stored:
    """Measurements that were modelled in their own units were centred on their medians."""
    blocks = [block for fit in fits if "structure" in fit.fields for block in fit.fields["structure"].fields["blocks"]]
    for block in blocks:
        if "centre" in block.fields and counts.sum() <= _MEDIAN_ROWS:
            return Stored(
                "fingerprint", {"digest": None, "columns": block.fields["columns"], "medians": block.fields["centre"]}
            )
    return Stored("fingerprint", {"digest": None})


_UPGRADES: dict[str, Callable[[Fields], Stored]] = {
    "Dense": _block("dense"),
    "DenseDraws": _with_hyper("dense draws", "mean_strength", "df", "pooling"),
    "DenseStates": _with_hyper("dense states", "mean_strength", "df", "pooling"),
    "Diagonal": _block("diagonal"),
    "DiagonalDraws": _with_hyper("diagonal draws", "mean_strength", "df"),
    "DiagonalStates": _with_hyper("diagonal states", "mean_strength", "df"),
    "Model": _model,
    "Sample": _sample,
    "Sampling": _sampling,
    "StatesFit": _states,
    "Structure": lambda fields: Stored("structure", fields | {"has_doubtful": False}),
    "Values": _values,
    "WarpedFit": _warped,
    # These two are taken apart by the model that holds them.
    "HeldOut": lambda fields: Stored("HeldOut", fields),
    "StackFit": lambda fields: Stored("StackFit", fields),
}
