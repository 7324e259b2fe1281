import random

import numpy as np
import pytest
from random_formulas import ARITHMETIC, COMMON, EVERY, agrees, random_formula, sound_rows

from abduce.equations.expression import operators as ops
from abduce.equations.expression.algebra import Algebra
from abduce.equations.expression.grammar import Grammar, build_grammar
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.printing import to_text
from abduce.equations.expression.rewriting import plainest
from abduce.equations.expression.tree import evaluate, free_constants, walk

X = np.random.default_rng(0).uniform([0.1, -3, -3], [3, 3, 3], (40, 3))
WAVES = [*ARITHMETIC * 2, ops.SIN, ops.COS, ops.TAN, ops.SQUARE, ops.EXP, ops.LOG, ops.SINH, ops.COSH]
WAVES += [ops.TANH, ops.ASIN, ops.ACOS, ops.ATAN]

NAMES = ["a", "b", "c", "v", "x", "t"]
LOW, HIGH = [1, 1, 3, 1, -3, 0.1], [5, 5, 9, 2, 3, 3]
ROWS = np.random.default_rng(1).uniform(LOW, HIGH, (100, len(NAMES)))
POSITIVE = [0, 1, 2, 3, 5]


def formulas(seed, count, operators, most=18):
    rng = random.Random(seed)
    return [random_formula(rng, rng.randint(2, most), operators=operators) for _ in range(count)]


@pytest.mark.parametrize("rows", [None, X], ids=["by form", "by rows"])
@pytest.mark.parametrize("operators", [COMMON, EVERY, WAVES], ids=["common", "every", "waves"])
def test_simplifying_keeps_the_values(operators, rows):
    for expr in formulas(2, 300, operators):
        simple = Algebra([0], X=rows).simplify(expr)
        assert agrees(expr, evaluate(simple, X), X), (to_text(expr), to_text(simple))


def test_most_random_formulas_are_compared_on_most_rows():
    assert np.mean([sound_rows(expr, X).mean() for expr in formulas(2, 100, COMMON)]) > 0.5


@pytest.mark.parametrize("operators", [ARITHMETIC, COMMON, WAVES], ids=["arithmetic", "common", "waves"])
def test_every_rewritten_form_keeps_the_values(operators):
    tried = 0
    for expr in formulas(3, 150, operators):
        rows, values = sound_rows(expr, X), evaluate(expr, X)
        for form in plainest(expr, Algebra([0], 1e-12, X), 25):
            both = rows & sound_rows(form, X)
            tried += both.any()
            assert np.allclose(evaluate(form, X)[both], values[both], rtol=1e-6, atol=1e-8), (
                to_text(expr),
                to_text(form),
            )
    assert tried > 300


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("1 + x*3", "3*x + 1"),
        ("2 - 3*x + x*x", "x**2 - 3*x + 2"),
        ("(x**3)**(1/3)", "x"),
        ("sqrt(x**4)", "x**2"),
        ("sqrt(x**2)", "sqrt(x**2)"),
        ("sqrt(2)*sqrt(a)/sqrt(b)", "sqrt(2*a/b)"),
        ("2*pi*a**(3/2)/sqrt(b)", "2*pi*sqrt(a**3/b)"),
        ("(a/b)**5.3", "(a/b)**5.3"),
        ("a**6/b**6", "(a/b)**6"),
        ("exp(2*log(a) + x)*exp(b)", "a**2*exp(b + x)"),
        ("sin(pi/2 - x) + cos(-x)", "2*cos(x)"),
        ("sin(-asin(x))", "-x"),
    ],
)
def test_simplify(given, expected):
    assert to_text(Algebra(POSITIVE).simplify(parse(given, NAMES)), NAMES) == expected


def test_a_shared_exponent_stays_one_constant():
    assert len(free_constants(Algebra(POSITIVE).simplify(parse("(a*b/(c + v))**0.54", NAMES)))) == 1


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a/sqrt(1/v**2 - 1/c**2)", "a*v/sqrt(1 - v**2/c**2)"),
        ("a*c**3/sqrt(c**2 - v**2)", "a*c**2/sqrt(1 - v**2/c**2)"),
        ("(c*t - v*x/c)/sqrt(c**2 - v**2)", "(t - v*x/c**2)/sqrt(1 - v**2/c**2)"),
        ("x - (x - t)/(1 + a/b)", "(a*x + b*t)/(a + b)"),
        ("a/(1 + b/t)", "a*t/(b + t)"),
        ("1/(1/a + 1/b)", "a*b/(a + b)"),
        ("(a**2 - b**2)/(a + b)", "a - b"),
        ("(1 + v/c)/sqrt(1 - v**2/c**2)", "sqrt((c + v)/(c - v))"),
        ("sqrt(((a + b)**2 + (a - b)**2)/2)", "sqrt(a**2 + b**2)"),
        ("sqrt((a + b)**2 - 2*a*b*(1 + cos(x)))", "sqrt(a**2 + b**2 - 2*a*b*cos(x))"),
        ("exp(-x**2/2 + x*a - a**2/2)", "exp(-(a - x)**2/2)"),
        ("c*a/b - c*a/t", "a*c*(1/b - 1/t)"),
        ("sqrt(sin(t)**2)", "sin(t)"),
        ("sqrt(sin(x)**2)", "sqrt(sin(x)**2)"),
        ("abs(v - c)", "c - v"),
        ("cos(abs(sin(5*v)))", "cos(sin(5*v))"),
        ("a*log(b) - a*log(c)", "a*log(b/c)"),
        ("-1.5*log(a/(a + b))", "1.5*log(1 + b/a)"),
        ("sin(x)**2 + cos(x)**2 + a", "a + 1"),
        ("cos(x)*cos(t) + sin(x)*sin(t)", "cos(x - t)"),
        ("sin(x)*cos(t) - cos(x)*sin(t)", "sin(x - t)"),
        ("a*sin(x)/cos(x)", "a*tan(x)"),
        ("(exp(2*x) - 1)/(exp(2*x) + 1)", "tanh(x)"),
        ("a/(exp(x) + exp(-x))", "a/(2*cosh(x))"),
        ("a*exp(-0.69314718056*t/b)", "a*2**(-t/b)"),
        ("a*0.5488116360940264**t", "a*exp(-0.6000000000000001*t)"),
        ("tanh(log(a)/2)", "(a - 1)/(1 + a)"),
        ("a*(1 + tanh(x/2))/2", "a/(1 + exp(-x))"),
        ("cosh(log(a/b))", "(a/b + b/a)/2"),
        ("a/cos(asin(v/c))", "a/sqrt(1 - v**2/c**2)"),
        ("a*tanh(x)", "a*tanh(x)"),
        ("a**2*b**2*x**2/(16*c**4)", "(a*b*x/(4*c**2))**2"),
        ("exp(-(1 - x)**2)", "exp(-(x - 1)**2)"),
        ("0.5*x*(x + 3.0) + 0.7", "0.5*x**2 + 1.5*x + 0.7"),
    ],
)
def test_plainest(given, expected):
    assert to_text(plainest(parse(given, NAMES), Algebra(POSITIVE, 1e-9, ROWS), 60)[0], NAMES) == expected


def test_a_bell_curve_is_written_about_its_centre():
    form = plainest(parse("0.25*exp(3.0*x - 0.75*x**2)", NAMES), Algebra(POSITIVE, 1e-4, ROWS), 60)[0]
    assert to_text(form, NAMES).endswith("*exp(-0.75*(x - 2.0)**2)")
    assert free_constants(form)[0].value == pytest.approx(0.25 * np.exp(3))


@pytest.mark.parametrize(
    "grammar",
    [
        Grammar(maxsize=100),
        build_grammar(["+", "*", "^"], ["exp", "log", "sin", "cos", "abs"], 100),
        build_grammar(["-", "/"], ["sqrt", "square", "exp", "log", "sin", "cos", "abs"], 100),
    ],
    ids=["default", "powers", "quotients"],
)
def test_conforming_keeps_the_values_and_obeys_the_operators(grammar):
    conformed = 0
    for expr in formulas(4, 250, COMMON, 12):
        if (written := grammar.conform(expr)) is not None:
            conformed += 1
            assert all(node.op in grammar.operators for node in walk(written) if node.args)
            assert agrees(expr, evaluate(written, X), X), (to_text(expr), to_text(written))
    assert conformed > 50
