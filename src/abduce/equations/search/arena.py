"""A problem as islands and read-outs see it: a few dozen rows, a choice of leaves, and the pool built on them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import Expr, Floats, call, evaluate, substitute, variable
from abduce.equations.kernels.evolution import Motifs
from abduce.equations.kernels.layout import MAX_NODES, NODE, aim, new_sheet
from abduce.equations.kernels.programs import Codec
from abduce.equations.search.lenses import IDENTITY, LINKS, Lens, Link
from abduce.equations.search.noise import ABSOLUTE, Noise, NoiseMeter
from abduce.equations.search.pool import Pool


class View(NamedTuple):
    """y = offset + prefactor * f(leaves). A leaf is a column, or a formula that stands in for several."""

    leaves: tuple[Expr, ...]
    prefactor: Expr | None = None
    offset: Expr | None = None

    def lift(self, expr: Expr) -> Expr:
        """From leaves to columns."""
        lifted = substitute(expr, self.leaves)
        lifted = lifted if self.prefactor is None else call(ops.MUL, self.prefactor, lifted)
        return lifted if self.offset is None else call(ops.ADD, self.offset, lifted)

    def lower(self, expr: Expr) -> Expr | None:
        """From columns to leaves, if the leaves can express it. The prefactor is not taken out."""
        if expr in self.leaves:
            return variable(self.leaves.index(expr))
        args = [arg for arg in map(self.lower, expr.args) if arg is not None]
        return None if expr.op is ops.VARIABLE or len(args) < len(expr.args) else expr.with_args(args)


class Motif(NamedTuple):
    """A shape with holes, such as `1/sqrt(1 - ?a**2)`, and its odds of being drawn."""

    shape: Expr
    odds: float
    origin: int


class Arena:
    def __init__(self, view: View, meter: NoiseMeter, rows: int, codec: Codec) -> None:
        self.view, self.meter, self.codec = view, meter, codec
        X, y = meter.problem.X[:rows], meter.problem.y[:rows]
        self.rows = len(y)
        self.X = np.column_stack([evaluate(leaf, X) for leaf in view.leaves])
        self.prefactor = np.ones(self.rows) if view.prefactor is None else evaluate(view.prefactor, X)
        self.y = (y if view.offset is None else y - evaluate(view.offset, X)) / self.prefactor
        self.sign = -1.0 if self.y.max() < 0 else 1.0
        self.rules = codec.rules()
        self.rules["columns"], self.rules["floor"] = len(view.leaves), meter.rounding**2
        self.rules["positive"] = sum(1 << int(column) for column in np.flatnonzero(self.X.min(axis=0) > 0))
        self.motifs = Motifs(np.zeros((0, MAX_NODES), NODE), np.zeros(1), np.zeros(0, np.int64))
        self._given_motifs: Sequence[Motif] = ()
        self.seeds: defaultdict[Link, list[Expr]] = defaultdict(list)
        """The read-outs' formulas, for islands to start from."""
        self.least_loss, self.island_work = 1.0, 0.0

    @cached_property
    def pool(self) -> Pool:
        return Pool(new_sheet(self.X), self.codec, self.rules.copy())

    def take_work(self) -> float:
        """The pool's work since the last call."""
        work, self.pool.rules["work"] = float(self.pool.rules["work"]), 0.0
        return work

    @cached_property
    def links(self) -> list[Link]:
        return [link for link in LINKS if link.suits(self.sign * self.y, self.codec.grammar)]

    def target(self, lens: Lens, noise: Noise | None) -> tuple[Floats, Floats]:
        """What to fit through this lens, and the weight of each residual."""
        scale = self.meter.scales[-1] if lens.relative else ABSOLUTE
        weights = self.meter.row_weights(scale, noise.outliers if noise and lens.trimmed else None)[: self.rows]
        values, slopes = (self.y, 1.0) if lens.link is IDENTITY else lens.link.target(self.sign * self.y)
        return values, weights * slopes * np.abs(self.prefactor)

    def sheet(self, lens: Lens, noise: Noise | None) -> Floats:
        sheet = new_sheet(self.X)
        aim(sheet, *self.target(lens, noise))
        return sheet

    def lift(self, expr: Expr, lens: Lens) -> Expr:
        return self.view.lift(lens.link.wrap(expr, self.sign))

    def lower(self, expr: Expr, lens: Lens) -> Expr | None:
        return self.view.lower(expr) if self.view.prefactor is None and lens.link is IDENTITY else None

    def set_motifs(self, motifs: Sequence[Motif]) -> None:
        if motifs is self._given_motifs:
            return
        self._given_motifs = motifs
        motifs = [motif for motif in motifs if self.codec.grammar.can_write_all(motif.shape)]
        trees, kept = self.codec.encode_all([motif.shape for motif in motifs])
        odds = np.cumsum([motifs[i].odds for i in kept] or [0.0])
        self.motifs = Motifs(trees, odds, np.array([motifs[i].origin for i in kept], np.int64))
