"""The scikit-learn estimator."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from abduce.equations import arguments, folder
from abduce.equations.data import Data
from abduce.equations.discovery import Observer, seed_of
from abduce.equations.export import front_csv, row_of, within
from abduce.equations.expression.operators import Operator
from abduce.equations.expression.tree import Floats
from abduce.equations.progress import Progress
from abduce.equations.readings import Index, Readings
from abduce.equations.result import Formula, Indices, Result
from abduce.equations.settings import Settings
from abduce.equations.shaping.functions import arity_of, as_operator, as_operators
from abduce.equations.storage import RUN_FILE, Run, load_run, save_model
from abduce.equations.stored_settings import restored_settings, stored_settings
from abduce.equations.summary import Constant, constants, summary
from abduce.equations.targets import fit_targets
from abduce.errors import InputError, warn_without_model
from abduce.runs.atomic import FilePath, write_atomic

_FOR_MODEL = ("llm_probability", "llm_max_calls", "llm_max_tokens", "llm_prompts")


@dataclass(eq=False, repr=False, kw_only=True)
class SymbolicRegressor(Readings, MultiOutputMixin, RegressorMixin, BaseEstimator, Settings):
    """Finds the formula behind a table. With no parameters it searches until the data are explained, or about 30 s.

    docs/reference.md describes every parameter. With several targets, each method and fitted attribute gives a list
    with an entry for each, but for predictions, which get a column for each.
    """

    warm_start: bool = False
    run_folder: FilePath | None = None
    verbosity: int = 1

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        weights: Any = None,
        sigma: Any = None,
        groups: Any = None,
        X_units: Sequence[str] | Mapping[str, str] | None = None,
        y_units: str | Sequence[str] | Mapping[str, str] | None = None,
        variable_names: Sequence[str] | None = None,
        descriptions: Mapping[str, str] | None = None,
    ) -> Self:
        """`sigma` holds y's error bars. `groups` is each row's experiment, or the name of the column that holds it.

        `weights` is PySR's name for `sample_weight`.
        """
        if weights is not None and sample_weight is not None:
            raise InputError("weights and sample_weight are one thing; give only one of them")
        sample_weight = sample_weight if weights is None else weights
        group_column = groups if isinstance(groups, str) else None
        if group_column is not None:
            if not (arguments.is_named(X) and group_column in X.columns):
                raise InputError(f"groups names the column {group_column!r}, which X does not have")
            X, groups = X[[name for name in X.columns if name != group_column]], X[group_column]
        # Checked on a stand-in, so that a fit that fails leaves an earlier one whole.
        rows, values = validate_data(
            SymbolicRegressor(), X, y, dtype=np.float64, order="C", multi_output=True, ensure_min_samples=2
        )
        values = check_array(values, dtype=np.float64, ensure_2d=False, input_name="y").reshape(len(rows), -1)
        names = arguments.column_names(X, rows.shape[1], variable_names)
        targets = arguments.target_names(y, values.shape[1], names)
        common: dict[str, Any] = {
            "X_units": arguments.column_units(X_units, names),
            "descriptions": arguments.described(descriptions, names, targets),
            "groups": None if groups is None else arguments.group_labels(groups, len(rows)),
            "group_column": group_column,
        }
        datasets = [
            Data(rows, np.ascontiguousarray(column), names, target, counts, bars, y_units=unit, **common)
            for column, target, counts, bars, unit in zip(
                values.T,
                targets,
                arguments.per_target(sample_weight, "sample_weight", values.shape),
                arguments.per_target(sigma, "sigma", values.shape),
                arguments.target_units(y_units, targets),
                strict=True,
            )
        ]
        if self.llm is None and self.llm_replay is None:
            for_model = {name: getattr(self, name) for name in _FOR_MODEL} | {"descriptions": descriptions or None}
            warn_without_model(name for name, value in for_model.items() if value is not None)
        self._search(datasets, arguments.is_named(X), arguments.own_names(y, names))
        return self

    def _settings(self) -> Settings:
        return Settings(**{entry.name: getattr(self, entry.name) for entry in fields(Settings)})

    def _folder(self) -> FilePath | None:
        return self.run_folder

    def _search(self, datasets: list[Data], has_names: bool, named_targets: list[str]) -> None:
        settings, path = self._settings(), self._folder()
        settings.random_state = seed_of(settings.random_state)

        def run_of(results: list[Result]) -> Run:
            return Run(results, stored_settings(settings), has_names=has_names)

        with ExitStack() as stack:
            earlier = self._run.results if self.warm_start and hasattr(self, "_run") else []
            if path is not None:
                stack.enter_context(folder.claimed(path, continues=self.warm_start))
                if (Path(path) / RUN_FILE).exists():
                    earlier = load_run(path, _as_operators(settings)).results
                    folder.check_targets(earlier, named_targets)
            save = None if path is None else lambda results: folder.checkpoint(path, run_of(results))
            with closing(Progress() if self.verbosity else Observer()) as observer:
                self._adopt(run_of(fit_targets(datasets, settings, observer, earlier, save)))
            if self.verbosity:
                print(self)
            if path is not None:
                folder.finish(path, self.run_)

    def _adopt(self, run: Run) -> None:
        for stale in ("equations_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        self._run, names = run, run.results[0].names
        self.n_features_in_ = len(names)
        if run.has_names:
            self.feature_names_in_ = np.array(names, object)

    def predict(self, X: Any, index: Index = None, *, groups: Any = None) -> Floats:
        """By the pick, or by row `index` of the front. Outside a formula's domain the value is NaN or infinite."""
        rows = self._rows(X)

        def values(result: Result, row: int | None) -> Floats:
            formula = row_of(result, row)
            return formula.predict(rows, _places(result, formula, X, groups))

        return _stacked(self._each(index, values))

    def predict_interval(
        self, X: Any, coverage: float = 0.95, index: Index = None, *, groups: Any = None
    ) -> tuple[Floats, Floats]:
        """The bounds between which a new measurement falls with that probability, if the formula's form is right."""
        rows = self._rows(X)

        def bounds(result: Result, row: int | None) -> Floats:
            formula = row_of(result, row)
            return np.array(result.interval(rows, formula, coverage, _places(result, formula, X, groups)))

        low, high = _stacked(self._each(index, bounds))
        return low, high

    def sympy(self, index: Index = None, *, group: object = None) -> Any:
        """The formula in SymPy. Constants that differ by group are symbols, unless a group is given."""

        def formula(result: Result, row: int | None) -> Any:
            result = within(result, group, ())
            return _in_sympy(result, row_of(result, row))

        return self._each(index, formula)

    def get_best(self, index: Index = None) -> Any:
        """The pick's row of `equations_`."""
        results = self.results_
        tables = self.equations_ if len(results) > 1 else [self.equations_]
        chosen = [
            table.iloc[[row is row_of(result, given) for row in result.front].index(True)]
            for result, table, given in zip(results, tables, self._for_each_target(index), strict=True)
        ]
        return chosen if len(chosen) > 1 else chosen[0]

    def to_csv(self, path: FilePath | None = None) -> Any:
        """The front as CSV text, which is also written to `path`. Several targets need a path each, or none."""
        if path is not None:
            if len(self.results_) > 1:
                raise InputError("each target has a front of its own; call to_csv() without a path for their texts")
            write_atomic(path, front_csv(self.result_))
        return self._of_each(front_csv)

    def save(self, path: FilePath) -> None:
        """Write the fit as JSON, without any of its rows."""
        run = self.run_
        save_model(path, replace(run, settings={**run.settings, "model_selection": self.model_selection}))

    @classmethod
    def load(cls, path: FilePath, operators: Sequence[Callable[..., float]] = ()) -> Self:
        """From a saved model or a run folder. `operators` are your own functions that no formula describes."""
        known = [as_operator(function, arity_of(function), "") for function in operators]
        run = load_run(path, [op for op in known if isinstance(op, Operator)])
        model = cls(**restored_settings(run.settings, operators))
        model._adopt(run)
        return model

    def _rows(self, X: Any) -> Floats:
        """X as a checked array, with its columns in the order of the fit."""
        names = self.results_[0].names
        if arguments.is_named(X) and (self._run.has_names or set(names) <= set(X.columns)):
            return check_array(arguments.in_order(X, names), dtype=np.float64, input_name="X", estimator=self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def __getstate__(self) -> dict[str, Any]:
        """A Dask client is a live connection, so a copy gets its scheduler's address."""
        scheduler = getattr(self.cluster, "scheduler", None)
        return {**super().__getstate__(), "cluster": self.cluster if scheduler is None else scheduler.address}

    def __sklearn_clone__(self) -> Self:
        clone = BaseEstimator.__sklearn_clone__(copy(self))
        clone.cluster = self.cluster
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_run")

    def __str__(self) -> str:
        return "\n\n".join(map(summary, self.results_)) if hasattr(self, "_run") else repr(self)

    @property
    def run_(self) -> Run:  # type: ignore[override]
        """All that was found, with the picks that `model_selection` now makes."""
        check_is_fitted(self)
        return replace(self._run, results=[result.selecting(self.model_selection) for result in self._run.results])

    @property
    def results_(self) -> list[Result]:
        return self.run_.results

    @property
    def result_(self) -> Any:
        return self._of_each(lambda result: result)

    @cached_property
    def equations_(self) -> Any:
        """The front as a frame. It is built on first use, as SymPy takes longer to import than many fits do."""
        return self._of_each(_table)

    @property
    def constants_(self) -> Any:
        """A frame of the pick's fitted constants: name, value, standard_error, unit and group."""
        return self._of_each(lambda result: pd.DataFrame(constants(result, result.best), columns=Constant._fields))

    @property
    def standard_errors_(self) -> Any:
        return self._of_each(lambda result: np.array([c.standard_error for c in constants(result, result.best)]))

    @property
    def held_out_error_(self) -> Any:
        """The pick's root mean square error on rows that were not used to fit it."""
        return self._of_each(lambda result: result.held_out_error)

    @property
    def outliers_(self) -> Any:
        """The rows, counted from 0, that the pick's fit gave no weight."""
        return self._of_each(lambda result: result.outliers)

    @property
    def rivals_(self) -> Any:
        """Other formulas that the data cannot tell from the pick."""
        return self._of_each(lambda result: [result.text(rival) for rival in result.rivals])

    @property
    def concepts_(self) -> Any:
        return self._of_each(lambda result: result.concepts)

    @property
    def llm_usage_(self) -> Any:
        return self._of_each(lambda result: result.llm)

    @property
    def stop_reason_(self) -> Any:
        return self._of_each(lambda result: result.stop_reason)

    def _of_each(self, read: Callable[[Result], Any]) -> Any:
        return self._each(None, lambda result, _: read(result))


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """One row of the front as a function of an array or a frame, as in PySR's `lambda_format`."""

    formula: Formula
    result: Result

    def __call__(self, X: Any, groups: Any = None) -> Floats:
        names = self.result.names
        rows = np.asarray(X[names] if arguments.is_named(X) and set(names) <= set(X.columns) else X, float)
        if rows.ndim != 2 or rows.shape[1] != len(names):
            raise InputError(f"the formula takes rows of {len(names)} column(s), not an array of shape {rows.shape}")
        return self.formula.predict(rows, _places(self.result, self.formula, X, groups))

    def __repr__(self) -> str:
        return f"X -> {self.result.text(self.formula)}"


def _places(result: Result, formula: Formula, X: Any, groups: Any) -> Indices | None:
    """Each row's group, where the formula depends on it."""
    if groups is None and result.group_column in getattr(X, "columns", ()):
        groups = X[result.group_column]
    if groups is None or formula.variation is None:
        return None
    return result.places_of(arguments.group_labels(groups, len(X)))


def _in_sympy(result: Result, formula: Formula) -> Any:
    from abduce.equations.expression.symbolic import to_sympy

    return to_sympy(formula.form, result.names, symbols=True)


def _table(result: Result) -> pd.DataFrame:
    front = result.front
    return pd.DataFrame(
        {
            "complexity": [row.complexity for row in front],
            "loss": [row.loss for row in front],
            "score": result.scores,
            "description_length": [row.description_length for row in front],
            "equation": [result.text(row) for row in front],
            "sympy_format": [_in_sympy(result, row) for row in front],
            "lambda_format": [Predictor(row, result) for row in front],
        }
    )


def _stacked(values: Any) -> Floats:
    return np.stack(values, axis=-1) if isinstance(values, list) else values


def _as_operators(settings: Settings) -> list[Operator]:
    given = [*(as_operators(settings.unary_operators, 1) or ()), *(as_operators(settings.binary_operators, 2) or ())]
    return [op for op in given if isinstance(op, Operator)]
