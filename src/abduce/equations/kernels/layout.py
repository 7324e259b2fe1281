"""What kernels work on: programs, the sheet of rows, and the record of rules.

A *program* is a tree in prefix order. Every node multiplies its result by a weight, so `3*sin(2*x)` is two nodes,
subtraction is a negative weight, and fitting or dropping a constant needs no surgery.

A *sheet* holds a sample of the data, one row of the array for each quantity, and the scratch rows of one thread.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from abduce.equations.expression import operators
from abduce.equations.expression.tree import Floats
from abduce.equations.kernels.lanes import WIDTH

MAX_NODES = 160
MAX_CONSTANTS = 32
MAX_OPERATORS = 64
MAX_LEAVES = 63
"""The columns that one island draws from."""
MAX_REGIONS = 8
MUTATIONS = 13
WEIGHT_PRICE = 1.5

NODE = np.dtype(
    [
        ("op", np.int8),
        ("free", np.bool_),  # its weight is fitted
        ("fixed", np.bool_),  # part of a template, which the search may not change
        ("tie", np.int8),  # weights that share a tie above 0 are one constant
        ("size", np.int16),  # of its subtree
        ("column", np.int16),  # or the number of a hole or region
        ("weight", np.float64),
    ],
    align=True,
)

RULES = np.dtype(
    [
        ("routines", np.int64, (MAX_OPERATORS, 2)),
        ("arity", np.int64, MAX_OPERATORS),
        ("allowed", np.int8, MAX_OPERATORS),
        ("power", np.float64, MAX_OPERATORS),  # NaN unless a weight passes through the operator
        ("parity", np.int64, MAX_OPERATORS),  # -1 odd, 1 even, 0 neither
        ("effort", np.float64, MAX_OPERATORS),  # work per row
        ("price", np.float64, MAX_OPERATORS),
        ("complexity", np.float64, MAX_OPERATORS),
        ("odds", np.float64, (3, MAX_OPERATORS)),  # cumulative, by arity
        ("constrained", np.bool_),
        ("argument_limit", np.float64, (MAX_OPERATORS, 2)),
        ("nesting_limit", np.int8, (MAX_OPERATORS, MAX_OPERATORS)),  # -1 for none
        ("maxsize", np.float64),
        ("can_scale", np.bool_),  # the user's operators can write a weight
        ("columns", np.int64),
        ("positive", np.int64),  # a bit for each column
        ("region_columns", np.int64, MAX_REGIONS),
        ("mutation_odds", np.float64, MUTATIONS),  # cumulative
        ("parsimony", np.float64),  # the fall in log loss that pays for one node
        ("floor", np.float64),  # losses below this are equal
        ("weight_price", np.float64),  # of a fitted constant, in nodes
        ("random", np.uint64),
        ("work", np.float64),  # about a nanosecond each
    ],
    align=True,
)

Program = NDArray[Any]
Rules = Any

CONSTANT, VARIABLE, HOLE, REGION, ADD, SUB, MUL, DIV, POW, SQUARE, CUBE, SQRT, EXP, LOG, SIN, COS = (
    operators.TABLE.index(getattr(operators, name))
    for name in "CONSTANT VARIABLE HOLE REGION ADD SUB MUL DIV POW SQUARE CUBE SQRT EXP LOG SIN COS".split()  # noqa: SIM905
)

TARGET, WEIGHT, RESIDUAL, SPARE, KEPT, DIRECTION = range(6)
JACOBIAN = DIRECTION + 1
VALUES = JACOBIAN + MAX_CONSTANTS + 2
ADJOINTS = VALUES + MAX_NODES
COLUMNS = ADJOINTS + MAX_NODES


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    length = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(length + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + length].view(dtype).reshape(shape)


def padded(values: Floats) -> Floats:
    """Repeat rows up to a whole number of vectors."""
    return values[np.arange(-(-len(values) // WIDTH) * WIDTH) % len(values)]


def new_sheet(X: Floats) -> Floats:
    columns = padded(X).T
    sheet = aligned((COLUMNS + len(columns), columns.shape[1]), np.float64)
    sheet[COLUMNS:] = columns
    return sheet


def aim(sheet: Floats, target: Floats, weights: Floats) -> float:
    """Set what the sheet fits. `weights` multiply residuals; they are divided by the norm returned.

    A kernel's loss is then the share of the weighted target that is left unexplained, whatever its scale.
    """
    weighted = weights * target
    largest = float(np.abs(weighted).max())
    norm = largest * float(np.linalg.norm(weighted / largest)) if largest else 1.0
    sheet[TARGET] = padded(target)
    sheet[WEIGHT] = 0.0
    sheet[WEIGHT, : len(target)] = weights / norm
    return norm
