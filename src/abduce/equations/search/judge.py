"""Fits a formula to the rows and measures it by description length: the formula, its constants, then the residuals."""

import math
from typing import NamedTuple

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.algebra import Algebra
from abduce.equations.expression.tree import Expr, Floats, constant, evaluate, free_constants, transform, with_constants
from abduce.equations.kernels import fitting, pruning
from abduce.equations.kernels.layout import (
    JACOBIAN,
    MAX_CONSTANTS,
    MAX_LEAVES,
    MAX_NODES,
    VALUES,
    Program,
    aim,
    new_sheet,
)
from abduce.equations.kernels.programs import Codec
from abduce.equations.search.losses import minimise_loss
from abduce.equations.search.noise import ABSOLUTE, Noise, NoiseMeter, Scale
from abduce.equations.search.prior import NATS_PER_NODE, form_nats
from abduce.equations.search.problem import Indices, Problem

_ITERATIONS, _FEW_CONSTANTS = 60, 5


class Fit(NamedTuple):
    expr: Expr
    complexity: float
    noise: Noise
    form_nats: float
    digits: list[float]
    """How far each fitted constant exceeds its own error, given those before it."""
    origin: int = 0
    """Who proposed it, or the idea that it grew from; 0 for the search itself."""

    def length(self, independence: float = 1.0) -> float:
        """In nats. Only the share `independence` of the rows counts as evidence."""
        precision = sum(math.log(math.hypot(1, math.sqrt(independence) * digit)) for digit in self.digits)
        return independence * self.noise.nats + self.form_nats + precision


class Solution(NamedTuple):
    expr: Expr
    prediction: Floats
    noise: Noise
    jacobian: Floats
    """[row, constant]: the change in the residual, in standard deviations, for a relative change in the constant."""


class Judge:
    def __init__(self, problem: Problem, codec: Codec) -> None:
        self.problem, self.codec = problem, codec
        self.meter = NoiseMeter(problem)
        self.rows = len(problem.y)
        self.independence = 1.0
        self.sheet, self.rules = new_sheet(problem.X), codec.rules()
        self.rules["floor"] = self.meter.rounding**2
        self.rules["positive"] = sum(1 << column for column in problem.positive if column < MAX_LEAVES)
        self._slots = np.zeros(MAX_NODES, np.int64)

    def assess(self, expr: Expr, like: Noise | None = None, origin: int = 0) -> Fit | None:
        """Fit, prune and simplify a proposal, starting from the noise of a similar one. None if it is not allowed."""
        program = self.codec.encode(transform(expr, _folded))
        if program is None:
            return None
        aim(self.sheet, self.problem.y, self.meter.row_weights(*self._start(like)))
        pruning.loosen(program, self.rules)
        loss = fitting.fit(program, self._slots, self.sheet, self.rules, self._iterations(expr))
        if loss == math.inf:
            return None
        self.rules["parsimony"] = min(2 * NATS_PER_NODE / (self.rows * self.independence), 0.3)
        pruning.prune(program, self.sheet, self.rules, loss, 12)
        pruned = self.codec.decode(program)
        for form in (self.simplify(pruned), pruned, expr):
            if fit := self.score(form, like, origin):
                return fit
        return None

    def simplify(self, expr: Expr) -> Expr:
        algebra = Algebra(self.problem.positive)
        if self.problem.grammar.template is None:
            return algebra.simplify(expr)
        return transform(
            expr, lambda node: node.with_args([algebra.simplify(node.args[0])]) if node.op is ops.REGION else node
        )

    def score(self, expr: Expr, like: Noise | None = None, origin: int = 0, **how: bool) -> Fit | None:
        """Measure a formula as it is written. None if it is not allowed, or not finite on every row."""
        units = self.problem.units
        written = self.problem.grammar.conform(units.mended(expr) if units and units.binding else expr)
        solution = None if written is None else self.solve(written, like, **how)
        if solution is None:
            return None
        jacobian = solution.jacobian
        digits = np.abs(np.diag(np.linalg.qr(jacobian, "r"))).tolist() if jacobian.shape[1] else []
        if jacobian.shape[1] >= self.rows > 1 and self.problem.grammar.template is None:
            return None
        complexity = self.problem.grammar.complexity(solution.expr)
        nats = self.form_nats(solution.expr) + _crowding_nats(len(digits), self.rows)
        return Fit(solution.expr, complexity, solution.noise, nats, digits, origin)

    def form_nats(self, expr: Expr) -> float:
        return form_nats(expr, self.problem.X.shape[1])

    def solve(
        self, expr: Expr, like: Noise | None = None, *, refit: bool = True, adapt: bool = True
    ) -> Solution | None:
        """Fit the constants and, if `adapt`, the noise in turn, until the noise stays the same."""
        program = self.codec.encode(expr, literal=True)
        if program is None or len(free_constants(expr)) > MAX_CONSTANTS:
            return None
        scale, outliers = self._start(like)
        target, weights = self.problem.y, self.meter.row_weights(scale, outliers)
        if refit and self.problem.loss is not None:
            target, weights = minimise_loss(
                self.problem, weights, lambda goal, scales: self._fit(program, goal, scales, _ITERATIONS)[0]
            )
            refit = adapt = False
        for turn in range(5):
            fitted, norm = self._fit(program, target, weights, self._iterations(expr) * refit)
            if fitted is None:
                return None
            prediction, noise = fitted, self.meter.measure(fitted)
            same = noise.scale == scale and set(noise.outliers.tolist()) == set(outliers.tolist())
            # Weights from noisy targets favour the rows that came out low, so relative error takes a second turn.
            if not adapt or turn == 4 or (same and (turn or not scale.is_relative or noise.level < 1e-3)):
                break
            scale, outliers = noise.scale, noise.outliers
            weights = self.meter.row_weights(scale, outliers, prediction if noise.level < 0.3 else None)
        nodes = program[: program["size"][0]]
        slots, first = np.unique(self._slots[: len(nodes)][nodes["free"]], return_index=True)
        order = np.argsort(first)
        values = nodes["weight"][nodes["free"]][first[order]]
        jacobian = self.sheet[JACOBIAN + slots[order], : self.rows].T * (norm / self.meter.deviation(noise))
        if not np.isfinite(jacobian).all():
            return None
        return Solution(with_constants(expr, values) if len(values) else expr, prediction, noise, jacobian)

    def _iterations(self, expr: Expr) -> int:
        """The many constants of an approximation creep along a valley for as long as they are let."""
        excess = len(free_constants(expr)) / _FEW_CONSTANTS if self.problem.grammar.template is None else 1.0
        return math.ceil(_ITERATIONS / max(excess, 1.0) ** 2)

    def _start(self, like: Noise | None) -> tuple[Scale, Indices]:
        """The noise of a similar fit, which may come from a judge of fewer rows."""
        if like is None:
            return ABSOLUTE, np.zeros(0, np.intp)
        return self.meter.scales[-1] if like.scale.is_relative else ABSOLUTE, like.outliers[like.outliers < self.rows]

    def _fit(self, program: Program, target: Floats, weights: Floats, iterations: int) -> tuple[Floats | None, float]:
        norm = aim(self.sheet, target, weights)
        loss = fitting.fit(program, self._slots, self.sheet, self.rules, iterations)
        return self.sheet[VALUES, : self.rows].copy() if loss < math.inf else None, norm


def _folded(node: Expr) -> Expr:
    """A function of numbers as its value, which the kernels would take for 1."""
    is_number = node.args and node.op is not ops.REGION and all(arg.is_number for arg in node.args)
    return constant(evaluate(node, np.zeros((1, 0)))[0]) if is_number else node


def _crowding_nats(constants: int, rows: int) -> float:
    """With nearly a constant for each row, some formula always fits by luck. AICc's correction, once it bites."""
    return max(constants * (constants + 1) / max(rows - constants - 1, 0.5) - 3, 0.0)
