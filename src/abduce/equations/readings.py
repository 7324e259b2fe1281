"""What a fitted estimator offers besides predictions: its formulas in other languages, figures and advice.

With several targets each method returns a list, and `index` may be a list with a row for each target.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from abduce.equations import export as exports
from abduce.equations.export.tables import COLUMNS
from abduce.equations.expression.tree import Expr
from abduce.equations.result import Result
from abduce.equations.storage import Run
from abduce.equations.suggest import headings, suggest
from abduce.errors import InputError
from abduce.runs import write_page
from abduce.runs.atomic import FilePath

if TYPE_CHECKING:
    import pandas as pd

Index = int | Sequence[int | None] | None


class Readings:
    """A mixin over `run_`. It comes before scikit-learn's `BaseEstimator`, whose notebook view it replaces."""

    run_: Run

    def latex(self, index: Index = None, precision: int | None = None, *, group: object = None) -> Any:
        """The formula in LaTeX, its constants with all their digits or rounded to `precision`."""
        return self._each(index, lambda result, row: exports.latex(result, row, precision, group))

    def latex_table(
        self, indices: Sequence[Any] | None = None, precision: int | None = None, columns: Sequence[str] = COLUMNS
    ) -> str:
        """These rows of the front, by default all, as a LaTeX table. Each target has a table of its own."""
        results = self._fitted().results
        is_nested = indices is not None and len(indices) > 0 and hasattr(indices[0], "__len__")
        chosen = self._for_each_target(indices) if is_nested else [indices] * len(results)
        for result, rows in zip(results, chosen, strict=True):
            for row in () if rows is None else rows:
                exports.row_of(result, row)
        return "\n\n".join(exports.latex_table(*pair, precision, columns) for pair in zip(results, chosen, strict=True))

    def export(
        self, language: str, index: Index = None, *, group: object = None, header: Sequence[str] | None = None
    ) -> Any:
        """The formula as source text in "sympy", "latex", "numpy", "pytorch", "jax", "c" or "spreadsheet".

        `header` is the first row of the sheet that a spreadsheet formula is for; by default the inputs in order.
        """
        return self._each(index, lambda result, row: exports.export(result, language, row, group, header))

    def pytorch(self, index: Index = None, *, group: object = None) -> Any:
        """A `torch.nn.Module` of a tensor [row, column], whose parameters are the fitted constants."""
        from abduce.equations.export.torch_module import FormulaModule

        return self._each(index, lambda result, row: FormulaModule(_expr(result, row, group)))

    def jax(self, index: Index = None, *, group: object = None) -> Any:
        """As in PySR: `{"callable": f, "parameters": p}`, where `f(X, p)` predicts and `p` holds the constants."""
        import jax.numpy as jnp

        from abduce.equations.export.python import LIBRARIES, compiled, trainable

        def function(result: Result, row: int | None) -> dict[str, Any]:
            source, values = trainable(_expr(result, row, group), LIBRARIES["jax"])
            return {"callable": compiled(source), "parameters": jnp.asarray(values, float)}

        return self._each(index, function)

    def suggest(self, bounds: Any = None, n: int = 5, *, group: object = None) -> "pd.DataFrame":
        """The `n` measurements that best separate the formulas still plausible, the most useful first.

        `bounds` maps an input to `(low, high)`, to a fixed value, or to a set of possible values; an input that is left
        out keeps the range of its data. After the inputs come the pick's prediction, and the pairs of formulas that
        each measurement `separates`.
        """
        import pandas as pd

        results = self._fitted().results
        points, predicted, separates = zip(*suggest(results, bounds, n, group), strict=True)
        rows = [[*point, *values, pairs] for point, values, pairs in zip(points, predicted, separates, strict=True)]
        return pd.DataFrame(rows, columns=headings(results))

    def plot(self, index: Index = None) -> Any:
        """A Matplotlib figure of the fit, its residuals and the front. A loaded model has no rows, so only the last."""
        from abduce.equations.report.figure import figure

        return self._each(index, lambda result, row: figure(result, exports.row_of(result, row)))

    def report(self, path: FilePath = "report.html") -> None:
        """Write one page that works offline. It holds a sample of the rows."""
        from abduce.equations.report import page

        write_page(path, page(self._fitted()))

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """The report once there is one, and until then scikit-learn's diagram."""
        if not hasattr(self, "run_"):
            return super()._repr_html_  # type: ignore[misc]
        from abduce.equations.report import notebook_view

        return lambda: notebook_view(self.run_)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "run_"):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def _fitted(self) -> Run:
        if not hasattr(self, "run_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.run_

    def _for_each_target(self, given: Any) -> list[Any]:
        count = len(self._fitted().results)
        if not hasattr(given, "__len__"):
            return [given] * count
        if len(given) != count:
            raise InputError(f"give one index for each of the {count} target(s), not {len(given)}")
        return list(given)

    def _each(self, index: Index, read: Callable[[Result, int | None], Any]) -> Any:
        values = [read(*pair) for pair in zip(self._fitted().results, self._for_each_target(index), strict=True)]
        return values if len(values) > 1 else values[0]


def _expr(result: Result, index: int | None, group: object) -> Expr:
    return exports.row_of(exports.within(result, group, [exports.row_of(result, index)]), index).expr
