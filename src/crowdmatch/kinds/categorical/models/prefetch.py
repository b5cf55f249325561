"""A hint that lets a compiled loop fetch a row of a large table before it needs it."""

from typing import Any

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core.cgutils import get_item_pointer
from numba.extending import intrinsic

# Users come in no order, so without the hint a sweep waits for memory: `infer` on six
# million answers takes a quarter more CPU time.
ANSWERS_AHEAD = 32
FOR_READING, KEEP_CLOSE, AS_DATA = 0, 3, 1


def _prefetch(typing_context: Any, table: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], row, numba.intp)
        address = get_item_pointer(context, builder, table, array, [index, index.type(0)])
        flags = [ir.IntType(32)(flag) for flag in (FOR_READING, KEEP_CLOSE, AS_DATA)]
        shape = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, [address, *flags])

    return numba.void(table, row), generate


prefetch = intrinsic(_prefetch)
"""`prefetch(table, row)`, for a table with two axes, inside a kernel."""
