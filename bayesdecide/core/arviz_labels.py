"""Lets ArviZ tabulate variables that have a dimension called `label`.

ArviZ 1.3 lays out `summary` and its other tables along a new dimension of that name, and raises an error if the
data already have one. The mend below changes nothing but the calls that would have raised.
"""

from functools import cache, wraps
from typing import Any


@cache
def allow_label_dimension() -> None:
    from arviz_base import reorg

    original = reorg.dataset_to_dataarray

    @wraps(original)
    def dataset_to_dataarray(ds: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("new_dim") == "label" and "label" in ds.dims:
            ds = ds.rename(label="label_")
        return original(ds, *arguments, **options)

    reorg.dataset_to_dataarray = dataset_to_dataarray
