"""Which component each row is in, and so which class where that is not known."""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..compiling import inline, step
from ..elementary import exp

# The Dirichlet prior of the class shares among the rows whose class is not known.
SHARE_PRIOR = 1.0


class Allocation(NamedTuple):
    """Rows lie in segments: one for each class, then one for the rows whose class is not known."""

    component: Ints  # (obs)
    worth: Floats  # (obs): the power of each row's likelihood.
    segments: Ints  # (label + 2): where each begins.
    candidates: Bools  # (row of the last segment, label)
    per_class: int
    concentration: float  # Of the symmetric Dirichlet prior on a class's weights.
    # Log densities in the components that a row may join. Row i's lie from starts[i], for those from first[i].
    scores: Floats
    starts: Ints  # (obs + 1)
    first: Ints  # (obs)
    members: Ints  # (component): rows in each,
    sizes: Floats  # and their worth.
    class_sizes: Floats  # (label)
    guessed: Floats  # (label): the worth of the last segment's rows in each class.


@step
def tally(allocation: Allocation) -> None:
    members, sizes, per_class = allocation.members, allocation.sizes, allocation.per_class
    for c in range(len(sizes)):
        members[c], sizes[c] = 0, 0.0
        allocation.class_sizes[c // per_class] = allocation.guessed[c // per_class] = 0.0
    for i in range(len(allocation.component)):
        members[allocation.component[i]] += 1
        sizes[allocation.component[i]] += allocation.worth[i]
    for c in range(len(sizes)):
        allocation.class_sizes[c // per_class] += sizes[c]
    for i in range(allocation.segments[-2], allocation.segments[-1]):
        allocation.guessed[allocation.component[i] // per_class] += allocation.worth[i]


@step
def move_rows(chain: Any, allocation: Allocation, least: float, rng: np.random.Generator) -> int:
    """Move each row in turn by its scores alone, and count those that moved."""
    chance, moved = np.empty(len(allocation.sizes)), 0
    for i in range(len(allocation.component)):
        start, width = allocation.starts[i], allocation.starts[i + 1] - allocation.starts[i]
        if width > 1 and may_move(allocation, i, least):
            for c in range(width):
                chance[c] = allocation.scores[start + c]
            moved += reassign(allocation, i, chance, least, rng.random())
    return moved


@inline
def may_move(allocation: Allocation, i: int, least: float) -> bool:
    """With `least` above 0 the rows of smaller components are being folded into others, and the rest stay."""
    return least == 0 or allocation.sizes[allocation.component[i]] < least


@inline
def reassign(allocation: Allocation, i: int, chance: Floats, least: float, uniform: float) -> bool:
    """Draw row i's component from its log densities `chance`, with the weights and shares integrated out."""
    members, sizes, per_class = allocation.members, allocation.sizes, allocation.per_class
    old, first, worth = allocation.component[i], allocation.first[i], allocation.worth[i]
    width, doubtful = allocation.starts[i + 1] - allocation.starts[i], i - allocation.segments[-2]
    # A folded row joins a component that is at least as full as its own, so that folding comes to an end.
    fewest = members[old] if least else 0
    peak, total = -np.inf, 0.0
    for c in range(width):
        barred = members[first + c] < fewest or (least > 0 and first + c == old)
        if barred or (doubtful >= 0 and not allocation.candidates[doubtful, c // per_class]):
            chance[c] = -np.inf
        peak = max(peak, chance[c])
    if peak == -np.inf:
        return False
    members[old] -= 1
    sizes[old] -= worth
    for c in range(width):
        chance[c] = exp(chance[c] - peak) * (max(sizes[first + c], 0.0) + allocation.concentration)
    if doubtful >= 0:
        allocation.class_sizes[old // per_class] -= worth
        allocation.guessed[old // per_class] -= worth
        for c in range(width):
            chance[c] *= allocation.guessed[c // per_class] + SHARE_PRIOR
            chance[c] /= allocation.class_sizes[c // per_class] + per_class * allocation.concentration
    for c in range(width):
        total += chance[c]
    new, total = first, total * uniform
    for c in range(width):
        if chance[c] > 0:
            new, total = first + c, total - chance[c]
            if total <= 0:
                break
    allocation.component[i] = new
    members[new] += 1
    sizes[new] += worth
    if doubtful >= 0:
        allocation.class_sizes[new // per_class] += worth
        allocation.guessed[new // per_class] += worth
    return new != old
