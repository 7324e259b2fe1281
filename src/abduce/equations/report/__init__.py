"""A run as one page that works offline, in a browser or a notebook."""

import base64
import html
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from abduce.equations.export import latex
from abduce.equations.expression.printing import quoted
from abduce.equations.expression.tree import columns_of
from abduce.equations.report import laws
from abduce.equations.report.charts import fit_charts, front_chart, unit_text
from abduce.equations.report.drawing import draw, short
from abduce.equations.result import Formula, Result
from abduce.equations.storage import Run
from abduce.equations.summary import constants, is_poor, statements
from abduce.runs import render_page

REPORT_FILE = "report.html"
_TEMPLATES = Path(__file__).with_name("templates")
_TABLE_DIGITS = 4
_MOST_CONSTANTS = 200
_SOURCES = {
    "library": "from your library",
    "starter": "a common shape",
    "front": "seen on the front",
    "data": "seen in the data",
    "model": "proposed by the language model",
}


def page(run: Run) -> str:
    with np.errstate(all="ignore"):
        targets = [_target(result) for result in run.results]
    return render_page(
        _TEMPLATES / "report.html",
        run=run,
        targets=targets,
        used=set().union(*(columns_of(result.best.expr) for result in run.results)),
        repeat=run.command or _python(run),
        font=base64.b64encode((_TEMPLATES / "math.woff2").read_bytes()).decode(),
        version=version("abduce"),
        short=short,
        unit_text=unit_text,
        sources=_SOURCES,
    )


def notebook_view(run: Run) -> str:
    """In a frame, so that the page's styles and the notebook's leave each other alone."""
    style = "width: 100%; height: 640px; border: 1px solid #d9dee5; resize: vertical"
    return f'<iframe title="abduce report" sandbox style="{style}" srcdoc="{html.escape(page(run))}"></iframe>'


def _target(result: Result) -> dict[str, Any]:
    hints = [concept for concept in result.concepts if concept.get("source") == "hint"]
    others = [concept for concept in result.concepts if concept not in hints]
    return {
        "result": result,
        "law": laws.equation(result, result.best.form),
        "is_poor": is_poor(result),
        "statements": statements(replace(result, rivals=[])),
        "rows": [_row(result, index, formula) for index, formula in enumerate(result.front)],
        "front": draw(front_chart(result, result.best), 1300) if len(result.front) > 1 else None,
        "rivals": [laws.equation(result, rival.form, _TABLE_DIGITS) for rival in result.rivals],
        "typeset": {result.text(row): laws.formula_maths(result, row.form, _TABLE_DIGITS) for row in result.front},
        "hints": hints,
        "findings": [concept for concept in others if concept["verdict"] == "supported"],
        "unsupported": [concept for concept in others if concept["verdict"] != "supported"],
    }


def _row(result: Result, index: int, formula: Formula) -> dict[str, Any]:
    fitted = constants(result, formula)
    return {
        "formula": formula,
        "maths": laws.formula_maths(result, formula.form, _TABLE_DIGITS),
        "lettered": laws.equation(result, laws.lettered(result, formula)),
        "estimates": laws.estimates(result, formula, fitted[:_MOST_CONSTANTS]),
        "unlisted": max(len(fitted) - _MOST_CONSTANTS, 0),
        "drawings": [draw(chart) for chart in fit_charts(result, formula, result.sample)] if result.sample else [],
        "text": f"{quoted(result.target)} = {result.text(formula)}",
        "latex": latex(result, index),
    }


def _python(run: Run) -> str:
    """The call that repeats a run that was made from Python."""

    def spelt(value: Any) -> str:
        if isinstance(value, dict) and set(value) == {"function"}:
            return str(value["function"])
        return f"[{', '.join(map(spelt, value))}]" if isinstance(value, list) else repr(value)

    first = run.results[0]
    settings = "".join(
        f"    {name}={spelt(value)},\n" for name, value in ({"random_state": first.seed} | run.settings).items()
    )
    arguments = ["X", "y"]
    arguments += ["sigma=sigma"] * bool(first.sample and first.sample.sigma is not None)
    arguments += [f"groups={first.group_column!r}" if first.group_column else "groups=groups"] * bool(first.groups)
    arguments += [f"X_units={first.X_units!r}"] * bool(first.X_units)
    if first.y_units:
        arguments.append(
            f"y_units={[result.y_units for result in run.results] if run.results[1:] else first.y_units!r}"
        )
    return (
        f"from abduce import SymbolicRegressor\n\nmodel = SymbolicRegressor(\n{settings}).fit({', '.join(arguments)})"
    )
