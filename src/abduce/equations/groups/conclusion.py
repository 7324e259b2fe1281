"""From the fronts of searches on single groups and on the pooled rows to one front for all groups."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from abduce.equations.expression.decimals import shortest_decimal
from abduce.equations.expression.tree import Expr, Floats, constant, with_constants
from abduce.equations.groups.forms import Form, form_of, loosened, renamed
from abduce.equations.groups.joint import Joint, JointFit
from abduce.equations.groups.ranking import ranked_fits, residual_pattern
from abduce.equations.result import Formula, Indices, Result, Variation
from abduce.equations.search.problem import Problem
from abduce.equations.search.stopping import StopReason
from abduce.errors import InputError

_FINAL_ROWS, _MOST_FORMS = 100_000, 30
_RIVAL_NATS = 3.0
_NEGLIGIBLE = 0.05
"""Rounding may move a constant by this share of its standard error."""
_OVERFITTED_NATS = 15.0
"""A longer formula than its own group's pick is tried only if its description is within this of the pick's."""


def conclude_jointly(
    problem: Problem, places: Indices, results: Sequence[Result], kept: Sequence[Expr], is_late: Callable[[], bool]
) -> Result:
    """`places` holds each row's group. `kept` are more formulas to try, such as those of an earlier front."""
    chooser, fits = ranked_fits(problem, places, _forms(problem, results, kept), is_late)
    joint = Joint(problem, places, _FINAL_ROWS)
    rows: list[tuple[Formula, JointFit]] = []
    for fit in fits:
        # The pick is fitted again, on many more rows.
        on, like = chooser.joint if rows else joint, fit.noise._replace(outliers=fit.noise.outliers[:0])
        final = fit if rows else joint.fit(fit.form, fit.varies, fit.values, like)
        if final is None:
            continue
        final = _rounded(on, final)
        excess = chooser.length(fit) - chooser.length(fits[0]) if rows else 0.0
        formula = _formula(on, final, problem, places, results[0].names, excess)
        rows += [(formula, final)] * math.isfinite(formula.loss)
    if not rows:
        raise InputError("no formula that was found in one group is finite in all of them")
    (best, fit), others = rows[0], [formula for formula, _ in rows[1:]]
    front = _falling(best, others, fit.noise.is_rounding)
    X, some = joint.problem.X, joint.places
    rivals = [
        formula
        for formula in others
        if formula.description_length <= _RIVAL_NATS
        and (np.abs(formula.predict(X, some) - fit.prediction) > 0.02 * best.noise_at(fit.prediction)).any()
        and not fit.noise.is_rounding
    ]
    weights = (joint.weights(fit.noise) * fit.noise.scale.spread(joint.problem.y)) ** 2
    observed = fit.noise.scale.transform(joint.problem.y)
    variance = np.average((observed - np.average(observed, weights=weights)) ** 2, weights=weights)
    has_pattern = bool(residual_pattern(joint, fit))
    return replace(
        results[0],
        front=front,
        pick=next(index for index, row in enumerate(front) if row is best),
        stop_reason=_stop_reason(results, fit, has_pattern),
        rows=len(problem.y),
        ranges=list(zip(problem.X.min(axis=0).tolist(), problem.X.max(axis=0).tolist(), strict=True)),
        explained=float(1 - fit.noise.level**2 / variance) if variance else 1.0,
        has_pattern=has_pattern,
        outliers=sorted(joint.rows[fit.noise.outliers].tolist()),
        held_out_error=_left_out_error(joint, fit),
        held_out_rows=0,
        rivals=rivals,
        work=sum(result.work for result in results),
    )


def _forms(problem: Problem, results: Sequence[Result], kept: Sequence[Expr]) -> list[Form]:
    """The likeliest first."""
    picks = [result.best for result in results]
    others = [
        row
        for result in results
        for row in result.front
        if row.complexity < result.best.complexity or row.description_length < _OVERFITTED_NATS
    ]
    others.sort(key=lambda row: row.description_length)
    grammar, forms = problem.grammar, dict[Expr, Form]()
    for expr, origin in [
        *((row.expr, row.origin) for row in picks),
        *((expr, 0) for expr in [grammar.template or constant(1.0), *kept]),
        *((row.expr, row.origin) for row in others),
    ]:
        for variant in (loosened(expr), expr):
            written = grammar.conform(variant)
            if written is not None and (written == variant or variant is expr):
                form = form_of(written, origin)
                forms.setdefault(form.shape, form)
    return list(forms.values())[:_MOST_FORMS]


def _rounded(joint: Joint, fit: JointFit) -> JointFit:
    """Each constant with only the digits that matter."""
    slack = (30 if fit.noise.is_rounding else _NEGLIGIBLE) / joint.precisions(fit)

    def short(value: float, slack: float) -> float:
        return shortest_decimal(value, min(slack / abs(value or 1), 1e-3))[1]

    values = np.vectorize(short, otypes=[float])(fit.values, slack)
    rounded = joint.measure(fit.form, fit.varies, np.where(fit.varies, values, values[0]))
    allowance = 0.5 + fit.constants * _NEGLIGIBLE**2 / 2
    return rounded if rounded and rounded.noise.nats < fit.noise.nats + allowance else fit


def _formula(
    joint: Joint, fit: JointFit, problem: Problem, places: Indices, names: list[str], excess: float
) -> Formula:
    varying = [name for name, varies in zip(fit.form.names, fit.varies, strict=True) if varies]
    expr, varying = renamed(with_constants(fit.form.expr, fit.values[0]), varying, names)
    rows, deviation = len(joint.rows), joint.meter.deviation(fit.noise)
    # A level estimated from the residuals is too low by the constants that were fitted to them.
    correction = rows / max(rows - fit.constants, 1) if deviation == fit.noise.level else 1.0
    covariances = joint.covariances(fit) * correction
    units = problem.units.infer(expr) if problem.units and problem.units.binding else None
    formula = Formula(
        expr,
        problem.grammar.complexity(expr),
        math.nan,
        excess,
        covariances[0],
        deviation * math.sqrt(correction),
        fit.noise.scale.knee if fit.noise.scale.is_relative else None,
        tuple(units or ()),
        fit.form.origin,
        Variation(tuple(varying), fit.values, covariances) if varying else None,
    )
    counted = np.flatnonzero(places >= 0)
    return replace(formula, loss=problem.take(counted).mean_loss(formula.predict(problem.X[counted], places[counted])))


def _falling(best: Formula, others: list[Formula], is_exact: bool) -> list[Formula]:
    """The rows along which the loss falls, through the pick."""
    kept: list[Formula] = []
    for row in sorted([best, *others], key=lambda row: (row.complexity, row is not best, row.loss)):
        is_better = not kept or (row.loss < kept[-1].loss * (1 - 1e-9) and row.complexity > kept[-1].complexity)
        is_needless = row.loss <= best.loss if row.complexity < best.complexity else is_exact
        if row is best or (is_better and not is_needless):
            kept.append(row)
    return kept


def _left_out_error(joint: Joint, fit: JointFit) -> float | None:
    covariances: Floats = joint.covariances(fit)[joint.places]
    leverage = np.einsum("ni,nij,nj->n", fit.jacobian, covariances, fit.jacobian)
    errors = (fit.prediction - joint.problem.y) / (1 - leverage)
    return math.sqrt(np.average(errors**2, weights=joint.problem.weights)) if leverage.max() < 0.999 else None


def _stop_reason(results: Sequence[Result], fit: JointFit, has_pattern: bool) -> str:
    reasons = [result.stop_reason for result in results]
    if reasons[-1] in (StopReason.INTERRUPTED, "running"):
        return reasons[-1]
    if fit.noise.is_rounding:
        return str(StopReason.EXACT)
    spent = [reason for reason in reasons if reason not in (StopReason.EXACT, StopReason.NOISE)]
    return spent[0] if spent and (has_pattern or len(spent) == len(reasons)) else str(StopReason.NOISE)
