"""A spline through a series, smoothed as far as its noise calls for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg.lapack import dpbtrf, dpbtrs

DEGREE = 7
PENALISED_DERIVATIVES = (3, 4, 5, 6)
# Above Akaike's 2: wiggles that barely harm a curve ruin its slope.
COST_OF_FREEDOM = 3.0
# Among crowded points, a wiggle that follows the noise has a huge slope.
COST_OF_UNEVEN_KNOTS = 10.0
_LOG_STRENGTHS = np.arange(-16.0, 17.0)


class Smooth(NamedTuple):
    spline: BSpline
    # Points at each end whose slope is much less certain than the rest.
    margin: int
    noise: float


class _Fit(NamedTuple):
    score: float
    freedom: float
    error: float
    spline: BSpline


def smooth(t: np.ndarray, x: np.ndarray) -> Smooth:
    """Interpolate clean data and fit a penalised spline to noisy data. `t` rises strictly; both are of order 1."""
    n = len(t)
    order = min(10, n - 3)
    noise = _roughness(t, x, order)
    # Noise looks the same through differences of any order, while a smooth curve keeps fading.
    if noise < 1e-14 or noise < min(1e-3, 0.6 * _roughness(t, x, order - 2)):
        return Smooth(make_interp_spline(t, x, k=min(9, (n - 2) | 1)), min(3, n // 8), 0.0)
    best: _Fit | None = None
    for intervals in _ladder(n):
        fits = (fit for inner, cost in _layouts(t, intervals) for fit in _penalised_fits(t, x, inner, cost))
        fit = min(fits, key=lambda fit: fit.score, default=best)
        if fit is None:
            continue
        if best is None or fit.score < best.score:
            best = fit
        elif best.error < 1.5 * noise and best.freedom < intervals / 4:
            break
    assert best is not None
    return Smooth(best.spline, min(max(round(n / best.freedom), 2), n // 8), best.error)


def _roughness(t: np.ndarray, x: np.ndarray, order: int) -> float:
    """The size of the divided differences of this order, scaled so that white noise gives its standard deviation."""
    stride = max(1, len(t) // 20_000)
    times, values = (sliding_window_view(series, order + 1)[::stride] for series in (t, x))
    times = (times - times[:, :1]) / (times[:, -1:] - times[:, :1])
    weights = np.ones_like(times)
    for i in range(order + 1):
        gaps = times - times[:, i : i + 1]
        gaps[:, i] = 1
        weights /= gaps
    weights /= np.abs(weights).max(axis=1, keepdims=True)
    return float(np.sqrt(np.mean((weights * values).sum(axis=1) ** 2 / (weights**2).sum(axis=1))))


def _ladder(n: int) -> list[int]:
    """Numbers of knot intervals to try, doubling up to one for each point."""
    return [(n - 1) >> shift for shift in range(n.bit_length(), -1, -1) if (n - 1) >> shift >= 3]


def _layouts(t: np.ndarray, intervals: int) -> list[tuple[np.ndarray, float]]:
    """Even knots, and knots that follow the points, since people often measure most where the change is fastest."""
    even = np.linspace(t[0], t[-1], intervals + 1)
    following = np.interp(np.linspace(0, len(t) - 1, intervals + 1), np.arange(len(t)), t)
    uneven = np.abs(following - even).max() > 0.01 * (t[-1] - t[0])
    return [(even, 0.0), (following, COST_OF_UNEVEN_KNOTS)] if uneven else [(even, 0.0)]


def _penalised_fits(t: np.ndarray, x: np.ndarray, inner: np.ndarray, cost: float) -> Iterator[_Fit]:
    """Eilers and Marx's P-splines on these knots, for each order and strength of penalty, scored by corrected AIC."""
    n, intervals = len(t), len(inner) - 1
    steps = np.arange(1, DEGREE + 1)
    reach = min(3, intervals)
    before, after = (inner[reach] - inner[0]) / reach, (inner[-1] - inner[-1 - reach]) / reach
    knots = np.concatenate([inner[0] - before * steps[::-1], inner, inner[-1] + after * steps])
    basis = BSpline.design_matrix(t, knots, DEGREE)
    gram, moments = _bands(basis.T @ basis), basis.T @ x
    for derivative, differences in _derivative_operators(knots):
        penalty = _bands(differences.T @ differences) * n / intervals
        for strength in np.exp(_LOG_STRENGTHS):
            # Banded Cholesky factors. On a short series, SciPy's wrappers would take longer than the factoring.
            (factor, lower, upper), failures = zip(
                *(dpbtrf(gram + strength * share * penalty) for share in (1, 0.9, 1 / 0.9)), strict=True
            )
            if any(failures):
                continue
            # The trace of the smoother is the slope of this log-determinant, which needs no inverse.
            freedom = len(moments) - np.log(upper[-1] / lower[-1]).sum() / np.log(1 / 0.9)
            if not derivative - 0.5 < freedom < n - 2:
                continue
            coefficients = dpbtrs(factor, moments)[0]
            squares = max(float(np.sum((x - basis @ coefficients) ** 2)), 1e-300)
            score = cost + n * np.log(squares) + COST_OF_FREEDOM * freedom * n / (n - freedom - 1)
            spline = BSpline.construct_fast(knots, coefficients, DEGREE)
            yield _Fit(score, freedom, np.sqrt(squares / (n - freedom)), spline)


def _derivative_operators(knots: np.ndarray) -> Iterator[tuple[int, sparse.csr_array]]:
    """From a spline's coefficients to its derivatives', each row of unit length so that dense stretches bend more."""
    size = len(knots) - DEGREE - 1
    diagonals = np.ones((1, size))
    for level in range(1, max(PENALISED_DERIVATIVES) + 1):
        spans = knots[DEGREE + 1 : DEGREE + 1 + size - level] - knots[level:size]
        padded = np.pad(diagonals, ((1, 1), (0, 0)))
        diagonals = (padded[:-1, 1:] - padded[1:, :-1]) / spans
        if level in PENALISED_DERIVATIVES:
            unit = diagonals / np.linalg.norm(diagonals, axis=0)
            yield level, sparse.diags_array(unit, offsets=range(level + 1), shape=(size - level, size), format="csr")


def _bands(matrix: sparse.csr_array) -> np.ndarray:
    return np.array([np.pad(matrix.diagonal(offset), (offset, 0)) for offset in range(DEGREE, -1, -1)])
