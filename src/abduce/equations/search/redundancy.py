"""Two parts of a template may each hold the same scale or offset, as in f(a)*g(b). The data fix only one."""

from collections.abc import Iterator

import numpy as np

from abduce.equations.expression.operators import REGION
from abduce.equations.expression.tree import Expr, exact, free_constants, walk
from abduce.equations.search.judge import Fit, Judge

_SAME_NATS, _COLLINEAR = 0.5, 1e-9


def without_redundancy(fit: Fit, judge: Judge) -> Fit:
    """Each unnamed constant that the others can make up for becomes 0 or 1."""
    for _ in range(len(fit.digits) + len(judge.problem.grammar.region_columns)):
        rivals = (judge.score(judge.simplify(expr), fit.noise, fit.origin) for expr in _plainer(fit, judge))
        rival = next((rival for rival in rivals if rival and rival.noise.nats < fit.noise.nats + _SAME_NATS), None)
        if rival is None:
            break
        fit = rival
    return fit


def _plainer(fit: Fit, judge: Judge) -> Iterator[Expr]:
    solution = judge.solve(fit.expr, fit.noise, refit=False, adapt=False)
    if solution is None:
        return
    slopes = solution.jacobian / (np.linalg.norm(solution.jacobian, axis=0) + 1e-300)
    rank = np.linalg.matrix_rank(slopes, _COLLINEAR)
    for place, node in reversed(list(enumerate(free_constants(solution.expr)))):
        if not node.name and rank and np.linalg.matrix_rank(np.delete(slopes, place, 1), _COLLINEAR) == rank:
            yield from (_replaced(solution.expr, node, exact(value)) for value in (0, 1, -1))
    for node in walk(solution.expr):
        # A part that is just 1 may be an offset that another part has too.
        if node.op is REGION and node.args[0].exact and node.args[0].value:
            yield _replaced(solution.expr, node, node.with_args([exact(0)]))


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    """That very node, and no other that equals it."""
    return new if expr is old else expr.with_args([_replaced(arg, old, new) for arg in expr.args])
