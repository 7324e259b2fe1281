"""Turns fitted constants into exact ones where the data cannot tell the difference, and rounds the rest."""

import math
from collections.abc import Iterator, Mapping, Set
from itertools import islice
from typing import NamedTuple

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.decimals import in_one_style, leading, shortest_decimal, with_short_decimals
from abduce.equations.expression.numbers import Closed, catalogue
from abduce.equations.expression.tree import (
    Expr,
    Floats,
    exact,
    free_constants,
    transform,
    walk,
    with_constants,
)
from abduce.equations.search.judge import Fit, Judge, Solution
from abduce.equations.search.redundancy import without_redundancy

_LIKELY, _CERTAIN = 0.9, 0.99
"""The posterior probability that a closed form needs if no decimal is left in the end, and otherwise."""
_CLOSED_SHARES, _IRRATIONAL_SHARES = np.array([0.9, 0.2]), np.array([0.9, 0.02])
"""The share of constants with a closed form: in a law from theory, and in an empirical one, which seldom has pi."""
_FITTED_DENSITY, _FITTED_EXPONENT_DENSITY = 1 / 12, 1 / 4
"""The prior density of the log of a constant that has no closed form."""
_REACH = 4.0
"""A constant may be moved by this many standard errors."""
_MOST_REFUSALS = 3
_FEW_ROWS = 30
_NEGLIGIBLE = 0.1
"""Rounding may move a constant by this share of its standard error."""
_NO_ACCIDENT = 5
"""Or by three standard errors, if that saves this many digits: 0.15 for 0.15000000007."""


def covariance(jacobian: Floats) -> Floats:
    """Of the constants' relative errors."""
    lengths = np.linalg.norm(jacobian, axis=0) + 1e-150
    _, singular, basis = np.linalg.svd(np.linalg.qr(jacobian / lengths, "r"))
    singular = np.r_[singular, np.zeros(len(basis) - len(singular))]
    scaled = basis.T / np.maximum(singular, 1e-13) / lengths[:, None]
    return scaled @ scaled.T


def relative_errors(fit: Fit, judge: Judge) -> Floats:
    """Of `free_constants(fit.expr)`, on the cautious side."""
    rows, count = judge.rows, len(fit.digits)
    # Rounding errors do not average out, and a handful of rows understates the noise.
    widening = rows if fit.noise.is_rounding else rows / max(rows - count - 2, 1) / judge.independence
    if count < 2:
        return math.sqrt(widening) / np.maximum(fit.digits, 1e-150)
    solution = judge.solve(fit.expr, fit.noise, refit=False, adapt=False)
    if solution is None:
        return np.full(count, math.inf)
    spread = covariance(solution.jacobian)
    variances = np.diag(spread) * widening
    if rows < _FEW_ROWS and not fit.noise.is_rounding:
        # So few rows hide the kind of noise, and one may decide a constant alone. The jackknife allows for both.
        pulls = solution.jacobian @ spread
        leverage = (pulls * solution.jacobian).sum(axis=1).clip(0, 1 - 1e-6)
        residuals = judge.meter.residuals(solution.prediction, fit.noise.scale) / judge.meter.deviation(fit.noise)
        variances = np.maximum(variances, (residuals / (1 - leverage)) ** 2 @ pulls**2)
    return np.sqrt(variances)


def is_as_good(rival: Fit, fit: Fit, judge: Judge, reach: float = _REACH) -> bool:
    """Whether it fits as well as chance allows a formula with so many fewer constants."""
    dropped = max(len(fit.digits) - len(rival.digits), 0)
    allowance = 0.5 + (reach + 0.5 * (dropped - 1)) ** 2 / 2 * (dropped > 0)
    return judge.independence * (rival.noise.nats - fit.noise.nats) < allowance


class _Guess(NamedTuple):
    value: float | None
    """The likeliest exact value."""
    odds: float
    """How much better that value explains the constant than having no closed form does."""
    all_odds: float
    """The same for all closed forms together."""
    is_rational: bool = True


def _guess(value: float, error: float, is_exponent: bool, beside: Set[ops.Operator]) -> _Guess:
    magnitude = abs(value)
    if error > 0.2:
        return _Guess(None, 0.0, 1.0)
    if 0.5 < magnitude < 1e6 and error < 1e-8 and abs(round(magnitude) / magnitude - 1) < _REACH * error:
        return _Guess(float(round(value)), 1e9, 1e9)
    forms, values, prior = catalogue()
    low, high = np.searchsorted(values, [magnitude * (1 - _REACH * error), magnitude * (1 + _REACH * error)])
    if low == high:
        return _Guess(None, 0.0, 0.0)
    nearby = forms[low:high]
    odds = prior[low:high] * np.exp(-0.5 * ((values[low:high] / magnitude - 1) / error) ** 2) / (2.507 * error)
    if is_exponent:
        odds *= list(map(_favour_as_exponent, nearby))
    else:
        # sqrt(2) usually comes with a root, and sqrt(2*pi) with a bell curve.
        odds *= [10 if form.root and (ops.EXP if form.pi_power else ops.SQRT) in beside else 1 for form in nearby]
    odds /= _FITTED_EXPONENT_DENSITY if is_exponent else _FITTED_DENSITY
    best = int(np.argmax(odds))
    if _stays_decimal(nearby[best], is_exponent):
        return _Guess(None, 0.0, 1.0)
    form = nearby[best]
    return _Guess(math.copysign(form.value, value), float(odds[best]), float(odds.sum()), form.is_rational)


def _favour_as_exponent(form: Closed) -> float:
    if not form.is_rational:
        return 0.01
    return 8.0 if form.denominator == 2 and form.numerator in (3, 5) else 3.0


def _stays_decimal(form: Closed, is_exponent: bool) -> bool:
    """People write 0.4*x and 2.5*x, not 2*x/5 and 5*x/2, but they do write x**(5/2)."""
    if not form.is_decimal:
        return False
    return form.denominator > 5 if is_exponent else form.denominator % 5 == 0 or form.numerator > 3


def _probabilities(guesses: list[_Guess], is_scale: list[bool]) -> Floats:
    """That each guess is right.

    A constant that plainly has no closed form makes one less likely for the others, unless it scales the whole
    formula, as a constant of nature does in the purest of laws.
    """
    odds, all_odds, is_rational = np.array([guess[1:] for guess in guesses]).T[:, :, None]
    shares = np.where(is_rational, _CLOSED_SHARES, _IRRATIONAL_SHARES)
    evidence = shares * all_odds + 1 - _CLOSED_SHARES
    for_theory = np.log(evidence[:, 0] / evidence[:, 1])
    theory = 0.5 + 0.5 * math.tanh(0.5 * np.where(is_scale, for_theory.clip(0), for_theory).sum())
    return (shares * odds / evidence) @ np.array([theory, 1 - theory])


def _proposals(fit: Fit, judge: Judge) -> Iterator[tuple[dict[int, float], float]]:
    """Exact values to try, by the constants' places in `free_constants`, and the probability that they are right."""
    constants, errors, units = free_constants(fit.expr), relative_errors(fit, judge), judge.problem.units
    unnamed = [i for i, node in enumerate(constants) if not node.name]
    vague = sorted((i for i in unnamed if errors[i] * _REACH > 1), key=lambda i: abs(constants[i].value))
    yield from (({i: 0.0}, 1.0) for i in vague[:2])
    # The value of a constant with units depends on the choice of units, so a round one is a coincidence.
    carried = units.infer(fit.expr) if units and units.binding else None
    pure = [i for i in unnamed if not (carried and carried[i])]
    if not pure:
        return
    exponents = [node.args[1] for node in walk(fit.expr) if node.op is ops.POW]
    beside = {node.op for node in walk(fit.expr)}
    guesses = [_guess(constants[i].value, errors[i], constants[i] in exponents, beside) for i in pure]
    is_scale = [constants[i] is leading(fit.expr) for i in pure]
    ranked = sorted(zip(_probabilities(guesses, is_scale), pure, guesses, strict=True), reverse=True)
    likely = [
        (probability, i, guess.value) for probability, i, guess in ranked if guess.value and probability > _LIKELY
    ]
    if len(certain := {i: value for probability, i, value in likely if probability > _CERTAIN}) > 1:
        yield certain, 1.0
    yield from (({i: value}, probability) for probability, i, value in likely)


def _made_exact(expr: Expr, values: Mapping[int, float]) -> Expr:
    expr = with_constants(expr, [node.value for node in free_constants(expr)])  # Each is now an object of its own.
    constants = free_constants(expr)
    chosen = {id(constants[i]): exact(value) for i, value in values.items()}
    return transform(expr, lambda node: chosen.get(id(node), node))


def snap(fit: Fit, judge: Judge) -> Fit:
    """Drop what is zero and adopt closed forms, the surest first, refitting the other constants after each.

    A doubtful one is worth its risk only if it leads to a formula with no decimal but its overall scale.
    """
    beyond_doubt, confidence, refusals = fit, 1.0, 0
    while fit.digits:
        for values, probability in islice(_proposals(fit, judge), _MOST_REFUSALS - refusals):
            snapped = judge.score(judge.simplify(_made_exact(fit.expr, values)), fit.noise, fit.origin)
            if snapped and len(snapped.digits) < len(fit.digits) and is_as_good(snapped, fit, judge):
                beyond_doubt = snapped if probability > _CERTAIN and fit is beyond_doubt else beyond_doubt
                fit, confidence = snapped, confidence * probability
                break
            refusals += 1
        else:
            break
    is_pure = free_constants(fit.expr) in ([], [leading(fit.expr)])
    return fit if is_pure and confidence > _LIKELY else beyond_doubt


def _spread(solution: Solution, judge: Judge) -> Floats:
    return covariance(solution.jacobian) * (judge.rows * 100 if solution.noise.is_rounding else 1)


def rounded(fit: Fit, judge: Judge) -> Fit:
    """Give each constant only the digits that matter, so that the printed formula is the predictor."""
    fit = without_redundancy(fit, judge) if judge.problem.grammar.region_columns else fit
    if not fit.digits:
        return fit
    units, is_free_form = judge.problem.units, judge.problem.grammar.template is None
    styled = in_one_style(fit.expr, not (units and units.binding)) if is_free_form else fit.expr
    solution = judge.solve(styled, fit.noise, refit=False)
    if solution is None:
        return fit
    if solution.noise.is_rounding and is_free_form:
        respelled = with_short_decimals(solution.expr, _NEGLIGIBLE * np.sqrt(np.diag(_spread(solution, judge))))
        if respelled != solution.expr and judge.problem.grammar.conform(respelled) == respelled:
            solution = judge.solve(respelled, fit.noise, refit=False) or solution
    fitted = np.array([node.value for node in free_constants(solution.expr)])
    if not len(fitted):
        return judge.score(solution.expr, fit.noise, fit.origin) or fit
    for share in (_NEGLIGIBLE, 1e-3 * _NEGLIGIBLE):
        spread, values, allowance = _spread(solution, judge), fitted.copy(), 0.5
        # Those that need the fewest digits go first, before the others' rounding disturbs them.
        digits = [shortest_decimal(v, share * e)[0] for v, e in zip(fitted, np.sqrt(np.diag(spread)), strict=True)]
        for i in np.lexsort((-np.diag(spread), np.array(digits))):
            error = min(math.sqrt(max(spread[i, i], 0.0)), 0.05)
            (needed, value), (fewer, plain) = (shortest_decimal(values[i], s * error) for s in (share, 30 * share))
            if fewer <= needed - _NO_ACCIDENT:
                value, allowance = plain, allowance + 4.5
            if spread[i, i] > 0:
                # The constants not yet rounded make up for this one.
                pull = spread[i] / spread[i, i]
                values += pull * fitted * (value - values[i]) / fitted[i]
                spread = spread - np.outer(pull, spread[i])
            values[i], spread[i], spread[:, i] = value, 0.0, 0.0
        result = judge.score(with_constants(solution.expr, values), fit.noise, fit.origin, refit=False)
        if result and (result.noise.nats < fit.noise.nats + allowance):
            return result
    return fit
