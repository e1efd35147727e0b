"""Adaptive quadrature of many sets of class densities at once, on a line cut where the action changes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints

# From the draw that each panel belongs to and its nodes (panel, node) to log densities (panel, node, label).
type Density = Callable[[Ints, Floats], Floats]
# From the same draws and those log densities to actions (panel, node).
type Action = Callable[[Ints, Floats], Ints]

# How far from 1 a density's total may be. More means that some of its mass has not been found.
MASS_TOLERANCE = 2e-7
_PANEL_TOLERANCE = 1e-10
_MOST_PANELS = 400_000
_POLE = 700.0


def _clenshaw_curtis(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]. The ends are nodes, so a step or a peak at an edge is always seen."""
    nodes, degrees = np.polynomial.chebyshev.chebpts2(count), np.arange(count)
    integrals = np.where(degrees % 2, 0, 1 / np.where(degrees == 1, 1, 1 - degrees**2))
    return (nodes + 1) / 2, np.linalg.solve(np.polynomial.chebyshev.chebvander(nodes, count - 1).T, integrals)


NODES, _WEIGHTS = _clenshaw_curtis(17)
_COARSE_WEIGHTS = _clenshaw_curtis(9)[1]


class Unresolved(ValueError):
    """A density's mass could not all be found."""


class Panels(NamedTuple):
    """Pieces of the line, in no order."""

    draw: Ints
    low: Floats
    high: Floats
    mass: Floats  # (panel, label)
    action: Ints


def integrate(density: Density, action: Action, edges: list[Floats]) -> Panels:
    """Cut each draw's panels at their nodes until their masses are exact and each has one action.

    Raises `Unresolved` unless every density adds up to 1.
    """
    draw = np.repeat(np.arange(len(edges)), [len(cuts) - 1 for cuts in edges])
    low, high = np.concatenate([cuts[:-1] for cuts in edges]), np.concatenate([cuts[1:] for cuts in edges])
    finished, at_poles = [], []
    while len(draw):
        if len(draw) > _MOST_PANELS:
            raise Unresolved("A density is too rough to integrate")
        width = high - low
        log_density = density(draw, nodes_of(low, high))
        values = np.exp(np.where(log_density >= _POLE, -np.inf, log_density)).swapaxes(1, 2)
        mass = values @ _WEIGHTS * width[:, None]
        doubt = np.abs(mass - values[..., ::2] @ _COARSE_WEIGHTS * width[:, None])
        # Nodes are rounded to floats, which limits what a narrow panel far from 0 can achieve.
        grain = np.spacing(np.maximum(np.maximum(-low, high), 1e-280)) / width
        actions = action(draw, log_density)
        mixed = (actions != actions[:, :1]).any(axis=1) & (mass.max(axis=1) > _PANEL_TOLERANCE)
        rough = (doubt > _PANEL_TOLERANCE + grain[:, None] * mass).any(axis=1)
        again = (mixed | rough) & (grain < 0.1)
        done = ~again
        finished.append((draw[done], low[done], high[done], mass[done], actions[done, len(NODES) // 2]))
        at_poles.append(mass[done] * (grain[done, None] > 1e-3))
        cuts = nodes_of(low[again], high[again])
        piece = np.diff(cuts) > 0
        draw, low, high = np.repeat(draw[again], piece.sum(axis=1)), cuts[:, :-1][piece], cuts[:, 1:][piece]
    panels = Panels(*map(np.concatenate, zip(*finished, strict=True)))
    return panels._replace(mass=_completed(panels, np.concatenate(at_poles), len(edges)))


def nodes_of(low: Floats, high: Floats) -> Floats:
    """(panel, node), with the ends exact."""
    return np.column_stack([low[:, None] + (high - low)[:, None] * NODES[:-1], high])


def _completed(panels: Panels, at_poles: Floats, n_draws: int) -> Floats:
    """The masses, with what hides between a pole and the nearest float given to the panels around it."""
    total, near = np.zeros((2, n_draws, panels.mass.shape[1]))
    np.add.at(total, panels.draw, panels.mass)
    np.add.at(near, panels.draw, at_poles)
    lost = 1 - total
    hidden = np.abs(lost) < 10 * near
    if not (hidden | (np.abs(lost) < MASS_TOLERANCE)).all():
        raise Unresolved(f"A density integrates to {total.flat[np.abs(lost).argmax()]:.7g} instead of 1")
    mass = panels.mass + at_poles * (lost / np.where(hidden, near, np.inf))[panels.draw]
    return mass / np.where(hidden, 1, total)[panels.draw]
