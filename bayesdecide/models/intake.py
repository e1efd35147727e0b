"""From the user's table and settings to what `train` takes."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..core.sampling import Sampling
from ..inputs.names import warn
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..inputs.samples import labelled_sample
from ..inputs.schema import Schema
from ..inputs.stand_ins import warn_of_stand_ins
from ..inputs.tables import in_memory
from ..kernels.threads import map_chunks

_SEED_BYTES = 4


def read_training(X: Any, y: Any, groups: Any, categorical: Any, detection_limits: Any) -> tuple[Schema, Any, Sample]:
    """The schema, the classes and the sample."""
    X = in_memory(X)
    schema = Schema.infer(X, categorical, detection_limits)
    classes, sample = labelled_sample(_checked_copy(schema, schema.read(X)), y, groups, schema.columns)
    schema = schema.with_constants(sample.rows.filled)
    warn_of_stand_ins(sample)
    _warn_of_unlabelled_rows(sample)
    return schema, classes, sample


def read_sampling(
    sampler: str, draws: Any, chains: Any, random_state: Any, sampler_kwargs: Mapping[str, Any] | None
) -> Sampling:
    if sampler not in ("auto", "nuts"):
        raise ValueError(f"sampler must be 'auto' or 'nuts', but is {sampler!r}.")
    for name, value in (("draws", draws), ("chains", chains)):
        if not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{name} must be a positive whole number, but is {value!r}.")
    return Sampling(sampler, int(draws), int(chains), _seed(random_state), dict(sampler_kwargs or {}))


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    source = random_state if isinstance(random_state, np.random.Generator) else check_random_state(random_state)
    return int.from_bytes(source.bytes(_SEED_BYTES))


def _checked_copy(schema: Schema, rows: Rows) -> Rows:
    """A copy, so that later edits to X leave the model alone."""
    out = np.empty_like(rows.values)

    def fill(at: slice) -> None:
        out[at] = rows.values[at]
        schema.refuse_infinite(out[at], at.start)

    map_chunks(fill, len(rows), rows.width, small=True)
    return replace(rows, values=out)


def _warn_of_unlabelled_rows(sample: Sample) -> None:
    """A blank label is as often a slip as an unknown case."""
    if sample.doubtful is None:
        return
    if count := int(sample.doubtful.candidates.all(axis=1).sum()):
        warn(
            f"{count:,} of the {len(sample) + len(sample.doubtful.rows):,} rows are unlabelled. The built-in families "
            "learn from them, and no measured error rests on them. If their labels were lost, restore them."
        )
