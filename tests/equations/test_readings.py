"""The estimator's readings after real fits, and the pages of the manual that show them."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from fitted import fitted_result, result_of
from searching import abduce, fit, uniform
from sklearn.exceptions import NotFittedError

from abduce import SymbolicRegressor
from abduce.equations.expression.parsing import parse
from abduce.equations.summary import statements

DOCS = Path(__file__).parents[2] / "docs"


def test_a_template_s_result_is_one_formula_in_every_export():
    X = uniform({"t": (0.1, 3), "v": (1, 3)})
    model = fit(X, np.exp(-X["t"]) * X["v"] ** 2, template="f(t)*g(v)")
    t, v = sympy.symbols("t v")
    assert sympy.sympify(model.export("sympy")).equals(sympy.exp(-t) * v**2)
    exec(model.export("numpy"), namespace := {})
    np.testing.assert_allclose(namespace["predict"](t=X["t"], v=X["v"]), model.predict(X))
    for language in ("numpy", "pytorch", "jax", "c", "spreadsheet", "latex"):
        assert not re.search(r"\b(f|g|region)\b", model.export(language))


def test_a_notebook_shows_the_parameters_before_a_fit_and_the_report_after():
    model, X = SymbolicRegressor(maxsize=7, verbosity=0, n_jobs=1), uniform({"x": (1, 2)})
    assert "maxsize" in model._repr_html_()
    assert "<iframe" not in model._repr_mimebundle_()["text/html"]
    with pytest.raises(NotFittedError):
        model.latex()
    bundle = model.fit(X, 3 * X["x"].to_numpy() ** 2)._repr_mimebundle_()
    assert bundle["text/html"] == model._repr_html_()
    assert "maxsize=7" in bundle["text/html"]
    assert "y = 3*x**2" in bundle["text/plain"]


@pytest.mark.parametrize("page", ["results.md", "experiments.md"])
def test_the_manual_s_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, namespace)
            printed = capsys.readouterr().out.splitlines()
            assert set(re.findall(r"^# (.*)", code, re.MULTILINE)) <= set(printed)
        else:
            assert {abduce(*shlex.split(line)[1:]) for line in code.splitlines()} == {0}
    plt.close("all")


def test_an_interval_counts_the_error_of_a_constant_that_is_far_from_zero():
    """A pulse in Unix time, whose centre is known to a tenth of its width."""
    pulse = result_of(parse("exp(-(t - 1700000000.0)**2)", ["t"]), ["t"]).best
    errors = replace(pulse, covariance=np.array([[0.1**2]])).error_at(np.array([[1.7e9 + 1]]))
    assert errors == pytest.approx([0.1 * 2 * np.exp(-1)])


def test_error_bars_are_not_given_as_the_scatter_of_another_pick():
    x = np.linspace(1, 2, 30)[:, None]
    result = fitted_result(["2.0*x", "2.0*x + 0.1*x**2"], ["x"], x, 2 * x[:, 0] + 0.01 * np.sin(99 * x[:, 0]), pick=0)
    result.misfit = 0.1
    assert "scatter by 0.1 times the error bars" in statements(result)[0]
    assert statements(result.selecting("accuracy"))[0].endswith("The residuals show no pattern.")
