import numpy as np
import pytest

from abduce.equations.discovery import Data, Observer, discover
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.tree import evaluate
from abduce.equations.settings import Settings


@pytest.fixture
def measure():
    """Rows of a law, from each column's range."""

    def measure(law, noise=0.0, rows=200, seed=0, **ranges):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.uniform(low, high, rows) for low, high in ranges.values()])
        y = evaluate(parse(law, list(ranges)), X) * (1 + noise * rng.normal(size=rows))
        return Data(X, y, list(ranges))

    return measure


@pytest.fixture
def fit():
    def fit(data, niterations=2, n_jobs=1, **settings):
        return discover(data, Settings(niterations=niterations, n_jobs=n_jobs, random_state=0, **settings), Observer())

    return fit


@pytest.fixture
def is_solved():
    return lambda result, data: np.allclose(result.best.predict(data.X), data.y, rtol=1e-7, atol=1e-9)
