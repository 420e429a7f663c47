"""Moving whole vectors to and from memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fuzzyswarm.engine.simd.lanes import VECTOR_BYTES, Lanes

#: A raw address of scalars or vectors, indexed like a 1-d array and never checked.
Pointer = Any

_I32 = ir.IntType(32)


def vector_pointer(builder: Any, pointer: Any, offset: Any, element: Any, count: int) -> Any:
    scalars = builder.bitcast(pointer, element.as_pointer())
    return builder.bitcast(
        builder.gep(scalars, [offset]), ir.VectorType(element, count).as_pointer()
    )


def _cast(instruction: str) -> Any:
    """Return the code that gives an intrinsic's first argument its return type."""
    return lambda context, builder, signature, values: getattr(builder, instruction)(
        values[0], context.get_value_type(signature.return_type)
    )


@intrinsic
def scalars_at(typing: Any, address: Any, template: Any) -> Any:
    """Return an address as a pointer to the scalars that `template` holds."""
    return types.CPointer(template.dtype)(types.intp, template), _cast("inttoptr")


@intrinsic
def vectors_in(typing: Any, array: Any) -> Any:
    """Return a pointer to the first aligned vector in an array."""
    pointer = types.CPointer(Lanes(array.dtype))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.ptrtoint(data, cgutils.intp_t)
        raised = builder.add(address, address.type(VECTOR_BYTES - 1))
        aligned = builder.and_(raised, address.type(-VECTOR_BYTES))
        return builder.inttoptr(aligned, context.get_value_type(pointer))

    return pointer(array), emit


@intrinsic
def data_of(typing: Any, array: Any) -> Any:
    """Return a pointer to an array's first scalar."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def scalars_of(typing: Any, vectors: Any) -> Any:
    return types.CPointer(vectors.dtype.dtype)(vectors), _cast("bitcast")


@intrinsic
def recast(typing: Any, pointer: Any, template: Any) -> Any:
    """Return a pointer with the type of another."""
    return template(pointer, template), _cast("bitcast")


@intrinsic
def shifted(typing: Any, pointer: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.intp), emit


@intrinsic
def lane_count(typing: Any, vectors: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.intp_t(vectors.dtype.count)

    return types.intp(vectors), emit


@intrinsic
def load(typing: Any, scalars: Any, offset: Any) -> Any:
    """Read a vector from any position."""
    lanes = Lanes(scalars.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_value_type(lanes.dtype)
        pointer = vector_pointer(builder, values[0], values[1], element, lanes.count)
        return builder.load(pointer, align=1)

    return lanes(scalars, types.intp), emit


@intrinsic
def store(typing: Any, scalars: Any, offset: Any, lanes: Any) -> Any:
    """Write a vector to any position, as whole numbers if `scalars` holds those."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, position, vector = values
        element = context.get_value_type(scalars.dtype)
        if isinstance(scalars.dtype, types.Integer):
            vector = builder.fptosi(vector, ir.VectorType(element, lanes.count))
        builder.store(vector, vector_pointer(builder, pointer, position, element, lanes.count), 1)

    return types.void(scalars, types.intp, lanes), emit


def emit_prefetch(builder: Any, address: Any) -> None:
    pointer = builder.inttoptr(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, _I32(0), _I32(2), _I32(1)])


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Ask for a cache line. An address outside the array is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, values[0])

    return types.void(types.intp), emit
