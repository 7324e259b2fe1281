import random

import numpy as np
import pytest
import sympy
from random_formulas import EVERY, agrees, random_formula, sound_rows

from abduce.equations.expression.parsing import parse
from abduce.equations.expression.symbolic import to_sympy
from abduce.equations.expression.tree import evaluate


@pytest.mark.parametrize(
    "text", ["cond(log(2*greater(a, b)), a)", "cond(1/greater(a, b), a)", "greater(sqrt(2*greater(a, b) - 1), b - 2)"]
)
def test_a_condition_on_a_branch_that_is_not_real_converts_to_sympy(text):
    expr = parse(text, ["a", "b"])
    assert float(to_sympy(expr, ["a", "b"]).subs({"a": 3, "b": 1})) == evaluate(expr, np.array([[3.0, 1.0]]))[0]


LONG = "2.2*(a - 0.05)**(0.38 - 0.003*sin(1.4*a**0.53)) + (a + b/(a + 3*b))**8"


@pytest.mark.parametrize("outer", ["cos(22.4/exp({}))", "1/sqrt(sqrt({})**3)", "abs(log({}))", "(({})**2)**(b/3)"])
def test_sympy_never_takes_a_nested_formula_apart(outer, monkeypatch):
    expr = parse(outer.format(LONG), ["a", "b"])
    with monkeypatch.context() as patch:
        for kind in (sympy.Add, sympy.Pow):
            patch.setattr(kind, "as_real_imag", None)
        patch.setattr(sympy.Expr, "expand", None)
        text = str(to_sympy(expr, ["a", "b"]))
    assert float(sympy.sympify(text, {"a": 3, "b": 1})) == pytest.approx(evaluate(expr, np.array([[3.0, 1.0]]))[0])


@pytest.mark.parametrize(
    "text",
    ["2*pi*sqrt(a/b)", "a/(4*pi*b**2)", "a/sqrt(1 - a**2/b**2)", "b/exp(-2*a*b)", "a*sin(a + b)**2 - log(1 + b)/a"],
)
def test_it_equals_the_same_formula_typed_in(text):
    assert to_sympy(parse(text, ["a", "b"]), ["a", "b"]) == sympy.sympify(text)


@pytest.mark.parametrize("text", ["(a + b)/2", "a - 3*(a + b)**2", "exp(a + 1.1)", "Abs(exp(a))"])
def test_brackets_stay_closed(text):
    assert str(to_sympy(parse(text, ["a", "b"]), ["a", "b"])) == text


def test_random_formulas_keep_their_values():
    rng, X = random.Random(0), np.random.default_rng(0).uniform(0.2, 2, (20, 3))
    # SymPy's lambdify fails on one condition within another.
    operators = [op for op in EVERY if op.name not in ("cond", "greater")]
    formulas = [random_formula(rng, rng.randint(5, 40), operators=operators) for _ in range(150)]
    for expr in (expr for expr in formulas if sound_rows(expr, X).any()):
        function = sympy.lambdify(sympy.symbols("a b c"), to_sympy(expr, "abc"), ["scipy", "numpy"])
        with np.errstate(all="ignore"):
            assert agrees(expr, function(*X.T) + np.zeros(len(X)), X)
