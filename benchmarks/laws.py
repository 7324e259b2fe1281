"""Fits a suite's law on clean rows, and checks the pick. The ablations share this."""

import sys
import time
import zlib
from typing import NamedTuple

import numpy as np

from abduce.equations.discovery import Data, Observer, discover
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.tree import evaluate
from abduce.equations.result import Result
from abduce.equations.search.stopping import StopReason
from abduce.equations.settings import Settings


class Run(NamedTuple):
    solved: bool
    seconds: float
    result: Result


class Stopwatch(Observer):
    """Limits a search by CPU time, which other programs on the machine disturb less than they do the clock."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.began = seconds, 0.0

    def begins(self, data, part) -> None:
        self.began = time.process_time()

    def round_done(self, search) -> None:
        if time.process_time() - self.began > self.seconds:
            search.limits.stop(StopReason.TIMEOUT)


def sample(problem: dict[str, str], rng: np.random.Generator, widen: float = 0.0) -> Data:
    names, columns = [], []
    for name, low, high, *options in (spec.split(":") for spec in problem["variables"].split(";")):
        low, high = float(low) - widen * abs(float(low)), float(high) + widen * abs(float(high))
        values = np.geomspace(low, high, 5000) if "log" in options else np.linspace(low, high, 5000)
        names.append(name)
        columns.append(rng.choice(np.floor(values).clip(1) if "int" in options else values, 1000))
    X = np.column_stack(columns)
    y = evaluate(parse(problem["formula"], names), X)
    return Data(X[np.isfinite(y)], y[np.isfinite(y)], names, problem.get("target", "y"))


def fit(problem: dict[str, str], seed: int, seconds: float = np.inf, **settings) -> Run:
    """Solved: the pick leaves no pattern, and matches the law to eight digits on new rows from wider ranges."""
    rng = np.random.default_rng([seed, zlib.crc32(problem["id"].encode())])
    watch = Stopwatch(seconds)
    result = discover(sample(problem, rng), Settings(n_jobs=1, random_state=seed, **settings), watch)
    spent, wide = time.process_time() - watch.began, sample(problem, rng, 0.2)
    errors = np.abs(result.best.predict(wide.X) - wide.y) / (np.abs(wide.y) + 1e-3 * np.median(np.abs(wide.y)))
    run = Run(bool(np.mean(errors < 1e-8) > 0.98) and not result.has_pattern, spent, result)
    shown = [name for name in settings if name != "niterations"]
    print(problem["id"], seed, *shown, run.solved, f"{spent:.2f}", result.text(result.best)[:90], file=sys.stderr)
    return run
