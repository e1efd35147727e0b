"""A model of one family."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..arrays import Ints
from ..core.borrowing import fit_family
from ..core.draws import Draws
from ..core.family import Family
from ..core.folds import Fold, split
from ..core.posterior import Posterior
from ..core.sampling import Sampling, Stream
from ..core.traces import COMPARED_DRAWS, Groups, as_tree
from ..core.treatment import SCALES
from ..costs import STORED_FLOATS
from ..inputs.names import listing
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..inputs.schema import Schema
from ..kernels.threads import parallel_map
from ..records import saved
from .census import Census
from .model import MODEL_FIELDS, Model, Part

if TYPE_CHECKING:
    import xarray as xr

FOLDS = 5
# Gibbs predictions integrate the parameters out, so a fold that is only scored needs few draws a chain.
_QUICK_DRAWS = 64
_TRIAL_ROWS = 100


@saved("single model", MODEL_FIELDS)
@dataclass(frozen=True, eq=False, kw_only=True)
class SingleModel(Model):
    family: Family
    fit: Posterior

    @classmethod
    def train(
        cls, schema: Schema, classes: Any, family: Family, prior_setting: Any, sample: Sample, sampling: Sampling
    ) -> Self:
        return cls(
            schema=schema,
            classes=classes,
            family=family,
            fit=fit_family(family, sample.distinct, sampling),
            prior_setting=deepcopy(prior_setting),
            census=Census.of(sample),
            sample=sample,
        )

    @property
    def parts(self) -> list[Part]:
        return [self.described]

    @property
    def described(self) -> Part:
        return Part(None, 1.0, self)

    @cached_property
    def posterior(self) -> Posterior:
        """The owner of the draws: the fit or, if that rests on a few states and the rows are here, its long chains."""
        if self.fit.is_complete or self.sample is None:
            return self.fit
        return fit_family(self.family, self.sample.distinct, replace(self.fit.sampling, states=None))

    def draws(self, per_chain: int | None = None, floats_per_draw: int = 0) -> Iterator[tuple[Ints, Draws]]:
        """The first draws of each chain, or all, as (positions, draws) in runs that fit in memory."""
        for index in self.fit.sampling.runs(self.fit.draw_size + floats_per_draw, per_chain):
            yield index, self.posterior.draws(index)

    @cached_property
    def own_idata(self) -> "xr.DataTree":
        return self._stored() or self.tree(self.posterior.trace(self.sample and self.sample.distinct))

    def outline(self) -> "xr.DataTree":
        """A tree with the variables of `idata`, from a few quick draws."""
        return self._stored() or self.tree(
            self.fit.trace(self.sample and self.sample.distinct, per_chain=COMPARED_DRAWS)
        )

    def tree(self, groups: Groups, with_rows: bool = True) -> "xr.DataTree":
        shares = self.class_prior_draws(self.own_prior).reshape(self.fit.sampling.chains, -1, len(self.classes))
        posterior = groups["posterior"]
        posterior["class_prior"] = (("chain", "draw", "label"), shares[:, : posterior.sizes.get("draw")])
        self.note_scale(posterior)
        sample = self.sample.distinct if with_rows and self.sample is not None else None
        tree = as_tree(groups, self.classes, list(map(str, self.schema.names)), sample)
        tree.attrs = {"scale": self.scale_note} if self.scale_note else {}
        return tree

    def note_scale(self, parameters: "xr.Dataset") -> None:
        """On the variables too, so that the note stays with one that is taken out of the group."""
        if note := self.scale_note:
            of_columns = [own for own in parameters.data_vars.values() if any("feature" in str(d) for d in own.dims)]
            for holder in (parameters, *of_columns):
                holder.attrs["scale"] = note

    @property
    def scale_note(self) -> str:
        """Which parameters are not in the table's units, if any."""
        by_scale: dict[str, list[str]] = {}
        for name, how in zip(self.schema.names, self.fit.treatments(len(self.schema.columns)), strict=True):
            if how.scale != "own":
                by_scale.setdefault(SCALES[how.scale], []).append(name)
        notes = [f"those of {listing(names)} are {scale}" for scale, names in by_scale.items()]
        return f"Not all parameters are in the table's units: {'; '.join(notes)}" if notes else ""

    def _stored(self) -> "xr.DataTree | None":
        if self.stored_idata is None or (tree := self.stored_idata()) is None:
            return None
        if "not_stored" in tree["posterior"].attrs and (self.fit.is_complete or self.sample is not None):
            return None  # The same draws can be made again.
        # A stack's file has its own class prior beside the describing model's parameters.
        return self.tree({name: node.to_dataset() for name, node in tree.children.items()})

    @property
    def stored_floats(self) -> float:
        return STORED_FLOATS if self.is_exact else np.inf

    def refit(self, sample: Sample, sampling: Sampling) -> Self:
        return self.train(self.schema, self.classes, self.family, self.prior_setting, sample, sampling)

    def _fold_models(self, sample: Sample) -> list[tuple[Fold, Model]]:
        # Every sampler gives the same posterior, so the folds take the fastest.
        sampling, serial = replace(self.fit.sampling, sampler="auto"), self.family.uses_pymc
        if not serial:
            sampling = replace(sampling, draws=min(sampling.draws, _QUICK_DRAWS))
        return parallel_map(
            lambda fold: (fold, self.refit(fold.training(sample), sampling)), split(sample, FOLDS), serial
        )

    def disagreement(self) -> float:
        if self.is_exact:
            return 0.0
        rng = self.fit.sampling.rng(Stream.DISAGREEMENT)
        try:  # Simulated rows, because every chain agrees about the rows that it has learned by heart.
            rows = Rows(self.fit.simulate(rng.choice(len(self.classes), _TRIAL_ROWS, p=self.own_prior.mean), rng))
        except NotImplementedError:
            if self.sample is None:
                return 0.0
            rows = self.sample.rows[rng.integers(len(self.sample), size=_TRIAL_ROWS)]
        errors = self._map(lambda _, chunk: self.mcse(chunk, self.own_prior), rows, self.fit.width)
        return float(np.concatenate(errors).max(axis=1).mean())
