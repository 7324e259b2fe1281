"""What is believed about the outcome at each candidate point, and how planning one measurement changes that."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from abduce.equations.expression.tree import Floats
from abduce.equations.result import Formula, Result
from abduce.equations.suggest.bounds import Bound

_SIMPLER_NATS, _RICHER_NATS = 7.0, 18.0
"""How far behind the pick a formula may be. The data speak against a simpler one, but only length against a richer."""
_MOST_FORMULAS = 8
_TEMPERATURE = 5.0
"""New data overturn odds that rest on length alone, so the weights are flatter than the posterior."""
_ONE_UNDEFINED = 2.0
"""The distance between two formulas at a point where only one has a value."""
_WAVES, _MOST_ROWS, _NUGGET = 96, 500, 3e-3


class Belief:
    """A Gaussian over the outcomes: `mean + features @ z + noise`, for a standard normal z that all points share."""

    def __init__(self, mean: Floats, features: Floats, noise: Floats) -> None:
        self.mean, self.features, self.noise = mean, features, noise

    @property
    def variance(self) -> Floats:
        return self.noise + np.einsum("ij,ij->i", self.features, self.features)

    def observe(self, point: int, outcome: float) -> None:
        """Potter's square-root form of the Kalman update."""
        own, noise = self.features[point].copy(), self.noise[point]
        variance = noise + own @ own
        if 0 < variance < np.inf and np.isfinite(self.mean[point]):
            shared = self.features @ own
            self.mean = self.mean + shared / variance * (outcome - self.mean[point])
            self.features = self.features - np.outer(shared / (variance + np.sqrt(variance * noise)), own)


def plausible(result: Result) -> list[Formula]:
    """The pick, then the formulas that the data have not ruled out, the likeliest first."""
    best = result.best
    others = sorted([*result.rivals, *result.front], key=lambda formula: formula.description_length)
    kept = [
        formula
        for formula in others
        if formula.description_length <= (_RICHER_NATS if formula.loss <= best.loss else _SIMPLER_NATS)
    ]
    distinct: dict[str, Formula] = {}
    for formula in [best, *kept]:
        distinct.setdefault(result.text(formula), formula)
    return list(distinct.values())[:_MOST_FORMULAS]


def _belief(formula: Formula, best: Formula, X: Floats) -> Belief:
    """The formula's prediction, with the errors of its constants and the noise that the pick leaves."""
    mean, errors = formula.predict(X), formula.standard_errors + 1e-150
    sizes, directions = np.linalg.eigh(np.nan_to_num(formula.covariance / np.outer(errors, errors), posinf=0, neginf=0))
    features = (formula.slopes(X) * errors) @ (directions * np.sqrt(sizes.clip(0)))
    noise = np.maximum(best.noise_at(mean), 1e-12 * np.abs(mean)) ** 2
    return Belief(mean, np.where(np.isfinite(features), features, 0.0), noise)


class Contest:
    """How far apart each pair of plausible formulas would be, after the measurements planned so far."""

    def __init__(self, result: Result, X: Floats) -> None:
        self.formulas = plausible(result)
        self.pairs = list(combinations(range(len(self.formulas)), 2))
        self.beliefs = [_belief(formula, result.best, X) for formula in self.formulas]
        sides = [(self.beliefs[i], self.beliefs[j]) for i, j in self.pairs]
        self.gaps = [Belief(a.mean - b.mean, np.hstack([a.features, b.features]), a.noise + b.noise) for a, b in sides]
        odds = np.exp([-formula.description_length / _TEMPERATURE for formula in self.formulas])
        self.weights = np.array([odds[i] * odds[j] for i, j in self.pairs])
        self.weights /= max(self.weights.sum(), 1.0)
        self.reached = np.zeros((len(self.pairs), 1))
        self.distances = self._distances()
        """[pair, point]: Bhattacharyya's distance between the two predictions."""

    def _distances(self) -> Floats:
        variances = [belief.variance for belief in self.beliefs]
        distances = np.zeros((len(self.pairs), len(variances[0])))
        for distance, (i, j), gap in zip(distances, self.pairs, self.gaps, strict=True):
            ratio = np.sqrt(variances[i] / variances[j])
            distance[:] = np.nan_to_num(gap.mean**2 / (4 * gap.variance) + np.log((ratio + 1 / ratio) / 2) / 2)
            distance[np.isfinite(self.beliefs[i].mean) != np.isfinite(self.beliefs[j].mean)] = _ONE_UNDEFINED
        return distances.clip(0, 1e12)

    def gains(self) -> Floats:
        """For each point, the weighted share of the pairs that it would newly separate."""
        return self.weights @ (1 / (1 + self.reached) - 1 / (1 + self.reached + self.distances))

    def plan(self, point: int) -> None:
        self.reached += self.distances[:, [point]]
        for belief in self.beliefs:
            belief.observe(point, belief.mean[point])
        for gap in self.gaps:
            # Refitted constants would close the gap at this point, and so shift it at the others.
            gap.observe(point, 0.0)
        self.distances = self._distances()


def ignorance(result: Result, bounds: Sequence[Bound], X: Floats, rng: np.random.Generator) -> Belief:
    """How the law may depart from every formula found: a trend plus a smooth wiggle, pinned at the rows measured."""
    if result.sample is None:
        lows, highs = np.transpose(result.ranges)
        seen = rng.uniform(lows, highs, (min(result.rows, _MOST_ROWS), len(bounds)))
    else:
        seen = rng.permutation(result.sample.X)[:_MOST_ROWS]
    points = np.vstack([X, seen])
    parts = [np.full((len(points), 1), 3.0)]
    spread = np.sqrt(max(sum(bound.high > bound.low for bound in bounds), 1))
    for logarithmic in (False, True):
        places = np.column_stack([bound.place(points[:, i], logarithmic) for i, bound in enumerate(bounds)])
        places = places.clip(-10, 10) / spread
        # Random Fourier features; frequencies from Student's t give a Matern kernel.
        phases = places @ (1.5 * rng.normal(size=(len(bounds), _WAVES)) / np.sqrt(rng.chisquare(5, _WAVES) / 5))
        parts += [places, np.cos(phases) / np.sqrt(_WAVES), np.sin(phases) / np.sqrt(_WAVES)]
    features, known = np.split(np.hstack(parts), [len(X)])
    root = np.linalg.cholesky(np.eye(known.shape[1]) + known.T @ known / _NUGGET)
    return Belief(np.zeros(len(X)), features @ np.linalg.inv(root).T, np.full(len(X), _NUGGET))
