"""Running a kernel on torch's own threads.

Numba's pools are never started: one kills forked workers and the other aborts under concurrent
calls. Torch's pool follows `torch.set_num_threads`, and is already awake between two operations.
"""

import ctypes
import os
import threading
from pathlib import Path
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LIBRARY_NAMES = {"libtorch_cpu.so", "libtorch_cpu.dylib", "torch_cpu.dll"}
_library = next(
    p for p in Path(torch.__file__).with_name("lib").iterdir() if p.name in _LIBRARY_NAMES
)
# Part of torch's stable C interface. Its address is an argument, as cached code outlives it.
PARALLEL_FOR = ctypes.cast(ctypes.CDLL(str(_library)).torch_parallel_for, ctypes.c_void_p).value
_INDEX = ir.IntType(64)
_CALLBACK = ir.FunctionType(ir.VoidType(), [_INDEX, _INDEX, cgutils.voidptr_t])
_SIGNATURE = ir.FunctionType(
    cgutils.int32_t, [*[_INDEX] * 3, _CALLBACK.as_pointer(), cgutils.voidptr_t]
)

_IMPORTING_PROCESS = os.getpid()
_thread = threading.local()


def alone() -> None:
    """From now on, this thread runs its kernels by itself, and so starts no pool of its own."""
    _thread.is_alone = True


def thread_count() -> int:
    # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    has_pool = os.getpid() == _IMPORTING_PROCESS and not hasattr(_thread, "is_alone")
    return torch.get_num_threads() if has_pool else 1


def in_parts(kernel: Any) -> Any:
    """Compiled code's way to call `kernel(part, bounds[part], bounds[part + 1], *rest)` for all
    parts at once. No thread enters Python, where waiting for the GIL would cost 50 µs.
    """

    @intrinsic
    def run(typing: Any, parallel_for: Any, bounds: Any, rest: Any) -> Any:
        signature = (*[types.int64] * 3, *rest)
        kernel.compile(signature)
        target, both = kernel.overloads[signature], types.Tuple([bounds, rest])

        def emit_callback(context: Any, module: Any, shared_type: Any) -> Any:
            callback = ir.Function(module, _CALLBACK, f"{target.fndesc.mangled_name}.parts")
            builder, (begin, end, shared) = (
                ir.IRBuilder(callback.append_basic_block()),
                callback.args,
            )
            cuts, values = cgutils.unpack_tuple(
                builder, builder.load(builder.bitcast(shared, shared_type))
            )
            cuts = context.make_array(bounds)(context, builder, cuts).data
            with cgutils.for_range_slice(builder, begin, end, _INDEX(1)) as (part, _):
                span = (
                    builder.load(builder.gep(cuts, [builder.add(part, _INDEX(n))])) for n in (0, 1)
                )
                arguments = part, *span, *cgutils.unpack_tuple(builder, values)
                context.call_internal_no_propagate(
                    builder, target.fndesc, target.signature, arguments
                )
            builder.ret_void()
            return callback

        def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
            context.add_linking_libs([target.library])
            slot = cgutils.alloca_once_value(builder, context.make_tuple(builder, both, values[1:]))
            callback = emit_callback(context, builder.module, slot.type)
            parts = builder.sub(
                context.make_array(bounds)(context, builder, values[1]).nitems, _INDEX(1)
            )
            builder.call(
                builder.inttoptr(values[0], _SIGNATURE.as_pointer()),
                [_INDEX(0), parts, _INDEX(1), callback, builder.bitcast(slot, cgutils.voidptr_t)],
            )

        return types.void(parallel_for, bounds, rest), emit

    return run
