"""The innermost part of the matrix product: one tile of the result, which stays in registers while it is summed.

A tile has up to six rows. Its sums take three quarters of the vector registers, and the rest hold one row of the right
matrix and one element of the left. That leaves no room for error: if LLVM's scheduler moves a few loads up, as it does
for Zen 3, the sums spill to the stack and the speed halves. So each tile shape is a function of its own, generated as
LLVM IR, and an empty ``asm`` statement after each row fixes the order of the instructions.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from symbols.runtime.kernels.simd.codegen import (
    FLOAT_IR,
    INT64_IR,
    Emission,
    emit_broadcast,
    emit_load,
    emit_mask,
    emit_prefetch,
    emit_store,
    primitive,
)
from symbols.runtime.kernels.simd.memory import CACHE_LINE
from symbols.runtime.kernels.simd.processor import HOST, Target

TILE_ROWS = 6
GROUP = 4
"""The inner loop is unrolled for groups of this many adjacent columns of the left matrix."""

_LINE = CACHE_LINE // 4  # in floats
_PAGE_BYTES = 4096
# Above this `ahead_step`, so few tiles share the weights that memory is slower than the arithmetic.
_MEMORY_BOUND_STEP = 4 * _LINE
_PAGES_AT_ONCE = 4

_Grid: TypeAlias = list[list[ir.Value]]
"""One value for each register of a tile."""


def tile_registers(target: Target) -> int:
    """Return how many registers wide the widest tile is."""
    return target.registers // 8


class _Arguments(NamedTuple):
    """The parameters of a tile function. All steps are in floats."""

    tiles: ir.Value
    """How many tiles to compute, one below the other. A call for each one is slow if the depth is small."""
    left: ir.Value
    rows: ir.Value
    columns: ir.Value
    """Element (i, k) of the left matrix is ``left[rows[i] + columns[k]]``."""
    depth: ir.Value
    grouped_depth: ir.Value
    """Up to this k, each ``GROUP`` of columns is adjacent in memory."""
    right: ir.Value
    """Its rows are adjacent, and as wide as the tile's registers."""
    ahead: ir.Value
    ahead_step: ir.Value
    """Weights that later tiles need. These tiles prefetch them, advancing by ``ahead_step`` for each group."""
    initial: ir.Value
    initial_step: ir.Value
    """What the sums start from: a bias with a step of 0, or the partial sums of an earlier call."""
    out: ir.Value
    out_step: ir.Value
    width: ir.Value
    residual: ir.Value
    has_residual: ir.Value
    slope: ir.Value
    low: ir.Value
    high: ir.Value
    """The last five are as in ``epilogue.Destination``."""


_FLOATS, _OFFSETS = FLOAT_IR.as_pointer(), INT64_IR.as_pointer()
_TYPES = {"rows": _OFFSETS, "columns": _OFFSETS}
_TYPES |= dict.fromkeys(("left", "right", "ahead", "initial", "out", "residual"), _FLOATS)
_TYPES |= dict.fromkeys(("slope", "low", "high"), FLOAT_IR)
_FUNCTION_TYPE = ir.FunctionType(ir.VoidType(), [_TYPES.get(name, INT64_IR) for name in _Arguments._fields])


def define_tile(module: ir.Module, target: Target, height: int, registers: int) -> ir.Function:
    """Add the function that computes tiles of ``height`` rows, each ``registers`` vectors wide, to a module."""
    function = ir.Function(module, _FUNCTION_TYPE, f"tile_{height}x{registers}")
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    builder, first = ir.IRBuilder(function.append_basic_block()), _Arguments(*function.args)
    ahead = cgutils.alloca_once_value(builder, first.ahead)
    with cgutils.for_range(builder, first.tiles) as loop:
        row = builder.mul(loop.index, INT64_IR(height))
        corner = builder.mul(row, first.out_step)
        args = first._replace(
            rows=builder.gep(first.rows, [row]),
            initial=builder.gep(first.initial, [builder.mul(row, first.initial_step)]),
            out=builder.gep(first.out, [corner]),
            residual=builder.gep(first.residual, [corner]),
        )
        _TileWriter(builder, args, target, height, registers).write(ahead)
    builder.ret_void()
    return function


class _TileWriter:
    def __init__(self, builder: ir.IRBuilder, args: _Arguments, target: Target, height: int, registers: int) -> None:
        self.builder, self.args = builder, args
        self.target, self.lanes, self.height, self.registers = target, target.lanes, height, registers

    def write(self, ahead: ir.Value) -> None:
        """Emit one tile. ``ahead`` is the variable with the prefetch position, which carries over to the next tile."""
        builder, args = self.builder, self.args
        self._prefetch_tile(args.out)
        with builder.if_then(cgutils.is_true(builder, args.has_residual)):
            self._prefetch_tile(args.residual)
        # LLVM turns these variables into registers.
        sums = [
            [cgutils.alloca_once_value(builder, emit_load(builder, address, self.lanes)) for address in row]
            for row in self._addresses(args.initial, args.initial_step)
        ]
        self._accumulate(sums, ahead)
        self._finish(sums)

    def _at(self, pointer: ir.Value, index: ir.Value | int) -> ir.Value:
        return self.builder.gep(pointer, [INT64_IR(index) if isinstance(index, int) else index])

    def _addresses(self, first: ir.Value, step: ir.Value) -> _Grid:
        rows = [self._at(first, self.builder.mul(step, INT64_IR(row))) for row in range(self.height)]
        return [[self._at(row, register * self.lanes) for register in range(self.registers)] for row in rows]

    def _prefetch_tile(self, corner: ir.Value) -> None:
        for row in self._addresses(corner, self.args.out_step):
            for address in row[:: _LINE // self.lanes]:
                emit_prefetch(self.builder, address, cache_level=2)

    def _accumulate(self, sums: _Grid, ahead: ir.Value) -> None:
        builder, args, lanes = self.builder, self.args, self.lanes
        rows = [self._at(args.left, builder.load(self._at(args.rows, row))) for row in range(self.height)]
        right, right_step = cgutils.alloca_once_value(builder, args.right), self.registers * lanes

        def advance(variable: ir.Value, step: ir.Value | int) -> None:
            builder.store(self._pin(self._at(builder.load(variable), step), "r"), variable)

        def add_products(column: ir.Value, offset: int) -> None:
            right_row = self._at(builder.load(right), offset * right_step)
            factors = [emit_load(builder, self._at(right_row, i * lanes), lanes) for i in range(self.registers)]
            for row, row_sums in zip(rows, sums):
                element = emit_broadcast(builder, builder.load(self._at(self._at(row, column), offset)), lanes)
                for variable, factor in zip(row_sums, factors):
                    product = builder.fmul(element, factor, flags=["contract"])
                    total = builder.fadd(builder.load(variable), product, flags=["contract"])
                    builder.store(self._pin_vector(total), variable)

        with cgutils.for_range_slice(builder, INT64_IR(0), args.grouped_depth, INT64_IR(GROUP)) as (k, _):
            self._prefetch_weights(builder.load(ahead))
            advance(ahead, args.ahead_step)
            column = builder.load(self._at(args.columns, k))
            for offset in range(GROUP):
                column = self._pin(column, "r")  # otherwise LLVM adds it to each row, which takes six more registers
                add_products(column, offset)
            advance(right, GROUP * right_step)
        with cgutils.for_range_slice(builder, args.grouped_depth, args.depth, INT64_IR(1)) as (k, _):
            add_products(builder.load(self._at(args.columns, k)), 0)
            advance(right, right_step)

    def _prefetch_weights(self, position: ir.Value) -> None:
        """Prefetch sparingly: where a core runs two hardware threads, every instruction in the loop costs time."""
        builder = self.builder
        for line in range(2):
            emit_prefetch(builder, self._at(position, line * _LINE), cache_level=2)
        if GROUP * tile_registers(self.target) * self.lanes <= _MEMORY_BOUND_STEP:
            return
        # The hardware runs only a little ahead within one page, so several pages side by side are read much faster.
        # While `position` passes through a group of pages, `first` passes through the first of them.
        is_memory_bound = builder.icmp_signed(">", self.args.ahead_step, INT64_IR(_MEMORY_BOUND_STEP))
        with builder.if_then(is_memory_bound, likely=False):
            offset = builder.urem(builder.ptrtoint(position, INT64_IR), INT64_IR(_PAGES_AT_ONCE * _PAGE_BYTES))
            lag = builder.udiv(builder.mul(offset, INT64_IR(_PAGES_AT_ONCE - 1)), INT64_IR(_PAGES_AT_ONCE * 4))
            first = self._at(position, self._pin(builder.neg(lag), "r"))
            for page in range(_PAGES_AT_ONCE):
                emit_prefetch(builder, self._at(first, page * _PAGE_BYTES // 4), cache_level=2)

    def _pin(self, value: ir.Value, register_class: str) -> ir.Value:
        """Force a value into a register here. It costs no instruction, and nothing is moved across it."""
        signature = ir.FunctionType(value.type, [value.type])
        return self.builder.asm(signature, "", f"={register_class},0,~{{memory}}", [value], side_effect=True)

    def _pin_vector(self, value: ir.Value) -> ir.Value:
        if self.target.is_x86:
            return self._pin(value, "v")
        return self._pin(value, "w") if self.target.is_arm else value

    def _finish(self, sums: _Grid) -> None:
        """Do what ``epilogue.finish`` does, with one test of each condition for the whole tile."""
        builder, args, lanes = self.builder, self.args, self.lanes
        variables = [variable for row in sums for variable in row]

        def select_less(left: ir.Value, right: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
            return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

        with builder.if_then(cgutils.is_true(builder, args.has_residual)):
            addresses = [address for row in self._addresses(args.residual, args.out_step) for address in row]
            for variable, address in zip(variables, addresses):
                builder.store(builder.fadd(builder.load(variable), emit_load(builder, address, lanes)), variable)
        with builder.if_then(builder.fcmp_unordered("!=", args.slope, FLOAT_IR(1))):
            slope = emit_broadcast(builder, args.slope, lanes)
            for variable in variables:
                x = builder.load(variable)
                builder.store(self._pin_vector(select_less(x, x.type(None), builder.fmul(x, slope), x)), variable)

        low, high = emit_broadcast(builder, args.low, lanes), emit_broadcast(builder, args.high, lanes)
        last_vectors = []
        for row, addresses in zip(sums, self._addresses(args.out, args.out_step)):
            for variable, address in zip(row, addresses):
                x = builder.load(variable)
                x = select_less(x, low, low, x)
                x = select_less(high, x, high, x)
                if variable is row[-1]:
                    last_vectors.append((address, x))
                else:
                    emit_store(builder, address, x)

        last_lanes = builder.sub(args.width, INT64_IR((self.registers - 1) * lanes))
        with builder.if_else(builder.icmp_signed("==", last_lanes, INT64_IR(lanes)), likely=True) as (whole, partial):
            with whole:
                for address, x in last_vectors:
                    emit_store(builder, address, x)
            with partial:
                mask = emit_mask(builder, last_lanes, lanes)
                for address, x in last_vectors:
                    emit_store(builder, address, x, mask)


@primitive(lambda _, arguments: types.void(types.int64, arguments))
def compute_tiles(code: Emission, height: ir.Value, arguments: ir.Value) -> None:
    """Call the function for tiles of this height. ``arguments`` is a tuple with the fields of ``_Arguments``."""
    builder, widest = code.builder, tile_registers(HOST)
    values = cgutils.unpack_tuple(builder, arguments)
    values = [builder.fptrunc(each, FLOAT_IR) if each.type == ir.DoubleType() else each for each in values]
    shapes = [(rows, registers) for rows in range(1, TILE_ROWS + 1) for registers in range(1, widest + 1)]
    functions = [define_tile(builder.module, HOST, *shape) for shape in shapes]
    for function in functions:
        function.linkage = "internal"  # several kernels have their own copies
    table = cgutils.global_constant(builder.module, "tiles", ir.Constant.literal_array(functions))
    register_index = builder.udiv(builder.sub(_Arguments(*values).width, INT64_IR(1)), INT64_IR(HOST.lanes))
    index = builder.add(builder.mul(builder.sub(height, INT64_IR(1)), INT64_IR(widest)), register_index)
    builder.call(builder.load(builder.gep(table, [INT64_IR(0), index])), values)
