"""Plots over the features: where each decision is taken, and the densities behind that."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from ..analysis.held_out import model_of
from ..analysis.rule import Rule
from ..arrays import Floats
from ..classifier import BayesClassifier
from ..inputs.labels import label_codes
from .style import COLOURS, GREY, INK, LITERAL, axes, colour, legend, line, marker, short
from .views import View

_REJECT = "#DDDDDD"
_TINT = 0.22
_POINTS_ON_LINE = 800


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
    model = model_of(clf)
    rows = None if X is None else model.schema.encode(X)
    view = View.of(model, 2, features, limits, rows)
    if view.whole:
        raise ValueError("Decision regions need continuous features. `densities` shows a count.")
    rule, prior = Rule.of(model.classes, loss, reject_cost), model.class_prior(class_prior)
    grid = np.meshgrid(*(np.linspace(*ends, resolution) for ends in view.limits))
    risks = model.probabilities(view.rows(*grid), prior) @ rule.loss
    with_reject = np.column_stack(
        [risks, np.full(len(risks), np.inf if reject_cost is None else reject_cost)]
    )
    ax, entries, labels = axes(ax), [], model.classes.tolist()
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
                grid[0].flat[at],
                grid[1].flat[at],
                short(name, 14),
                ha="center",
                va="center",
                size="small",
                **LITERAL,
            )
    for action in np.unique(risks.argmin(axis=1)):
        _outline(ax, grid, _lead(risks, action), linewidths=0.6 if crowded else 1.2)
    if ci_prob is not None and not crowded:
        coarse = np.meshgrid(*(np.linspace(*ends, max(resolution // 2, 2)) for ends in view.limits))
        bounds = model.predictive(view.rows(*coarse), prior, ci_prob)
        if not np.allclose(bounds["lower"], bounds["upper"]):
            for action in np.unique(risks.argmin(axis=1)):
                _outline(ax, coarse, _least_lead(bounds, rule, action), linewidths=0.8, linestyles="--")
            entries.append(
                (Line2D([], [], color=INK, lw=0.8, ls="--"), f"{ci_prob:.0%} limits of the boundary")
            )
    if rows is not None:
        codes = np.full(len(rows), -1) if y is None else label_codes(y, model.classes)
        if len(codes) != len(rows):
            raise ValueError(f"X has {len(rows):,} rows and y has {len(codes):,} labels. Give one for each.")
        for k in np.unique(codes):
            look = {"color": INK, "marker": "."} if k < 0 else {"color": colour(k), "marker": marker(k)}
            dots = ax.scatter(
                *rows[codes == k][:, view.positions].T,
                s=18,
                edgecolors="white",
                linewidths=0.4,
                zorder=3,
                **look,
            )
            entries = [((key, dots) if k >= 0 and name == labels[k] else key, name) for key, name in entries]
    ax.set(xlim=view.limits[0], ylim=view.limits[1])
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
    model = model_of(clf)
    view = View.of(model, 1, feature, limits)
    rule, prior = Rule.of(model.classes, loss, reject_cost), model.class_prior(class_prior)
    x = np.linspace(*view.limits[0], _POINTS_ON_LINE)
    at = np.round(x) if view.whole else x
    x = np.linspace(at[0] - 0.499, at[-1] + 0.499, _POINTS_ON_LINE) if view.whole else x
    log_joint = model.log_density(view.rows(np.round(x) if view.whole else x)) + prior.log_mean
    joint, actions = np.exp(log_joint), rule.decide(log_joint)
    ax, entries, crowded = axes(ax), [], len(model.classes) > len(COLOURS)
    for k, label in enumerate(model.classes):
        (curve,) = ax.plot(
            x, joint[:, k], color=colour(k), ls="-" if crowded else line(k), lw=1 if crowded else 1.8
        )
        ax.fill_between(x, joint[:, k] * rule.outcomes[0, k, actions], color=colour(k), alpha=0.35, lw=0)
        if crowded:
            top = x[joint[:, k].argmax()], joint[:, k].max()
            ax.text(*top, short(label, 14), ha="center", va="bottom", size="small", **LITERAL)
        else:
            entries.append((curve, label))
    entries.append((Patch(facecolor=GREY, alpha=0.6), "error (shaded)"))
    if (rejected := (actions == len(rule.names) - 1) & joint.any(axis=1)).any():
        band = ax.fill_between(
            x, 0, 1, rejected, color=_REJECT, lw=0, zorder=0, transform=ax.get_xaxis_transform()
        )
        entries.append((band, rule.names[-1]))
    changes = np.flatnonzero((np.diff(actions) != 0) & joint[:-1].any(axis=1) & joint[1:].any(axis=1))
    for cut in () if crowded else (x[changes] + x[changes + 1]) / 2:
        ax.axvline(cut, color=INK, lw=0.7, ls=":")
    ax.set(xlim=(x[0], x[-1]), ylim=(0, None), ylabel=f"Prior × {'probability' if view.whole else 'density'}")
    if view.whole:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(short(view.names[0], 50), **LITERAL)
    legend(ax, entries)
    return ax


def _lead(risks: Floats, action: int) -> Floats:
    """How much cheaper the action is than the next best: its region is where this is positive."""
    return (
        np.delete(risks, action, axis=1).min(axis=1, initial=risks[np.isfinite(risks)].max() + 1)
        - risks[:, action]
    )


def _least_lead(bounds: dict[str, Floats], rule: Rule, action: int) -> Floats:
    """The action's lead if its gains rest on the lower credible limits, and its losses on the upper."""
    gains = np.delete(rule.loss, action, axis=1) - rule.loss[:, [action]]
    worst = bounds["lower"] @ gains.clip(min=0) + bounds["upper"] @ gains.clip(max=0)
    return worst.min(axis=1, initial=1.0 + abs(gains).sum())


def _outline(ax: Axes, grid: Any, lead: Floats, **look: Any) -> None:
    if lead.min() < 0 < lead.max():
        ax.contour(*grid, lead.reshape(grid[0].shape), [0], colors=INK, **look)
