"""A thread's share of a nest's result, in registers, and the `nv.mma` ops that add to it.

The layouts and the choice of loads are the tile level's. Only the addresses differ: they come from
the nest's own subscripts, at the element that a layout gives to the thread.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import VectorType
from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.layouts import fragments
from ....analysis.layouts.shared import Move, best_move, without
from ....dialect import LinearLayout
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.types.linear_layout import bits_of, coordinates, element_number, image, preimage
from ..threads.builder import Linear, ThreadBuilder
from .nest import Iteration, K, M, N, Nest
from .windows import Window, window_of

_UNROLLED_STEPS = 4


class Accumulator:
    def __init__(
        self,
        nest: Nest,
        build: ThreadBuilder,
        layout: LinearLayout,
        thread: SSAValue,
        corner: Iteration,
    ) -> None:
        """`thread` has the bits of the layout's threads, and `corner` is the first element."""
        self.nest, self.build, self.layout = nest, build, layout
        self.thread, self._corner = thread, corner
        self.sums = self._read(nest.initial, (M, N), layout, corner, "sums")

    def element(
        self, axes: tuple[int, int], shape: Sequence[int], corner: Iteration, at: Linear
    ) -> Iteration:
        def along(n: int) -> SSAValue:
            own = self.build.number(at.mapped(lambda element: coordinates(shape, element)[n]))
            return self.build.add(corner[axes[n]], own)

        return {axis: along(n) for n, axis in enumerate(axes)}

    def register(self, layout: LinearLayout, at: Linear) -> SSAValue:
        return self.build.number(at.mapped(lambda basis: preimage(layout.register, basis) or 0))

    def _move(self, window: Window | None, axes: tuple[int, int], layout: LinearLayout) -> Move:
        if window is None:
            return Move("vector", (), layout.lane, 1)
        n, size = axes.index(window.axis), nv.layout_of(window.op.memref.element_type).size
        steps = bits_of(min(window.run, layout.shape[n]) - 1)
        offsets = tuple(element_number(layout.shape, (0, s) if n else (s, 0)) for s in steps)
        # Only the lane that has stored an element of the accumulator may load it with no barrier.
        return best_move(layout, offsets, size, has_matrices=K in axes)

    def _read(
        self,
        value: SSAValue,
        axes: tuple[int, int],
        layout: LinearLayout,
        corner: Iteration,
        name: str,
    ) -> SSAValue:
        """A register buffer with the thread's elements of a value, in the layout's order."""
        build, window = self.build, window_of(self.nest, value.owner, axes)
        move = self._move(window, axes, layout)
        target, lanes = build.allocate(value.type, layout.registers, name), 1 << len(move.vector)
        with build.each(without(layout, move.vector).register) as step:
            here, first = build.here, Linear(((self.thread, move.addresses + layout.warp),)) ^ step
            at = self.element(axes, layout.shape, corner, first)
            if window is None or lanes == 1:
                (loaded,) = self.nest.at(here, [value], at)
            else:
                buffer, *indices = self.nest.at(here, window.op.operands, at)
                type, is_transposed = VectorType(value.type, [lanes]), move.kind == "transposed"
                loaded = here.value(
                    nv.LoadOp(buffer, indices, lanes)
                    if move.kind == "vector"
                    else nv.LdMatrixOp(buffer, indices, type, is_transposed)
                )
            if move.vector == layout.register[: len(move.vector)]:
                here.insert(nv.StoreOp(loaded, target, [self.register(layout, step)]))
            else:
                for n in range(lanes):
                    place = self.register(layout, step ^ image(move.vector, n))
                    here.insert(nv.StoreOp(here.value(nv.ExtractOp(loaded, n)), target, [place]))
        return target

    def multiply(self, unrolls: bool) -> None:
        """Adds the products of all of the nest's K."""
        nest, build, layout = self.nest, self.build, self.layout
        bits = lane_dtype(nest.a.type).width()
        rows, columns = (
            layout.shape[0] // fragments.MMA_ROWS,
            layout.shape[1] // fragments.MMA_COLUMNS,
        )
        of_a, of_b = (
            make(layout, nest.depth, bits) for make in (fragments.operand_a, fragments.operand_b)
        )

        def fragment(buffer: SSAValue, number: SSAValue, lanes: int) -> SSAValue:
            first = build.here.apply(nv.MulOp, number, lanes)
            return build.here.value(nv.LoadOp(buffer, [first], lanes))

        def step(k: SSAValue, _: Sequence[SSAValue]) -> Sequence[SSAValue]:
            corner = {**self._corner, K: build.here.apply(nv.MulOp, k, nest.depth)}
            a = self._read(nest.a, (M, K), of_a, corner, "a")
            b = self._read(nest.b, (K, N), of_b, corner, "b")
            with build.each(bits_of(rows - 1), "m") as m:
                left = fragment(a, build.number(m), nest.depth // 2)
                with build.each(bits_of(columns - 1), "n") as n:
                    here, right = build.here, fragment(b, build.number(n), nest.depth // 4)
                    at = [
                        build.number((m.mapped(lambda i: i * columns) ^ n).mapped(lambda i: 4 * i))
                    ]
                    so_far = here.value(nv.LoadOp(self.sums, at, 4), "so_far")
                    here.insert(
                        nv.StoreOp(here.value(nv.MmaOp(left, right, so_far)), self.sums, at)
                    )
            return ()

        build.fold(nest.sizes[K] // nest.depth, "k", (), step, _UNROLLED_STEPS if unrolls else 1)

    def finish(self, thread: SSAValue, corner: Iteration) -> None:
        """Runs the epilogue on each element. Its last store moves pairs, where it can."""
        nest, build, layout = self.nest, self.build, self.layout
        window = window_of(nest, nest.epilogue[-1], (M, N)) if nest.epilogue else None
        store = window.op if window and isinstance(window.op, nv.StoreOp) else None
        pair = self._move(window, (M, N), layout).vector[:1] if store else ()
        pair = pair if pair == layout.register[:1] else ()
        with build.each(without(layout, pair).register) as step:
            here, made = build.here, list[list[SSAValue]]()
            for at in (step ^ basis for basis in (0, *pair)):
                result = here.value(nv.LoadOp(self.sums, [self.register(layout, at)]), "sum")
                own = Linear(((thread, layout.thread),)) ^ at
                element = self.element((M, N), layout.shape, corner, own)
                ops = nest.epilogue[:-1] if pair else nest.epilogue
                values = nest.finish(here, ops, element, result)
                made.append([values.get(v, v) for v in store.operands] if store else [])
            if pair:
                (first, buffer, *indices), (second, *_) = made
                both = here.value(nv.ConstructOp([first, second], VectorType(first.type, [2])))
                here.insert(nv.StoreOp(both, buffer, indices))
