import math
import pickle
from math import exp

import numba
import numpy as np
import pytest
import sympy
from searching import fit, formula, noise, same_law, uniform

from abduce import SymbolicRegressor
from abduce.equations.expression.custom import define, inlined, probes
from abduce.equations.expression.grammar import build_grammar
from abduce.equations.expression.operators import SQUARE
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.printing import to_text
from abduce.equations.expression.tree import NUMPY, call, evaluate, variable
from abduce.equations.shaping.functions import as_condition, as_loss, as_operator
from abduce.errors import InputError

X = uniform({"t": (0.2, 4), "v": (1, 3)})
DEFINITIONS = [
    "sat(t) = t/(1+t)",
    "bell(x) = exp(-x^2/2)/sqrt(2*pi)",
    "inv(x) = 1/x",
    "norm(a, b) = sqrt(a^2 + b^2)",
    "first(a, b) = 2.5*a",
    "ramp(x) = cond(x, sqrt(x)) + cond(-x, x^3)",
]


def softplus(x):
    return math.log(1 + exp(x))


def huber(a, b):
    error = abs(a - b)
    if error <= 1:
        return error**2 / 2
    return error - 0.5


@numba.njit
def logistic(x):
    return 1 / (1 + math.exp(-x))


def swish(x):
    return x * logistic(x)


def guarded_log(x):
    return np.log(x) if x > 0 else np.nan


def staircase(x):
    return 0 if x < -1 else 1 if x < 0.5 else 2 if x != 1 else 3


def factorial(x):
    return math.gamma(x + 1)


def halvings(x):
    while x > 1.5:
        x = math.sqrt(x) if x < 1e300 else 1.0
    return x


@pytest.mark.parametrize("definition", DEFINITIONS)
def test_a_definition_gives_values_and_exact_slopes(definition):
    op = define(definition)
    rows = probes(op.arity) + 0.123
    expr = call(op, *map(variable, range(op.arity)))
    np.testing.assert_array_equal(evaluate(expr, rows), evaluate(inlined(expr), rows))
    with np.errstate(all="ignore"):
        slopes = op.slopes(NUMPY, evaluate(expr, rows), *rows.T)
    for slope, step in zip(slopes, 1e-6 * np.eye(op.arity), strict=True):
        expected = (evaluate(expr, rows + step) - evaluate(expr, rows - step)) / 2e-6
        np.testing.assert_allclose(slope, expected, rtol=1e-5, atol=1e-7)
    assert pickle.loads(pickle.dumps(op)) is op


@pytest.mark.parametrize(
    ("definition", "parity", "power"),
    [
        ("inv(x) = 1/x", "odd", -1),
        ("quartic(x) = x^4", "even", 4),
        ("sat(t) = t/(1+t)", None, None),
        ("capped(x) = min(x, 1000000)", None, None),
        ("bump(x) = exp(-x^2)", "even", None),
    ],
)
def test_only_true_symmetries_are_claimed(definition, parity, power):
    assert (define(definition).parity, define(definition).power) == (parity, power)


@pytest.mark.parametrize(
    "function",
    [
        softplus,
        swish,
        huber,
        guarded_log,
        staircase,
        lambda x: np.where(x > 1, np.sin(x), max(x, -2)),
        np.hypot,
        math.tanh,
    ],
)
def test_a_python_function_is_read_as_its_formula(function):
    arity = 2 if function in (huber, np.hypot) else 1
    op = as_operator(function, arity, "mine")
    rows = np.random.default_rng(0).normal(0, 3, (200, arity))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(op.value(NUMPY, *rows.T), [function(*row) for row in rows], rtol=1e-12, atol=1e-15)
    assert getattr(op, "definition", "built in") is not None


def test_a_function_whose_trace_would_mislead_is_compiled_instead():
    def sly(x):
        return x * x if isinstance(x, float) else x

    op = as_operator(sly, 1, "")
    assert (op.definition, op.value(NUMPY, 3.0)) == (None, 9)


def test_a_function_with_no_formula_runs_in_the_search_and_is_supplied_on_loading(tmp_path):
    y = 2.5 * np.vectorize(factorial)(0.7 * X.t) + X.v
    model = fit(X, y, unary_operators=[factorial], guesses=["2.0*factorial(0.8*t) + v"])
    assert model.sympy().atoms(sympy.Function) == {sympy.Function("factorial")(0.7 * sympy.Symbol("t"))}
    model.save(tmp_path / "model.json")
    with pytest.raises(InputError, match=r"operators=\[factorial\]"):
        SymbolicRegressor.load(tmp_path / "model.json")
    for copy in (SymbolicRegressor.load(tmp_path / "model.json", [factorial]), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(X), y)
        assert copy.unary_operators == [factorial]


def test_a_warm_start_writes_out_an_operator_that_it_no_longer_has():
    y = X.v * X.t / (1 + X.t)
    model = fit(X, y, binary_operators=["*"], unary_operators=[DEFINITIONS[0]])
    model.set_params(warm_start=True, binary_operators=None, unary_operators=[], niterations=0.01).fit(X, y)
    assert same_law(model.sympy(), "v*t/(1 + t)")
    assert not model.result_.operators


def test_a_loop_is_compiled():
    op = as_operator(numba.njit(halvings), 1, "")
    np.testing.assert_allclose(op.value(NUMPY, np.array([1.2, 16.0])), [1.2, 2**0.5])


def test_constants_inside_a_custom_operator_are_fitted():
    y = 1.7 * (0.6 * X.t) / (1 + 0.6 * X.t) + np.hypot(X.t, X.v)
    operators = {"unary_operators": [DEFINITIONS[0]], "binary_operators": ["+", "*", DEFINITIONS[3]]}
    model = fit(X, y, **operators)
    assert sorted(model.constants_.value) == [0.6, 1.7]
    np.testing.assert_allclose(sympy.lambdify(["t", "v"], model.sympy())(X.t, X.v), y)


@pytest.mark.parametrize(("text", "written"), [("v*(t/(t + 1))", "v*sat(t)"), ("v/t", "v*inv(t)"), ("exp(t)", None)])
def test_a_formula_is_respelt_in_the_users_operators(text, written):
    conformed = build_grammar(["+", "*"], [DEFINITIONS[0], DEFINITIONS[2]]).conform(parse(text, ["t", "v"]))
    assert (conformed and to_text(conformed, ["t", "v"])) == written


def test_redefining_a_built_in_operator_as_itself_is_harmless():
    assert define("square(x) = x*x") is SQUARE


@pytest.mark.parametrize(
    ("operators", "cause"),
    [
        (["sin(x) = cos(x)"], "built-in operator"),
        (["f(x) = x + z"], "no column 'z'"),
        (["f(x) = 3"], "does not use its arguments"),
        (["f(x, y) = x*y"], "belongs in binary_operators"),
        (["f(x, y, z) = x"], "one or two arguments"),
        (["f = x"], "write it like"),
        (["f(x) = __import__('os')"], "cannot read"),
        (["f(x) = x + 1", "f(x) = x + 2"], "two different operators"),
        ([huber], "takes 2 argument"),
        ([lambda x: len(repr({x: x}.popitem())) * open], "Numba cannot compile"),
        ([3], "not 3"),
    ],
)
def test_bad_operators_name_their_cause(operators, cause):
    with pytest.raises(InputError, match=cause):
        fit(X, X.t, unary_operators=operators)


@pytest.mark.parametrize(
    "loss",
    [
        "L(p, t) = min(abs(p - t), 1)*(abs(p - t) - min(abs(p - t), 1)/2)",
        huber,
        lambda p, t: np.where(abs(p - t) <= 1, (p - t) ** 2 / 2, abs(p - t) - 0.5),
    ],
)
def test_losses_are_text_or_functions_of_scalars_or_arrays(loss):
    np.testing.assert_allclose(as_loss(loss, np.ones(5))(np.array([1.5, 4.0]), np.ones(2)), [0.125, 2.5])


def test_an_asymmetric_loss_finds_its_quantile():
    y = 2 * X.t + noise(0.5)
    model = fit(X, y, elementwise_loss="q(p, t) = max(0.9*(t - p), 0.1*(p - t))", template="a*t + b", niterations=0.2)
    assert np.mean(y < model.predict(X)) == pytest.approx(0.9, abs=0.03)


def test_a_saved_loss_is_its_formula(tmp_path):
    fit(X, X.t * X.v, elementwise_loss=huber).save(tmp_path / "model.json")
    stored = as_loss(SymbolicRegressor.load(tmp_path / "model.json").elementwise_loss, np.ones(2))
    np.testing.assert_allclose(stored(np.array([1.5, 4.0]), np.ones(2)), [0.125, 2.5])


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("loss < 1e-3", [True, True, False]),
        ("f(l, c) = l < 1e-3 && c < 10", [True, False, False]),
        ("(loss < 1e-3 or complexity == 3) and (2*(complexity - 1) <= 10)", [True, False, True]),
    ],
)
def test_conditions(text, verdicts):
    assert [as_condition(text)(*row) for row in [(1e-4, 5), (1e-4, 20), (0.1, 3)]] == verdicts


def test_a_template_names_its_constants_and_confines_its_functions():
    y = 3.2 * np.exp(-0.7 * X.t) + np.sin(X.v)
    model = fit(X, y, template="A*exp(-k*t) + f(v)")
    assert dict(model.constants_[["name", "value"]].to_numpy()) == {"A": 3.2, "k": 0.7}
    assert same_law(model.sympy(), "3.2*exp(-0.7*t) + sin(v)")
    confined = fit(X, X.t * X.v, template="f(t) + g(v)", niterations=0.3)
    t, v = sympy.symbols("t v")
    assert all(found.diff(t, v) == 0 for found in confined.equations_.sympy_format)


def test_a_number_in_a_template_is_not_fitted():
    assert formula(fit(X, 5 * X.t + 2.3, template="9.81*t + c", niterations=0.1)).startswith("9.81*t - ")


@pytest.mark.parametrize("guess", [{"A": 1, "w": 37.0, "f": "v^2"}, "1.0*sin(37.0*t) + v^2"])
def test_a_guess_starts_a_template_where_the_search_would_not_look(guess):
    model = fit(X, 2 * np.sin(37.1 * X.t) + X.v**2, template="A*sin(w*t) + f(v)", guesses=[guess], niterations=0.05)
    assert same_law(model.sympy(), "2*sin(37.1*t) + v**2")


def test_a_guess_that_breaks_the_limits_is_reported():
    model = fit(X, X.t * X.v, unary_operators=[], guesses=["sin(t)"])
    assert "The guess sin(t) breaks" in str(model)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"template": "f(t) + f(v)"}, "calls f twice"),
        ({"template": "f(t*v)"}, "arguments of an unknown function are columns"),
        ({"template": "f(w)"}, "w is not one"),
        ({"template": "t(v + 1)"}, "t is a column"),
        ({"template": "a*`flow rate`"}, "no such column"),
        ({"template": "a*t +"}, "ends too soon"),
        ({"template": "a*t + b", "maxsize": 3}, "maxsize is 3"),
        ({"template": "a*t", "guesses": ["v + 1"]}, "not the template"),
        ({"template": "a*t", "guesses": [{"b": 1}]}, "no constant or function 'b'"),
        ({"elementwise_loss": "f(p) = p"}, "takes .prediction, target."),
        ({"elementwise_loss": "f(p, t) = log(-p)"}, "not finite"),
        ({"elementwise_loss": {"function": "mine"}}, "function mine"),
        ({"early_stop_condition": "loss"}, "cannot read the condition"),
    ],
)
def test_bad_shapes_name_their_cause(params, cause):
    with pytest.raises(InputError, match=cause):
        fit(X, X.t, **params)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("v*sqrt(t^2)", "v*abs(t)"),
        ("((t - v)^2)^0.35", "abs(t - v)**0.7"),
        ("sqrt(t^2/v^2)", "abs(t/v)"),
        ("sqrt(t^2 + v^2)", "sqrt(t**2 + v**2)"),
    ],
)
def test_the_root_of_a_square_is_an_absolute_value_where_that_is_allowed(text, written):
    expr = parse(text, ["t", "v"])
    assert to_text(build_grammar().conform(expr), ["t", "v"]) == written
    assert "abs" not in to_text(build_grammar(unary_operators=["sqrt"]).conform(expr))


@pytest.mark.parametrize("template", ["k*t + f(v)", "k*t - f(v)", "f(v) + k*t"])
def test_a_part_of_a_template_that_does_nothing_is_not_shown(template):
    model = fit(X, 1.38 * X.t, template=template)
    assert (formula(model), model.latex()) == ("1.38*t", r"1.38 \, t")
    assert "return 1.38*t;" in model.export("c")
