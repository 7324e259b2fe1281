"""Chooses, by description length, which constants of a form are shared and which differ by group."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from abduce.equations.expression.tree import Expr, Floats
from abduce.equations.groups.forms import Form
from abduce.equations.groups.joint import Joint, JointFit, Mask
from abduce.equations.kernels.programs import Codec
from abduce.equations.search.judge import Judge

RESTARTS = 30
_MOST_CONSTANTS_PER_ROW = 0.75
_LAGGING = 3.0
"""A group whose error is this many times that of the best-fitted one may be in a false minimum."""


class Chooser:
    def __init__(self, joint: Joint) -> None:
        self.joint, self.rng = joint, np.random.default_rng(0)
        self.independence = 1.0
        """The share of the rows that counts as independent evidence."""
        self._form_nats = Judge(joint.problem.take(slice(16)), Codec(joint.problem.grammar)).form_nats

    def length(self, fit: JointFit | None) -> float:
        if fit is None or (fit.varies.any() and fit.constants > _MOST_CONSTANTS_PER_ROW * len(self.joint.rows)):
            return math.inf
        return self.independence * fit.noise.nats + self._form_nats(fit.form.expr) + fit.constant_nats

    def first_fit(self, form: Form, restarts: int) -> JointFit | None:
        """With every constant different, or every constant shared, whichever is shorter."""
        start, every = np.tile(form.values, (len(self.joint.starts), 1)), np.ones(len(form.values), bool)
        apart = self.joint.fit(form, every, self._restarted(form, every, start, restarts))
        together = self.joint.fit(form, ~every, start)
        return min(filter(None, [together, apart]), key=self.length, default=None)

    def extended(self, fit: JointFit, restarts: int) -> JointFit | None:
        """A fit to some of the groups, carried over to all."""
        start = np.tile(np.median(fit.values, axis=0), (len(self.joint.starts), 1))
        start = self._restarted(fit.form, fit.varies, start, restarts)
        return self.joint.fit(fit.form, fit.varies, start, fit.noise._replace(outliers=fit.noise.outliers[:0]))

    def refined(self, fit: JointFit, is_late: Callable[[], bool]) -> JointFit:
        """Make the one change that shortens the description most, until none does."""
        seen = {(fit.form.shape, fit.varies.tobytes())}
        while not is_late():
            best = min(self._neighbours(fit, seen), key=self.length, default=fit)
            if self.length(best) >= self.length(fit):
                break
            fit = best
        return fit

    def _neighbours(self, fit: JointFit, seen: set[tuple[Expr, bytes]]) -> Iterator[JointFit]:
        for i, name in enumerate(fit.form.names):
            others = np.arange(len(fit.varies)) != i
            moves = [(fit.form, fit.varies ^ ~others, fit.values)]
            if name in fit.form.defaults:
                moves.append((fit.form.fixing(name), fit.varies[others], fit.values[:, others]))
            for form, varies, values in moves:
                if (key := (form.shape, varies.tobytes())) not in seen:
                    seen.add(key)
                    if len(set(np.sign(fit.values[:, i]))) > 1 and fit.varies[i]:
                        # Some groups may have found -A*sin(-w*t), and need another w once A is shared.
                        values = self._restarted(form, varies, values, RESTARTS // 5)
                    yield from filter(None, [self.joint.fit(form, varies, values, fit.noise)])

    def _restarted(self, form: Form, varies: Mask, start: Floats, restarts: int) -> Floats:
        """Each group's own best values, from starts near those of the groups that fit. Shared constants are held."""
        values = np.where(varies, start, np.median(start, axis=0))
        if varies.any():
            held = {name: value for name, value, own in zip(form.names, values[0], varies, strict=True) if not own}
            values[:, varies] = self._best_values(form.holding(held), values[:, varies], restarts)
        return values

    def _best_values(self, form: Form, values: Floats, restarts: int) -> Floats:
        joint, every = self.joint, np.ones(values.shape[1], bool)
        target, weights, sizes = joint.problem.y, joint.weights(None), joint.sizes
        centred = target - (joint.totals(target) / sizes)[joint.places]
        spreads = joint.totals((weights * centred) ** 2) + 1e-6 * joint.totals((weights * target) ** 2) + 1e-300
        values, losses = joint.descend(form, every, values, target, weights, 12)
        for _ in range(restarts):
            errors, shares = losses / sizes, losses / spreads
            lags = (errors > _LAGGING**2 * errors.min()) & (shares > max(_LAGGING**2 * shares.min(), 1e-20))
            if not (lags := lags | (losses == math.inf)).any() or lags.all():
                break
            lagging = np.flatnonzero(lags)
            models = values[self.rng.choice(np.flatnonzero(~lags), len(lagging))]
            starts = models * np.exp(0.5 * self.rng.normal(size=models.shape))
            part = joint.among(lagging, len(lagging) * int(sizes.max()))
            tried, reached = part.descend(form, every, starts, target[part.rows], weights[part.rows], 10)
            gains = reached < losses[lagging]
            values[lagging[gains]], losses[lagging[gains]] = tried[gains], reached[gains]
        return values
