"""Fits forms to the groups, and ranks them by description length."""

import math
from collections.abc import Callable

import numpy as np

from abduce.equations.groups.forms import Form
from abduce.equations.groups.joint import Joint, JointFit
from abduce.equations.groups.sharing import RESTARTS, Chooser
from abduce.equations.result import Indices
from abduce.equations.search.problem import Problem
from abduce.equations.search.residuals import pattern

_ROWS, _GROUPS = 1500, 64
"""Forms are compared on about this many."""
_RESTARTED_FORMS, _REFINED_FORMS = 6, 4
_FEWEST_INDEPENDENT_ROWS = 60


def ranked_fits(
    problem: Problem, places: Indices, forms: list[Form], is_late: Callable[[], bool]
) -> tuple[Chooser, list[JointFit]]:
    """Fits to all the groups, the shortest description first, and the chooser that measures them."""
    chooser = Chooser(Joint(problem, places, _ROWS))
    is_few = len(chooser.joint.starts) < 2 * _GROUPS
    fits = _compared(chooser, forms, is_late) if is_few else _compared_on_some(chooser, forms, is_late)
    return chooser, sorted((fit for fit in fits if chooser.length(fit) < math.inf), key=chooser.length)


def _compared_on_some(chooser: Chooser, forms: list[Form], is_late: Callable[[], bool]) -> list[JointFit]:
    """On the largest groups. Only the leaders, and what may stand on the front, are then fitted to the rest."""
    joint, shuffled = chooser.joint, chooser.rng.permutation(len(chooser.joint.sizes))
    some = Chooser(joint.among(shuffled[np.argsort(-joint.sizes[shuffled], kind="stable")[:_GROUPS]], _ROWS))
    fits, size = sorted(_compared(some, forms, is_late), key=some.length), joint.problem.grammar.complexity
    chooser.independence, extended = some.independence, list[JointFit | None]()
    for rank, fit in enumerate(fits):
        is_beaten = any(size(it.form.expr) <= size(fit.form.expr) and it.noise.nats < fit.noise.nats for it in fits)
        is_needed = all(chooser.length(each) == math.inf for each in extended)
        if is_needed or ((rank < _REFINED_FORMS or not is_beaten) and not is_late()):
            extended.append(chooser.extended(fit, RESTARTS * (rank < _REFINED_FORMS and not is_late())))
    return list(filter(None, extended))


def _compared(chooser: Chooser, forms: list[Form], is_late: Callable[[], bool]) -> list[JointFit]:
    fits: list[JointFit] = []
    for rank, form in enumerate(forms):
        if len(fits) >= 2 and is_late():
            break
        fits += filter(None, [chooser.first_fit(form, RESTARTS * (rank < _RESTARTED_FORMS and not is_late()))])
    if fits:
        repeats = residual_pattern(chooser.joint, min(fits, key=chooser.length))
        fewest = _FEWEST_INDEPENDENT_ROWS * len(chooser.joint.starts) / len(chooser.joint.rows)
        chooser.independence = min(max((1 - repeats) / (1 + repeats), fewest), 1.0)
    # A loosened form is long until its needless constants are gone, so the closest fits are refined too.
    leaders = [*sorted(fits, key=chooser.length)[:_REFINED_FORMS], *sorted(fits, key=lambda fit: fit.noise.nats)[:2]]
    leaders = list({id(fit): fit for fit in leaders}.values())
    refined = [chooser.refined(fit, is_late if rank else lambda: False) for rank, fit in enumerate(leaders)]
    return [*refined, *(fit for fit in fits if all(fit is not led for led in leaders))]


def residual_pattern(joint: Joint, fit: JointFit) -> float:
    """In the largest groups, since a row's neighbours in another group say little of it."""
    if fit.noise.is_rounding:
        return 0.0
    residuals = joint.meter.residuals(fit.prediction, fit.noise.scale)
    largest = np.argsort(-joint.sizes, kind="stable")[:3]
    members = [np.flatnonzero(joint.places == group)[:1024] for group in largest]
    return max(pattern(residuals[rows], joint.problem.X[rows], fit.form.expr) for rows in members)
