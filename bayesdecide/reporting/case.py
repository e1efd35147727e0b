"""The case report: one HTML page on one case, for its file."""

import warnings
from contextlib import suppress
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.explanation.canonical import Canonical
from ..analysis.explanation.cases import column_names, one_case, read_cases, require_marginals
from ..analysis.explanation.cells import Cells
from ..analysis.explanation.evidence import explain
from ..analysis.explanation.fragments import Record, measured_record, simulated_record
from ..analysis.explanation.measurement import TOGETHER, net_values, read_costs
from ..analysis.explanation.oddities import odd_cells
from ..analysis.explanation.ratios import Hypotheses, ratios
from ..analysis.held_out import labelled_rows, model_of
from ..analysis.rule import Rule
from ..classifier import BayesClassifier
from ..inputs.atomic import require_writable
from ..inputs.names import folded, free_name, locate
from ..inputs.rows import Rows
from ..inputs.schema import row_index
from ..inputs.tables import as_table
from ..models.model import Model
from ..storage.archive import FEWEST_ROWS, small_classes
from . import explanation_plots
from .canonical import draw_canonical
from .figures import plot_image
from .rendering import write_page

_LISTED_CLASSES, _LISTED_COLUMNS = 10, 200
# A measurement is advised only if it is worth this share of the present risk, and more than rounding.
_WORTHWHILE, _NEGLIGIBLE = 0.01, 1e-4


def case_report(
    clf: BayesClassifier,
    x: Any,
    path: str | PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    min_typicality: float | None = None,
    costs: Any = None,
    ci_prob: float = 0.89,
    title: str | None = None,
    include_data: bool = False,
) -> Path:
    """Write one case's decision, its evidence, its measured error and what to measure next to `path`.

    Parameters
    ----------
    x
        A table of one row, a Series or a dict.
    X, y
        Labelled rows on which to measure the error, as in `evaluate`. By default the training rows are
        cross-validated, once for any number of reports.
    loss, reject_cost, class_prior, costs
        As in `next_measurement`.
    min_typicality
        As in `decide`.
    title
        By default, "Case" and the row's name.
    include_data
        Whether to draw the labelled rows, and to show what could give one away, such as where a tiny class lies.
    """
    model, x = model_of(clf, class_prior), one_case(x)
    require_writable(path)
    case, prior, rule = read_cases(model, x), model.class_prior(class_prior), Rule.of(model.classes, loss, reject_cost)
    names, measured = column_names(model, case), case.measured[0]
    prices = read_costs(costs, names)
    settings = {"loss": loss, "reject_cost": reject_cost, "class_prior": class_prior, "min_typicality": min_typicality}
    require_marginals(model, case, "case_report")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Reading the case has warned once.
        decided = clf.decide(x, **settings).iloc[0]
        predictive = clf.predictive(x, ci_prob=ci_prob, class_prior=class_prior).isel(obs=0)
        explained = explain(clf, x, class_prior=class_prior)
    classes = pd.DataFrame({name: values.values for name, values in predictive.data_vars.items()})
    classes = classes.assign(label=model.classes, prior=prior.mean).sort_values(
        "log_joint", ascending=False, kind="stable"
    )
    first, second = classes.index[:2] if len(classes) > 1 else (0, 0)
    risks = pd.Series(predictive["probability"].values @ rule.loss, pd.Index(rule.names[:-1], tupleize_cols=False))

    try:
        cells, no_rows = Cells.of(model, prior), ""
    except NotImplementedError as reason:
        cells, no_rows = None, str(reason)
    withheld = not include_data and bool(small_classes(model).any())
    figures, entered = {}, _as_entered(x, names, case)
    if measured.any():
        figures["evidence"] = _bars(explanation_plots.evidence, measured.sum(), explained)
    if cells is not None and not withheld:
        sample = labelled_rows(model, X, y) if include_data else None
        with suppress(ValueError):  # The case has no value that could place it.
            view = Canonical.of(cells, ~np.isnan(case.values[0]))
            figures["canonical"] = plot_image(draw_canonical, (7, 4.4), view, model.classes, case, sample)
    values = pd.Series(dtype=float)
    if cells is not None and not measured.all():
        found = net_values(cells, case, rule, prices, together=True)[0]
        values = pd.Series(found, [*names, free_name(TOGETHER, names)]).replace(-np.inf, np.nan).dropna()
        values = values if len(values) > 2 else values.iloc[:-1]  # One cell is all of them.
        if values.any():
            figures["next"] = _bars(explanation_plots.measurement_values, len(values), values.to_frame().T)

    shifts = explanation_plots.log10_shifts(explained["evidence"].values[0], first, second)
    order = [j for j in np.argsort(-np.abs(shifts), kind="stable").tolist() if measured[j]]
    unseen = np.zeros_like(measured) if case.unseen is None else case.unseen[0]
    name = row_index(x)[0]
    return write_page(
        "case.html",
        path,
        title=("Case report" if name == 0 else f"Case {name}") if title is None else title,
        decided=decided,
        is_stranger=bool(model.judge(case).beyond[0, prior.weights > 0].all()),
        classes=list(classes.iloc[:_LISTED_CLASSES].itertuples()),
        n_classes=len(classes),
        risks=risks.sort_values(kind="stable").iloc[:_LISTED_CLASSES],
        rule=rule,
        min_typicality=min_typicality,
        ratio=_ratio(model, case, first, second, ci_prob),
        columns=[(names[j], entered[j], shifts[j]) for j in order[:_LISTED_COLUMNS]],
        evidence_error=float(explained["mcse"][0, :, [first, second]].sum("label").max()) / np.log(10),
        n_measured=int(measured.sum()),
        missing=[names[j] for j in np.flatnonzero(~measured & ~unseen)],
        unseen=[(names[j], entered[j]) for j in np.flatnonzero(unseen)],
        n_columns=len(names),
        odd=[] if cells is None else _oddities(cells, case, rule, names, entered),
        records=_records(clf, cells, measured, X, y, ci_prob, settings),
        advice=_advice(values, float(decided["risk"]), rule),
        has_costs=bool(prices.any()),
        figures=figures,
        no_rows=no_rows,
        withheld=withheld,
        fewest_rows=FEWEST_ROWS,
        include_data=include_data,
        description=[*_origin(model, names), prior.describe(model.classes)],
        ci_prob=ci_prob,
    )


def _origin(model: Model, names: list[str]) -> list[str]:
    fine = model.finest
    merged = [] if fine is model else [f"Its classes are merged into {len(model.classes):,}."]
    return [fine.describe()[0], *fine.census.describe(fine.classes, names), *merged]


def _bars(plot: Any, count: int, result: Any) -> str:
    return plot_image(plot, (7, 1.1 + 0.26 * min(count, explanation_plots.MOST_LINES)), result)


def _as_entered(x: Any, names: list[str], case: Rows) -> list[str]:
    table = as_table(x)
    positions = [-1] if table.names is None else locate(names, table.names, key=folded)
    texts = []
    for j, at in enumerate(range(len(names)) if -1 in positions else positions):
        cell = table.column(at).iloc[0]
        text = f"{float(cell):.7g}" if isinstance(cell, float | np.floating) else str(cell)
        is_undetected = isinstance(cell, Real) and case.bounded[0, j]
        texts.append(f"{text} (below the detection limit)" if is_undetected else text)
    return texts


def _ratio(model: Model, case: Rows, first: int, second: int, ci_prob: float) -> dict[str, float] | None:
    """The most probable class against the next."""
    if first == second or not case.measured.any():
        return None
    sides = Hypotheses.of(model, [model.classes[first]], [model.classes[second]], None)
    found = [*ratios(model, case, sides, ci_prob)[0], *sides.limits(model)]
    return dict(zip(("log10", "lower", "upper", "least", "most"), found, strict=True))


def _oddities(cells: Cells, case: Rows, rule: Rule, names: list[str], entered: list[str]) -> list[dict[str, Any]]:
    """Each with what would be decided without it."""
    model, out = cells.model, []
    for j, chance, (low, high), _ in odd_cells(cells, case):
        probability = model.probabilities(case.showing(np.arange(case.width) != j), cells.prior)
        levels = model.schema.columns[j].levels if cells.levels[j] else None
        out.append(
            {
                "name": names[j],
                "entered": entered[j],
                "chance": chance,
                "expected": f"{low:.4g} to {high:.4g}" if levels is None else str(levels[int(low)]),
                "action": rule.names[rule.choose(probability)[0]],
                "label": model.classes[probability.argmax()],
                "probability": probability.max(),
            }
        )
    return out


def _records(
    clf: BayesClassifier, cells: Cells | None, measured: Any, X: Any, y: Any, ci_prob: float, settings: dict[str, Any]
) -> list[Record]:
    """With this case's columns and then, if it lacks any, with all. Both are measured, or both simulated."""
    panels = [measured] if measured.all() else [measured, np.ones_like(measured)]
    with suppress(NotImplementedError):  # A fit that was adopted cannot be repeated.
        records = [record for shown in panels if (record := measured_record(clf, shown, X, y, ci_prob, **settings))]
        if len(records) == len(panels):
            return records
    rule = Rule.of(clf.classes_, settings["loss"], settings["reject_cost"])
    return [] if cells is None else [simulated_record(cells, shown, rule) for shown in panels]


def _advice(values: pd.Series, risk: float, rule: Rule) -> dict[str, Any]:
    """The best single cell, and all together, where each is worth taking."""
    least = max(_WORTHWHILE * abs(risk), _NEGLIGIBLE * float(np.ptp(rule.loss)))
    single, together = (values.iloc[:-1], values.iloc[-1]) if len(values) > 1 else (values, 0.0)
    best = single.idxmax() if single.max() > least else None
    return {"name": best, "value": single.max(), "together": together if together > least else None}
