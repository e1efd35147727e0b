"""A model that is a stack: its members decide, and one candidate describes the classes."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..arrays import Bools, Ints
from ..core.borrowing import fit_family
from ..core.family import Settings
from ..core.folds import Fold
from ..core.sampling import Sampling, Stream
from ..core.traces import as_tree
from ..costs import STORED_STACK_FLOATS
from ..inputs.dependence import with_dependence
from ..inputs.sample import Sample
from ..inputs.schema import Schema
from ..kernels.threads import parallel_map
from ..records import saved
from ..stacking.mixing import Member, Mix
from ..stacking.stack import Stack, Validation, as_stack
from ..stacking.validation import fit_in_fold
from .census import Census, canonical_order
from .model import MODEL_FIELDS, Model, Part
from .predictions import Predictions
from .single import SingleModel

if TYPE_CHECKING:
    import xarray as xr

_MOST_RHAT = 1.05
_DESCRIBING_STATES = 16
# ArviZ would take a member of such a name for that group.
_GROUPS = ("prior", "prior_predictive", "posterior_predictive", "log_prior", "log_likelihood", "sample_stats")


@saved("stacked model", f"{MODEL_FIELDS} validation saved_describer saved_order")
@dataclass(frozen=True, eq=False, kw_only=True)
class StackedModel(Model):
    fit: Mix
    validation: Validation
    saved_describer: Member | None = None
    saved_order: Ints | None = None  # The `canonical_order` of the training rows.

    @classmethod
    def train(
        cls, schema: Schema, classes: Any, family: Settings, prior_setting: Any, sample: Sample, sampling: Sampling
    ) -> Self:
        fit, validation = _stack(family).fit(sample, sampling)
        common = {"census": Census.of(sample), "sample": sample, "prior_setting": deepcopy(prior_setting)}
        return cls(schema=schema, classes=classes, family=family, fit=fit, validation=validation, **common)

    @cached_property
    def parts(self) -> list[Part]:
        return [self._part(member) for member in self.fit.members]

    @cached_property
    def described(self) -> Part:
        """The first describer whose chains converge or, if none does, the first."""
        if self.saved_describer is not None:
            return self._part(self.saved_describer)
        tried = []
        for name in self.validation.describers:
            tried.append(part := self._candidate(name))
            if part.model.sample is None or part.model.is_exact or _largest_rhat(part.model.idata) < _MOST_RHAT:
                return part
        return tried[0]

    @cached_property
    def own_idata(self) -> "xr.DataTree":
        name, _, described = self.described
        tree, sampling = described.idata.copy(), self.fit.sampling
        posterior = tree["posterior"].to_dataset()
        shape = (posterior.sizes["chain"], posterior.sizes["draw"])
        # A PyMC member may have had another number of draws.
        index = (np.arange(np.prod(shape)) % sampling.total).reshape(shape)
        tree["posterior"] = (
            posterior.assign(
                weight=(("chain", "draw", "member"), self.validation.weights[index]),
                class_prior=(("chain", "draw", "label"), self.class_prior_draws(self.own_prior)[index]),
            )
            .assign_coords(member=list(self.members))
            .assign_attrs(describing_model=name, note=self._note)
        )
        tree.attrs = tree.attrs | {"describing_model": name, "note": self._note}
        return tree

    @cached_property
    def idata(self) -> "xr.DataTree":
        """Each member's tree is a child, whose draws are made when they are first read."""
        from .lazy_trees import lazy_tree

        tree, described = self.own_idata.copy(), self.described.model
        if described.sample is not None and "log_likelihood" in tree.children and not described.family.uses_pymc:
            # For `az.psense_summary`. It does not depend on the rows, and one row spares replicating them all.
            log_prior = described.posterior.prior_trace(described.sample.take(np.arange(1))).get("log_prior")
            if log_prior:
                tree["log_prior"] = as_tree({"log_prior": log_prior}, self.classes)["log_prior"]
        for name, member in self.members.items():
            child = name.replace("/", "|")
            child += " (member)" if child in _GROUPS or child in tree.children or not child.strip(".") else ""
            tree[child] = lazy_tree(member.outline(), partial(getattr, member, "idata"), member.fit.sampling.draws)
        return tree

    @property
    def stored_floats(self) -> float:
        return STORED_STACK_FLOATS

    def for_file(self) -> Self:
        name, weight, model = self.described
        assert name is not None
        return replace(self, saved_describer=Member(name, weight, model.family, model.fit))

    def without_rows(self) -> Self:
        order = self.saved_order if self.sample is None else canonical_order(self.sample)
        return replace(super().without_rows(), saved_order=order)

    def as_training(self, given: Sample) -> Sample:
        """Without its own rows, it puts the given ones back in their first order, and in their groups."""
        if self.sample is not None or self.saved_order is None:
            return super().as_training(given)
        restored = given.take(canonical_order(given)[np.argsort(self.saved_order)])
        if not self.census.groups or given.groups is not None or self.validation.units is None:
            return restored
        names, groups = np.unique(self.validation.units, return_inverse=True)
        return with_dependence(replace(restored, groups=groups, group_names=tuple(names)))

    def out_of_fold(
        self, sample: Sample | None, shown: Bools | None = None, least: float | None = None
    ) -> Predictions | None:
        """From the folds that it was fitted with, if they serve."""
        own = self.validation
        if shown is not None or least or not (sample is None or self._has_folds_of(sample)):
            return super().out_of_fold(sample, shown, least)
        if own.fold_weights is None and sample is not None:
            return super().out_of_fold(sample, shown, least)
        method = f"the stack's own {own.n_folds} folds{' by group' if self.census.groups else ''}, "
        method += (
            "to which its weights were fitted" if own.fold_weights is None else "each under weights from the others"
        )
        units = np.arange(len(own.labels)) if own.units is None else own.units
        positions = own.positions if sample is None else sample.table_positions
        log_prior = np.broadcast_to(self.own_prior.log_mean, own.log_density.shape)
        beyond = own.beyond & (least is None)
        return Predictions.join(
            [Predictions(method, False, positions, own.labels, units, own.log_density, log_prior, beyond, own.n_folds)]
        )

    def refit(self, sample: Sample, sampling: Sampling) -> Self:
        return self.train(self.schema, self.classes, self.family, self.prior_setting, sample, sampling)

    def quick_refit(self, sample: Sample, sampling: Sampling) -> Self:
        """It keeps its members and their weights."""
        members = tuple(replace(one, fit=fit_family(one.family, sample.distinct, sampling)) for one in self.fit.members)
        return replace(self, fit=replace(self.fit, members=members), sample=sample)

    def _fold_models(self, sample: Sample) -> list[tuple[Fold, Model]]:
        """Each fold needs only the members to which the other folds gave weight, if those weights are known."""
        stack, by_fold = _stack(self.family), self.validation.fold_weights
        sampling = replace(self.fit.sampling, sampler="auto")
        folds, candidates = stack.folds(sample), list(stack.candidates.items())
        if by_fold is None or not self._has_folds_of(sample):
            return [(fold, self.refit(fold.training(sample), sampling)) for fold in folds]

        def in_fold(position: int) -> tuple[Fold, Model]:
            training, weights, members = folds[position].training(sample), by_fold[position], []
            for m in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
                name, family = candidates[m]
                fit = fit_in_fold(family, training.distinct, sampling, m, position, max(2, stack.fold_states))
                members.append(Member(name, weights[m], family, fit))
            return folds[position], replace(self, fit=replace(self.fit, members=tuple(members)), sample=training)

        return parallel_map(in_fold, range(len(folds)), stack.uses_pymc)

    def disagreement(self) -> float:
        return self.validation.mcse

    def _describe_fit(self) -> list[str]:
        folds = f"{self.validation.n_folds}-fold cross-validation{' by group' if self.census.groups else ''}"
        count = len(_stack(self.family).candidates)
        return [
            f"A stack of {count} models, weighted by {folds}. These carry the weight:",
            *self.fit.describe(),
            self._note,
        ]

    @property
    def _note(self) -> str:
        return (
            f"The stack decides. The class parameters in idata_ are those of one model, {self.described.name!r}, "
            "which describes the classes, and az.loo scores that model alone."
        )

    def _has_folds_of(self, sample: Sample) -> bool:
        own = self.validation
        same_units = sample.groups is None or (own.units is not None and _same_partition(sample.units, own.units))
        return same_units and np.array_equal(sample.labels, own.labels)

    def _candidate(self, name: str) -> Part:
        if name in self.members:
            return next(part for part in self.parts if part.name == name)
        assert self.sample is not None
        candidates = _stack(self.family).candidates
        sampling = self.fit.sampling.branch(Stream.MEMBER, list(candidates).index(name)).for_member(_DESCRIBING_STATES)
        if not candidates[name].uses_pymc and _stack(self.family).uses_pymc:
            sampling = replace(sampling, sampler="auto")
        return self._part(
            Member(name, 0.0, candidates[name], fit_family(candidates[name], self.sample.distinct, sampling))
        )

    def _part(self, member: Member) -> Part:
        """Under the inferred class prior."""
        shared = {
            name: getattr(self, name)
            for name in ("schema", "classes", "census", "sample", "saved_reach", "saved_fingerprint")
        }
        stored = self.stored_idata and partial(self.stored_idata, member.name)
        model = SingleModel(family=member.family, fit=member.fit, prior_setting=None, stored_idata=stored, **shared)
        return Part(member.name, member.weight, model)


def _stack(family: Settings) -> Stack:
    stack = as_stack(family)
    assert stack is not None
    return stack


def _same_partition(first: Any, second: Ints) -> bool:
    return len(np.unique(first)) == len(np.unique(second)) == len(np.unique(np.column_stack([first, second]), axis=0))


def _largest_rhat(tree: "xr.DataTree") -> float:
    """Gelman and Rubin's, over the halves of the chains. ArviZ's takes a second to import, and more to rank."""
    largest = 0.0
    for variable in tree["posterior"].data_vars.values():
        half = variable.sizes["draw"] // 2
        if half < 2:
            return np.inf
        halves = variable.values[:, : 2 * half].reshape(-1, half, variable[0, 0].size)
        within, between = halves.var(axis=1, ddof=1).mean(axis=0), halves.mean(axis=1).var(axis=0, ddof=1)
        varies = within > 1e-20 * np.abs(halves[0, 0]) ** 2
        largest = max(largest, np.sqrt(1 - 1 / half + between[varies] / within[varies]).max(initial=0.0))
    return largest
