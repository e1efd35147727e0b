"""Ellipsoids over a row's measured cells alone, for rows that share much with the row before.

The measured columns form a stack, and each adds one line to a Cholesky factor of the covariance. A row keeps
the lines of the row before as far as it has the same columns, and the distances as far as it has the same values.
Arrays are flat, and their last axis runs over `LANES` groups that are worked on together.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, step
from .elementary import log
from .lanes import LANES, load, multiply_add, spread, store
from .tiles import add_term

# Terms are summed for so many rows at a time, so that the exponentials vectorise.
_RUN = 32


class Plan(NamedTuple):
    """For each row."""

    stack: Ints  # (obs, place): its measured columns,
    size: Ints  # their number,
    same_columns: Ints  # and how many of the first are as in the row before,
    same_values: Ints  # with the same values too.


class Batch(NamedTuple):
    """`LANES` groups. A slot is one term of one of them."""

    group: Ints  # By lane.
    term: Ints  # By slot; −1 for a slot that only fills a gap.
    mean: Floats  # (feature, slot), flat.
    spread: Floats
    dof: Floats
    constant: Floats  # (number of measured cells, slot), without the determinant.


class Sums(NamedTuple):
    """Running sums of exp(term + log_weight + extra), each worth peak + log(total), over (target, obs)."""

    target: Ints  # By term.
    log_weight: Floats
    extra: Floats  # (term, obs), or empty.
    peak: Floats
    total: Floats


@kernel
def plan_stacks(values: Floats, plan: Plan) -> None:
    stacked, count = np.zeros(values.shape[1], np.bool_), 0
    for b in range(len(values)):
        kept = same = 0
        while kept < count and not math.isnan(values[b, plan.stack[b - 1, kept]]):
            j = plan.stack[b, kept] = plan.stack[b - 1, kept]
            if same == kept and values[b, j] == values[b - 1, j]:
                same += 1
            kept += 1
        for place in range(kept, count):
            stacked[plan.stack[b - 1, place]] = False
        count = kept
        for j in range(values.shape[1]):
            if not stacked[j] and not math.isnan(values[b, j]):
                plan.stack[b, count], stacked[j] = j, True
                count += 1
        plan.size[b], plan.same_columns[b], plan.same_values[b] = count, kept, same


@kernel
def add_marginals(values: Floats, plan: Plan, covariance: Floats, batch: Batch, sums: Sums) -> None:
    """Add the batch's densities of each row's measured cells, in standard units, to the sums."""
    depth, slots = plan.stack.shape[1], len(batch.term)
    # Line i holds −L[i, :i], then 1 / L[i, i]: in that form a substitution only multiplies and adds.
    lines, log_det = np.zeros(depth * (depth + 1) // 2 * LANES), np.zeros((depth + 1) * LANES)
    white, white_means = np.zeros(depth * LANES), np.zeros(depth * slots)
    distances, waiting = np.zeros((depth + 1) * slots), np.zeros((_RUN, slots))
    zero, one, minus = spread(0.0), spread(1.0), spread(-1.0)
    for b in range(len(values)):
        stack, count, term = plan.stack[b], plan.size[b], waiting[b % _RUN]
        for i in range(plan.same_values[b], count):
            line = i * (i + 1) // 2 * LANES
            if i >= plan.same_columns[b]:
                _add_line(covariance, batch.group, stack, i, lines, log_det)
                for slot in range(0, slots, LANES):
                    total = load(batch.mean, stack[i] * slots + slot)
                    for c in range(i):
                        total = multiply_add(load(lines, line + c * LANES), load(white_means, c * slots + slot), total)
                    store(white_means, i * slots + slot, multiply_add(total, load(lines, line + i * LANES), zero))
            total = spread(values[b, stack[i]])
            for c in range(i):
                total = multiply_add(load(lines, line + c * LANES), load(white, c * LANES), total)
            total = multiply_add(total, load(lines, line + i * LANES), zero)
            store(white, i * LANES, total)
            for at in range(i * slots, (i + 1) * slots, LANES):
                gap = multiply_add(minus, load(white_means, at), total)
                store(distances, at + slots, multiply_add(gap, gap, load(distances, at)))
        for slot in range(0, slots, LANES):
            constant = load(batch.constant, count * slots + slot)
            store(term, slot, multiply_add(one, load(log_det, count * LANES), constant))
        distance, dof, factor = distances[count * slots :], batch.dof, batch.spread
        if dof[0] == np.inf:
            for slot in range(slots):
                term[slot] -= 0.5 * distance[slot]
        else:
            for slot in range(slots):
                term[slot] -= 0.5 * (dof[slot] + count) * log(1.0 + factor[slot] * distance[slot])
        ready = b % _RUN + 1
        if ready == _RUN or b == len(values) - 1:
            _add_terms(waiting, batch.term, b + 1 - ready, ready, sums)


@step
def _add_terms(waiting: Floats, terms: Ints, start: int, size: int, sums: Sums) -> None:
    """From (row, slot), for `size` rows from `start`."""
    run = np.empty(size)
    for slot in range(len(terms)):
        m = terms[slot]
        if m < 0:
            continue
        for b in range(size):
            run[b] = waiting[b, slot] + sums.log_weight[m]
        if len(sums.extra):
            for b in range(size):
                run[b] += sums.extra[m, start + b]
        add_term(run, sums.peak[sums.target[m], start:], sums.total[sums.target[m], start:], size)


@step
def _add_line(covariance: Floats, group: Ints, stack: Ints, i: int, lines: Floats, log_det: Floats) -> None:
    """Line i of each group's factor, and the log determinant of its inverse so far."""
    line, zero = i * (i + 1) // 2 * LANES, spread(0.0)
    for lane in range(LANES):
        source = covariance[group[lane], stack[i]]
        for c in range(i + 1):
            lines[line + c * LANES + lane] = -source[stack[c]]
    rest = load(lines, line + i * LANES)
    for c in range(i):
        total, earlier = load(lines, line + c * LANES), c * (c + 1) // 2 * LANES
        for e in range(c):
            total = multiply_add(load(lines, line + e * LANES), load(lines, earlier + e * LANES), total)
        total = multiply_add(total, load(lines, earlier + c * LANES), zero)
        store(lines, line + c * LANES, total)
        rest = multiply_add(total, total, rest)
    store(lines, line + i * LANES, rest)
    for lane in range(LANES):
        at = line + i * LANES + lane
        # Rounding can turn a pivot negative, as in `triangular.cholesky`.
        lines[at] = 1 / math.sqrt(max(-lines[at], 1e-14 * covariance[group[lane], stack[i], stack[i]]))
        log_det[(i + 1) * LANES + lane] = log_det[i * LANES + lane] + log(lines[at])
