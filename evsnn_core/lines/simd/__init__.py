"""Vectors for numba, written as generic LLVM so that they compile for any processor.

Numba's own loops keep their sums in memory, while a `Vector` stays in registers.
A function that needs to know a vector's shape takes a vector of zeros, called `like`.
Nothing here checks bounds.
"""

from evsnn_core.lines.simd.access import (
    load,
    load_rows,
    look_up,
    shifted,
    spread_rows,
    store,
    store_reached,
    store_rows,
)
from evsnn_core.lines.simd.arithmetic import (
    absolute,
    as_floats,
    clip,
    count_bits,
    largest,
    maximum,
    minimum,
    products,
    total,
    where_reached,
)
from evsnn_core.lines.simd.processor import HAS_HALF_FLOATS, HAS_PAIR_PRODUCTS, SUM_BYTES
from evsnn_core.lines.simd.shuffles import (
    columns,
    evens,
    interleave,
    odds,
    row_totals,
    rows_twice,
)
from evsnn_core.lines.simd.vector import (
    Vector,
    int32_zeros,
    lane_count,
    lane_numbers,
    one_row,
    row_count,
    square_zeros,
    zeros,
)

__all__ = [
    "HAS_HALF_FLOATS",
    "HAS_PAIR_PRODUCTS",
    "SUM_BYTES",
    "Vector",
    "absolute",
    "as_floats",
    "clip",
    "columns",
    "count_bits",
    "evens",
    "int32_zeros",
    "interleave",
    "lane_count",
    "lane_numbers",
    "largest",
    "load",
    "load_rows",
    "look_up",
    "maximum",
    "minimum",
    "odds",
    "one_row",
    "products",
    "row_count",
    "row_totals",
    "rows_twice",
    "shifted",
    "spread_rows",
    "square_zeros",
    "store",
    "store_reached",
    "store_rows",
    "total",
    "where_reached",
    "zeros",
]
