"""The sweep, composed from the kernels of the blocks that a model has. Only those are compiled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ...arrays import Floats, Ints
from ..compiling import kernel
from . import categories, counts, dense, diagonal
from .allocation import Allocation, move_rows, tally


class Kernels(NamedTuple):
    """A block's part in a sweep."""

    # Writes its conjugate posterior into a state, draws parameters, and adds the rows' scores.
    condition: Callable[..., None]
    # Draws its own latent variables.
    complete: Callable[..., None]
    # Moves the rows between components. The last block's is used, which lets it integrate parameters out.
    move: Callable[..., int] = move_rows


_KERNELS = {
    dense.DenseChain: Kernels(dense.condition, dense.complete, dense.move),
    diagonal.DiagonalChain: Kernels(diagonal.condition, diagonal.complete),
    categories.CategoryChain: Kernels(categories.condition, categories.complete),
    counts.CountChain: Kernels(counts.condition, counts.complete),
}


class Kept(NamedTuple):
    """The states that sweeps write."""

    sizes: Floats  # (state, component)
    guessed: Floats  # (state, label)
    blocks: tuple[Any, ...]


@kernel
def sweep(
    slots: Ints, least: float, allocation: Allocation, chains: tuple[Any, ...], kept: Kept, rng: np.random.Generator
) -> None:
    """One sweep for each entry of `slots`, which names the state that it writes.

    Then, if `least` is above 0, the rows of every component that is worth less are folded into others.
    """
    for at in slots:
        tally(allocation)
        for c in range(len(allocation.sizes)):
            kept.sizes[at, c] = allocation.sizes[c]
        for k in range(len(allocation.guessed)):
            kept.guessed[at, k] = allocation.guessed[k]
        for c in range(len(allocation.scores)):
            allocation.scores[c] = 0.0
        _condition(chains, kept.blocks, at, allocation, rng)
        _move(chains[-1], allocation, np.float64(0), rng)
        _complete(chains, allocation, rng)
    while least and _move(chains[-1], allocation, least, rng):
        pass


def _condition(chains: Any, states: Any, at: int, allocation: Allocation, rng: np.random.Generator) -> None: ...
def _move(chain: Any, allocation: Allocation, least: float, rng: np.random.Generator) -> Any: ...
def _complete(chains: Any, allocation: Allocation, rng: np.random.Generator) -> None: ...


# numba calls these with types while it compiles, and they give the code for those types. It requires the same
# signature of that code, annotations included, so neither has any.


@overload(_condition)
def _condition_each(chains, states, at, allocation, rng):  # type: ignore[no-untyped-def]
    condition = _KERNELS[chains[0].instance_class].condition

    def last(chains, states, at, allocation, rng):  # type: ignore[no-untyped-def]
        condition(chains[0], states[0], at, allocation, rng)

    def first_and_rest(chains, states, at, allocation, rng):  # type: ignore[no-untyped-def]
        condition(chains[0], states[0], at, allocation, rng)
        _condition(chains[1:], states[1:], at, allocation, rng)

    return last if len(chains) == 1 else first_and_rest


@overload(_move)
def _move_by_kind(chain, allocation, least, rng):  # type: ignore[no-untyped-def]
    move = _KERNELS[chain.instance_class].move
    return lambda chain, allocation, least, rng: move(chain, allocation, least, rng)


@overload(_complete)
def _complete_each(chains, allocation, rng):  # type: ignore[no-untyped-def]
    complete = _KERNELS[chains[0].instance_class].complete

    def last(chains, allocation, rng):  # type: ignore[no-untyped-def]
        complete(chains[0], allocation, rng)

    def first_and_rest(chains, allocation, rng):  # type: ignore[no-untyped-def]
        complete(chains[0], allocation, rng)
        _complete(chains[1:], allocation, rng)

    return last if len(chains) == 1 else first_and_rest
