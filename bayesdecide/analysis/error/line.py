"""Exact rates for one feature, by quadrature or by summation, with the fitted rule's regions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ...arrays import Floats, Ints
from ...core.draws import Draws
from ...inputs.rows import Rows
from ...models.model import Model
from ..rule import Rule
from .quadrature import Panels, Unresolved, integrate, nodes_of
from .support import log_density_at

# A region beyond this quantile of every class is left to its inner neighbour: rounding rules out there.
_TAIL = 1e-10
_MOST_CUTS = 10_000
# About how many points the quadrature of one draw takes.
QUADRATURE_POINTS = 4_000


@dataclass(frozen=True, eq=False)
class Line:
    """A model of one feature, a rule, and the place of the model's mass."""

    model: Model
    rule: Rule
    log_prior: Floats
    support: Floats | Panels

    @property
    def method(self) -> str:
        return "quadrature" if isinstance(self.support, Panels) else "summation"

    @property
    def rows(self) -> int:
        """About how many points one draw is evaluated at."""
        return QUADRATURE_POINTS if isinstance(self.support, Panels) else len(self.support)

    @cached_property
    def regions(self) -> tuple[Floats, Ints]:
        """The points where the fitted rule's action changes, and the actions around them."""
        if not isinstance(self.support, Panels):
            actions = self._fitted(self.support)
            at = np.flatnonzero(np.diff(actions))
            return (self.support[at] + self.support[at + 1]) / 2, actions[np.append(0, at + 1)]
        below = self.support.mass.cumsum(axis=0)
        inside = (below.max(axis=1) > _TAIL) & ((below - self.support.mass).min(axis=1) < 1 - _TAIL)
        x = nodes_of(self.support.low[inside], self.support.high[inside]).ravel()
        x = x[np.isfinite(log_density_at(self.model, x)).any(axis=1)]
        actions = self._fitted(x)
        for _ in range(16):
            if not 0 < len(at := np.flatnonzero(np.diff(actions))) < _MOST_CUTS:
                break
            x = nodes_of(x[at], x[at + 1]).ravel()
            actions = self._fitted(x)
        at = np.flatnonzero(np.diff(actions))
        cuts, actions = (x[at] + x[at + 1]) / 2, actions[np.append(0, at + 1)]
        # A single point, such as where two supports touch, is no region.
        least = 64 * np.abs(np.spacing(cuts)) + 1e-13 * np.ptp(self._quantiles(np.array([0.25, 0.75])))
        wide = np.diff(cuts, append=np.inf) > least
        cuts, actions = cuts[wide], actions[np.append(True, wide)]
        changes = np.diff(actions) != 0
        return cuts[changes], actions[np.append(True, changes)]

    def rates(self, draws: Draws, shares: Floats, rng: np.random.Generator) -> Floats:
        """Each class's outcomes over (draw, rule, outcome, label), for the Bayes and the fitted rule."""
        with np.errstate(all="ignore"):
            log_shares = np.log(shares)[:, None]
            panels = (
                self._integrate(draws, log_shares, rng)
                if isinstance(self.support, Panels)
                else self._sum(draws, log_shares, self.support)
            )
        cuts, actions = self.regions
        fitted = actions[np.searchsorted(cuts, (panels.low + panels.high) / 2)]
        chance = np.zeros((2, len(shares), len(self.rule.names), shares.shape[1]))
        for table, action in zip(chance, (panels.action, fitted), strict=True):
            np.add.at(table, (panels.draw, action), panels.mass)
        return np.einsum("rsak,oka->srok", chance, self.rule.outcomes)

    def _sum(self, draws: Draws, log_shares: Floats, atoms: Floats) -> Panels:
        log_density = draws.log_density(Rows(atoms[:, None]))
        mass = np.exp(log_density)
        # The rest of an endless tail goes where its last term went.
        ends = mass[:, [0, -1]] + [[0.0], [1e-300]]
        mass[:, [0, -1]] += (1 - mass.sum(axis=1, keepdims=True)) * ends / ends.sum(axis=1, keepdims=True)
        draw, x = np.repeat(np.arange(len(mass)), len(atoms)), np.tile(atoms, len(mass))
        return Panels(draw, x, x, np.concatenate(mass), self.rule.decide(log_density + log_shares).ravel())

    def _integrate(self, draws: Draws, log_shares: Floats, rng: np.random.Generator) -> Panels:
        assert isinstance(self.support, Panels)
        count, _, n_classes = log_shares.shape

        def density(draw: Ints, x: Floats) -> Floats:
            # Draws differ in their numbers of panels, so the shorter lists are padded.
            place = np.arange(len(draw)) - np.searchsorted(draw, draw)
            padded = np.full((count, place.max() + 1, x.shape[1]), x[0, 0])
            padded[draw, place] = x
            return draws.log_density(Rows(padded.reshape(count, -1, 1))).reshape(*padded.shape, -1)[draw, place]

        def action(draw: Ints, log_density: Floats) -> Ints:
            return self.rule.decide(log_density + log_shares[draw])

        fine = np.union1d(self.support.low, [*self.regions[0], self.support.high[-1]])
        levels = np.append(expit(np.linspace(-24, 24, 13)), np.linspace(0.02, 0.98, 8 + 2 * n_classes))
        coarse = np.union1d(self._quantiles(levels), [*self.regions[0], fine[0], fine[-1]])
        try:
            return integrate(density, action, [coarse if count > 1 else fine] * count)
        except Unresolved:
            try:  # A draw may have narrow peaks of its own, which its random rows find.
                seen = np.clip(draws.simulate(np.repeat(np.arange(n_classes), 200), rng), -1e150, 1e150)
            except NotImplementedError:
                seen = np.empty((count, 0))
            return integrate(density, action, [np.union1d(fine, own) for own in seen])

    def _quantiles(self, levels: Floats) -> Floats:
        """Of the classes' even mixture, to the nearest edge."""
        assert isinstance(self.support, Panels)
        return self.support.low[np.searchsorted(self.support.mass.mean(axis=1).cumsum()[:-1], levels)]

    def _fitted(self, x: Floats) -> Ints:
        return self.rule.decide(log_density_at(self.model, x) + self.log_prior)
