"""Plots over the features: where each decision is taken, and the densities behind that."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from .. import decision
from ..analysis.held_out import model_of
from ..analysis.rule import Rule
from ..arrays import Floats
from ..classifier import BayesClassifier
from ..core.class_prior import ClassPrior
from ..inputs.labels import label_codes
from ..inputs.rows import Rows
from ..kernels.threads import map_chunks
from ..models.model import Model
from .style import COLOURS, GREY, INK, LITERAL, axes, colour, legend, line, marker, short
from .views import View

_REJECT = "#DDDDDD"
_TINT = 0.22
_POINTS_ON_LINE, _BOUNDARY_DRAWS = 800, 400


def decision_regions(
    clf: BayesClassifier,
    X: Any = None,
    y: Any = None,
    *,
    features: Any = None,
    reject_cost: float | None = None,
    loss: Any = None,
    class_prior: Any = None,
    ci_prob: float | None = 0.89,
    limits: Any = None,
    resolution: int = 120,
    ax: Axes | None = None,
) -> Axes:
    """Where each action is taken, with the reject band in grey and dashed credible limits of the boundary.

    `features` are two names or positions, by default the most telling; any others are integrated out.
    Rows are drawn only if given as `X, y`. `limits` is ((left, right), (bottom, top)), and `ci_prob=None`
    leaves out the credible limits, which take most of the time.
    """
    model = model_of(clf, class_prior)
    rows = None if X is None else model.schema.encode(X)
    view = View.of(model, 2, features, limits, rows)
    if view.whole:
        raise ValueError("Decision regions need continuous features. `densities` shows a count.")
    rule, prior = Rule.of(model.classes, loss, reject_cost), model.class_prior(class_prior)
    grid = view.grid(resolution)
    risks = model.probabilities(view.rows(*grid), prior) @ rule.loss
    with_reject = np.column_stack([risks, np.full(len(risks), np.inf if reject_cost is None else reject_cost)])
    ax, labels = axes(ax), model.classes.tolist()
    entries: list[tuple[Any, Any]] = []
    # A class keeps its colour whichever actions there are.
    order = [*labels, *(name for name in rule.names[:-1] if name not in labels)]
    crowded = len(order) > len(COLOURS)
    for action in np.unique(with_reject.argmin(axis=1)):
        name, rejects = rule.names[action], action == len(rule.names) - 1
        fill = to_rgba(_REJECT) if rejects else to_rgba(colour(order.index(name)), _TINT)
        lead = _lead(with_reject, action).reshape(grid[0].shape)
        ax.contourf(*grid, lead, [0, np.inf], colors=[fill])
        if rejects or not crowded:
            entries.append((Patch(facecolor=fill), name))
        else:  # Colours repeat, so the name goes where the region is widest.
            at = ndimage.distance_transform_edt(np.pad(lead >= 0, 1))[1:-1, 1:-1].argmax()
            ax.text(
                grid[0].flat[at], grid[1].flat[at], short(name, 14), ha="center", va="center", size="small", **LITERAL
            )
    for action in np.unique(risks.argmin(axis=1)):
        _outline(ax, grid, _lead(risks, action), linewidths=0.6 if crowded else 1.2)
    if ci_prob is not None and not crowded:
        coarse = view.grid(max(resolution // 2, 2))
        bounds = _bounds(model, view.rows(*coarse), prior, ci_prob)
        if not np.allclose(bounds["lower"], bounds["upper"]):
            for action in np.unique(risks.argmin(axis=1)):
                _outline(ax, coarse, _least_lead(bounds, rule, action), linewidths=0.8, linestyles="--")
            entries.append((Line2D([], [], color=INK, lw=0.8, ls="--"), f"{ci_prob:.0%} limits of the boundary"))
    if rows is not None:
        dots = _scatter(ax, rows[:, view.positions], y, labels)
        entries = [((key, dots[name]) if name in dots else key, name) for key, name in entries]
    for name, logarithmic, ends in zip("xy", view.logarithmic, view.limits, strict=True):
        ax.set(**{f"{name}scale": "log" if logarithmic else "linear", f"{name}lim": ends})
    ax.set_xlabel(short(view.names[0], 50), **LITERAL)
    ax.set_ylabel(short(view.names[1], 40), **LITERAL)
    legend(ax, entries)
    return ax


def densities(
    clf: BayesClassifier,
    feature: Any = None,
    *,
    reject_cost: float | None = None,
    loss: Any = None,
    class_prior: Any = None,
    limits: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """π_k p(x | k) along one feature, shaded where the rule names another class: that area is the error.

    `feature` is a name or position, by default the most telling; any others are integrated out.
    """
    model = model_of(clf, class_prior)
    view = View.of(model, 1, feature, limits)
    rule, prior = Rule.of(model.classes, loss, reject_cost), model.class_prior(class_prior)
    ends = np.round(view.limits[0]) + np.array([-0.499, 0.499]) if view.whole else view.limits[0]
    x = np.linspace(ends[0], ends[1], _POINTS_ON_LINE)
    log_joint = model.log_density(view.rows(np.round(x) if view.whole else x)) + prior.log_mean
    joint, actions = np.exp(log_joint), rule.decide(log_joint)
    entries: list[tuple[Any, Any]] = []
    ax, what = axes(ax), f"Prior × {'probability' if view.whole else 'density'}"
    top = 1.05 * min(joint.max(), 2 * np.quantile(joint.max(axis=1), 0.99)) or 1.0  # A pole runs off the top.
    # Many classes get a line each, where a tangle of curves could not be told apart.
    crowded = len(model.classes) > len(COLOURS)
    floors = np.arange(len(model.classes))[::-1] * top / 1.5 * crowded
    for k, (label, floor) in enumerate(zip(model.classes, floors, strict=True)):
        look: Any = {"color": colour(0), "lw": 1} if crowded else {"color": colour(k), "ls": line(k), "lw": 1.8}
        (curve,) = ax.plot(x, floor + joint[:, k], **look)
        wrong = joint[:, k] * rule.outcomes[0, k, actions]
        ax.fill_between(x, floor, floor + wrong, color=look["color"], alpha=0.35, lw=0)
        entries += [] if crowded else [(curve, label)]
    entries.append((Patch(facecolor=colour(0) if crowded else GREY, alpha=0.5), "error (shaded)"))
    if (rejected := (actions == len(rule.names) - 1) & joint.any(axis=1)).any():
        across = ax.get_xaxis_transform()
        band = ax.fill_between(x, 0, 1, rejected, color=_REJECT, lw=0, zorder=0, transform=across)
        entries.append((band, rule.names[-1]))
    if crowded:
        ax.set_yticks(floors, [short(label, 20) for label in model.classes], size="small", **LITERAL)
    else:
        possible = joint.any(axis=1)
        for at in np.flatnonzero((np.diff(actions) != 0) & possible[:-1] & possible[1:]):
            ax.axvline(x[at : at + 2].mean(), color=INK, lw=0.7, ls=":")
    ax.set(xlim=ends, ylim=(0, floors[0] + top), ylabel=what)
    if view.whole:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(short(view.names[0], 50), **LITERAL)
    legend(ax, entries)
    return ax


def _scatter(ax: Axes, points: Floats, y: Any, labels: list[Any]) -> dict[Any, Any]:
    """Draw the rows, and return each class's markers."""
    if y is None:
        ax.scatter(points[:, 0], points[:, 1], s=6, color=INK, zorder=3)
        return {}
    codes = label_codes(y, labels)
    if len(codes) != len(points):
        raise ValueError(f"X has {len(points):,} rows and y has {len(codes):,} labels. Give one for each.")
    look: Any = {"s": 20, "edgecolors": INK, "linewidths": 0.3, "zorder": 3}
    return {
        labels[k]: ax.scatter(*points[codes == k].T, color=colour(k), marker=marker(k), **look)
        for k in np.unique(codes)
    }


def _bounds(model: Model, rows: Rows, prior: ClassPrior, ci_prob: float) -> dict[str, Floats]:
    """The limits that `predictive` gives, from only as many draws as a line on a plot needs."""
    total = model.fit.sampling.total
    count = min(total, _BOUNDARY_DRAWS)
    with np.errstate(divide="ignore"):
        log_shares = np.log(model.class_prior_draws(prior)[np.arange(count) * total // count])[:, None]

    def bound(at: slice) -> tuple[Floats, Floats]:
        joint = model.fit.log_density_draws(rows[at], np.tile(prior.log_mean, (len(rows[at]), 1)), count)
        return decision.intervals(joint + log_shares, ci_prob)

    parts = map_chunks(bound, len(rows), model.fit.width + count * len(model.classes), small=True)
    return dict(zip(("lower", "upper"), map(np.concatenate, zip(*parts, strict=True)), strict=True))


def _lead(risks: Floats, action: int) -> Floats:
    """How much cheaper the action is than the next best: its region is where this is positive."""
    others = np.delete(risks, action, axis=1)
    return others.min(axis=1, initial=risks[np.isfinite(risks)].max() + 1) - risks[:, action]


def _least_lead(bounds: dict[str, Floats], rule: Rule, action: int) -> Floats:
    """The action's lead if its gains rest on the lower credible limits, and its losses on the upper."""
    gains = np.delete(rule.loss, action, axis=1) - rule.loss[:, [action]]
    worst = bounds["lower"] @ gains.clip(min=0) + bounds["upper"] @ gains.clip(max=0)
    return worst.min(axis=1, initial=1.0 + abs(gains).sum())


def _outline(ax: Axes, grid: Any, lead: Floats, **look: Any) -> None:
    if lead.min() < 0 < lead.max():
        ax.contour(*grid, lead.reshape(grid[0].shape), [0], colors=INK, **look)
