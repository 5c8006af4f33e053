"""Random tile programs, each built as a kernel and also run by NumPy.

One seeded script drives both. All values are small integers, which every dtype holds exactly.
"""

import random
from math import prod

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType

from xdsl_nv import dialect as nv
from xdsl_nv.dialect import builder as b
from xdsl_nv.runtime import ir_type

FP8, BF16, I4 = ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16, ml_dtypes.int4
STORED = [np.int8, np.int16, np.int32, np.int64, np.float16, BF16, np.float32, np.float64, FP8]
FACTORS = [np.float16, BF16, BF16, FP8, np.int8, np.float32, np.float64, np.int32]
INPUTS, OUTPUTS, MODULUS = 3, 4, 7


class Kernel:
    """The script's operations, as the builder does them."""

    def __init__(self, builder):
        self.k = builder

    load, store, gather, scatter = map(staticmethod, (b.load, b.store, b.gather, b.scatter))
    where, concatenate, arange = map(staticmethod, (b.where, b.concatenate, b.arange))
    broadcast_to, dot = staticmethod(b.broadcast_to), staticmethod(b.dot)

    def cast(self, tile, dtype):
        return tile.to(ir_type(np.dtype(dtype)))

    def add_to(self, array, indices, value):
        b.atomic("add", array, indices, value)

    def scan_maps(self, factors, terms, axis, reverse):
        return b.scan([factors, terms], axis, compose, reverse)[1]

    def loop(self, count, step, initial, body):
        variables = [self.k.variable(value) for value in initial]
        with self.k.loop(0, count * step, step) as counter:
            results = body(counter, [variable.get() for variable in variables])
            for variable, result in zip(variables, results, strict=True):
                variable.set(result)
        return [variable.get() for variable in variables]

    def branch(self, condition, value, then):
        variable = self.k.variable(value)
        with self.k.if_(condition):
            variable.set(then())
        return variable.get()


class Reference:
    where, concatenate, arange = map(staticmethod, (np.where, np.concatenate, np.arange))
    broadcast_to = staticmethod(np.broadcast_to)

    def cast(self, tile, dtype):
        return np.asarray(tile).astype(np.int64)

    def dot(self, x, y, c):
        return x @ y + c

    @staticmethod
    def _window(indices, shape):
        grid = [0] * (len(indices) - len(shape)) + list(np.indices(shape))
        return tuple(start + each for start, each in zip(indices, grid, strict=True))

    @staticmethod
    def _inside(array, indices, mask, shape=()):
        *at, _ = np.broadcast_arrays(*indices, np.zeros(shape))
        tests = [(each >= 0) & (each < size) for each, size in zip(at, array.shape, strict=True)]
        keep = np.all(tests, 0) & (True if mask is None else mask)
        return tuple(each[keep] for each in at), keep

    def gather(self, array, indices, mask=None, fill=None):
        at, keep = self._inside(array, indices, mask)
        result = np.full(keep.shape, fill or 0, np.int64)
        result[keep] = array[at].astype(np.float64)
        return result

    def load(self, array, indices, shape, mask=None, fill=None):
        return self.gather(array, self._window(indices, shape), mask, fill)

    def scatter(self, array, indices, value, mask=None):
        at, keep = self._inside(array, indices, mask, value.shape)
        array[at] = value[keep].astype(np.float64).astype(array.dtype)

    def store(self, array, indices, value, mask=None):
        self.scatter(array, self._window(indices, value.shape), value, mask)

    def add_to(self, array, indices, value):
        at, keep = self._inside(array, indices, None, value.shape)
        np.add.at(array, at, value[keep])

    def scan_maps(self, factors, terms, axis, reverse):
        factors, terms = (
            np.moveaxis(a, axis, 0)[:: -1 if reverse else 1] for a in (factors, terms)
        )
        so_far, results = (1, 0), []
        for pair in zip(factors, terms, strict=True):
            results.append((so_far := compose(so_far, pair))[1])
        return np.moveaxis(np.array(results[:: -1 if reverse else 1]), 0, axis)

    def loop(self, count, step, initial, body):
        for counter in range(0, count * step, step):
            initial = body(counter, initial)
        return initial

    def branch(self, condition, value, then):
        return then() if condition else value


def compose(first, then):
    """Affine maps modulo a prime: associative, and not commutative."""
    return first[0] * then[0] % 251, (first[1] * then[0] + then[1]) % 251


class Script:
    def __init__(self, seed, run, arrays, count, most):
        self.random, self.run, self.count, self.most = random.Random(seed), run, count, most
        self.inputs, self.outputs, self.totals = arrays[:INPUTS], arrays[INPUTS:-1], arrays[-1]
        self.pool, self.offset = [], 0

    def child(self, seed, offset=0):
        """For a body, which the reference runs any number of times."""
        script = Script(seed, self.run, [*self.inputs, None], self.count, self.most)
        script.pool, script.offset = list(self.pool), offset
        return script

    def shape(self):
        while True:
            shape = tuple(
                1 << self.random.randint(0, 7) for _ in range(self.random.choice([1, 2, 2, 2, 3]))
            )
            if prod(shape) <= self.most:
                return shape

    def small(self, tile):
        """Back to -3 to 3, in some dtype."""
        wrapped = self.run.cast(tile, np.int32) % MODULUS - 3
        return self.run.cast(wrapped, self.random.choice([*STORED, I4]))

    def wide(self, tile):
        return self.run.cast(tile, np.int32)

    def axis_of(self, shape, axis):
        sides = [side if n == axis else 1 for n, side in enumerate(shape)]
        return self.run.arange(shape[axis]).reshape(sides)

    def origin(self, rank):
        pick = self.random.choice
        return [pick([0, 1]), pick([0, 0, -3, 5, 16]), pick([0, 0, 16, -16, 3, -5])][-rank:]

    def mask(self, shape):
        kind, axis = self.random.randrange(6), self.random.randrange(len(shape))
        if kind == 0:
            mask = self.axis_of(shape, axis) + self.random.randint(-2, 2) < self.count * 9
        elif kind == 1:
            mask = self.axis_of(shape, 0) >= self.axis_of(shape, len(shape) - 1) - self.count
        elif kind == 2:
            mask = self.wide(self.load(shape, is_plain=True)) > 0
        return self.run.broadcast_to(mask, shape) if kind < 3 else None

    def load(self, shape, is_plain=False, array=None):
        array = self.random.choice(self.inputs) if array is None else array
        at, mask = self.origin(3), None if is_plain else self.mask(shape)
        at[self.random.choice([1, 2])] += self.offset
        fill = self.random.choice([None, None, None, 2])
        if is_plain or self.random.random() < 0.7:
            return self.run.load(array, tuple(at), shape, mask, fill)
        rows = self.wide(self.load((*shape[:-1], 1), is_plain=True)) * 5 + at[1]
        columns = self.axis_of(shape, len(shape) - 1) * self.random.choice([1, 1, 1, -1, 2]) + at[2]
        at = at[0], *(self.run.broadcast_to(each, shape) for each in (rows, columns))
        return self.run.gather(array, at, mask, fill)

    def tile(self, shape=None):
        fitting = [tile for tile in self.pool if shape is None or prod(tile.shape) == prod(shape)]
        if fitting and self.random.random() < 0.8:
            tile = self.random.choice(fitting[-4:])
            return tile if shape in (None, tile.shape) else tile.reshape(shape)
        return self.load(shape or self.shape())

    def step(self, is_nested=False):
        steps = [self.arithmetic, self.arithmetic, self.rearranged, self.rearranged, self.reduced]
        steps += [self.scanned, self.product, *[self.looped, self.branched] * (not is_nested)]
        self.pool.append(self.random.choice(steps)())

    def arithmetic(self):
        x, dtype = self.tile(), self.random.choice(STORED[:-1])
        shape = tuple(self.random.choice([side, side, 1]) for side in x.shape)
        x, y = (self.run.cast(each, dtype) for each in (x, self.tile(shape)))
        kind = self.random.randrange(3)
        if kind == 0:
            return self.run.where(self.axis_of(x.shape, 0) % 3 == 1, x, y)
        return self.small(x * y + x if kind == 1 else self.wide(x - y) + self.axis_of(x.shape, 0))

    def rearranged(self):
        x, pick = self.tile(), self.random
        axis, kind = pick.randrange(len(x.shape)), pick.randrange(4)
        if kind == 0:
            return x.transpose(pick.sample(range(len(x.shape)), len(x.shape)))
        if kind == 1 and prod(x.shape) < self.most:
            return self.run.concatenate([self.wide(x), self.wide(self.tile(x.shape))], axis)
        if kind == 2:
            side = max(x.shape[axis] >> pick.randint(1, 2), 1)
            start = pick.randrange(0, x.shape[axis], side)
            return x[(*[slice(None)] * axis, slice(start, start + side))]
        rows = 1 << pick.randint(0, prod(x.shape).bit_length() - 1)
        return x.reshape((rows, prod(x.shape) // rows))

    def reduced(self):
        x = self.run.cast(self.tile(), self.random.choice([np.int32, np.float32, np.float16]))
        axis, name = (
            self.random.randrange(len(x.shape)),
            self.random.choice(["sum", "max", "argmin"]),
        )
        if self.random.random() < 0.2:
            return self.small(self.wide(x) + self.wide(x).sum())
        result = getattr(self.wide(x) if name == "sum" else x, name)(axis=axis, keepdims=True)
        return self.small(
            self.wide(result) + self.wide(x) if self.random.random() < 0.5 else result
        )

    def scanned(self):
        x = self.wide(self.tile())
        axis, reverse = self.random.randrange(len(x.shape)), self.random.random() < 0.5
        return self.small(
            self.run.scan_maps(x + 5, self.wide(self.tile(x.shape)) + 3, axis, reverse)
        )

    def factor(self, shape, array, dtype):
        is_turned = self.random.random() < 0.4
        shape = shape[::-1] if is_turned else shape
        is_loaded = array is not None and self.random.random() < 0.8
        tile = (
            self.load(shape, array=array) if is_loaded else self.run.cast(self.tile(shape), dtype)
        )
        return tile.T if is_turned else tile

    def product(self):
        while True:
            m, n, k = (self.random.choice([1, 4, 8, 16, 16, 32, 32, 64, 64, 128]) for _ in range(3))
            if max(m * n, m * k, n * k) <= self.most:
                break
        which, seed = self.random.randrange(INPUTS), self.random.random()
        dtype = self.dtypes[which] if self.dtypes[which] in FACTORS else self.random.choice(FACTORS)
        array = self.inputs[which] if dtype is self.dtypes[which] else None
        total = {np.float64: np.float64, np.int8: np.int32, np.int32: np.int32}.get(
            dtype, np.float32
        )
        initial = self.run.cast(self.tile((m, n)), total)

        def body(counter, carried):
            inner = self.child(seed, counter)
            factors = inner.factor((m, k), array, dtype), inner.factor((k, n), array, dtype)
            return [self.run.dot(*factors, carried[0])]

        if self.random.random() < 0.4:
            return self.small(body(self.offset, [initial])[0])
        return self.small(self.run.loop(self.count, 16, [initial], body)[0])

    def looped(self):
        x, seed = self.wide(self.tile()), self.random.random()

        def body(counter, carried):
            inner = self.child(seed, counter)
            inner.pool += carried
            inner.step(is_nested=True)
            new = inner.wide(inner.small(inner.wide(inner.tile(x.shape)) + carried[1]))
            return inner.random.choice([[new, carried[0]], [carried[1], new], carried[::-1]])

        first, second = self.run.loop(self.count, 16, [x, self.wide(self.tile(x.shape))], body)
        return self.small(first * 2 + second)

    def branched(self):
        x, seed = self.wide(self.tile()), self.random.random()

        def then():
            inner = self.child(seed)
            inner.step(is_nested=True)
            return inner.wide(inner.tile(x.shape))

        return self.run.branch(x.max() + self.count > self.random.randint(2, 8), x, then)

    def play(self, steps):
        for _ in range(steps):
            self.step()
        for array, tile in zip(self.outputs, self.pool[::-1], strict=False):
            mask, at = self.mask(tile.shape), self.origin(3)
            if self.random.random() < 0.75:
                self.run.store(array, tuple(at), tile, mask)
            else:
                order = self.run.arange(prod(tile.shape)).reshape(tile.shape)
                self.run.scatter(
                    array, (at[0], order // 64 * 3 % 128, order % 64 + at[2]), tile, mask
                )
        tile = self.wide(self.random.choice(self.pool))
        self.run.add_to(self.totals, (tile + self.axis_of(tile.shape, 0),), tile)


class RandomTileProgram:
    def __init__(self, seed, steps=4):
        pick = random.Random(f"arguments {seed}")
        self.name, self.seed, self.steps = f"k{seed}", seed, steps
        self.warps = pick.choice([None, None, 1, 2, 4, 4, 8])
        self.most, self.count = 1024 * (self.warps or 4), pick.choice([0, 1, 2, 3, 5, 6])
        self.dtypes = [pick.choice(STORED) for _ in range(INPUTS + OUTPUTS)] + [np.int32]
        columns = pick.choice([48, 80, 144, 37])
        self.shapes = [(2, pick.choice([70, 131]), columns) for _ in self.dtypes[1:]] + [(9,)]

    def _play(self, run, arrays, count):
        Script.dtypes = self.dtypes
        Script(self.seed, run, arrays, count, self.most).play(self.steps)

    def kernel(self):
        types = {
            f"array{n}": MemRefType(ir_type(np.dtype(dtype)), [DYNAMIC_INDEX] * len(shape))
            for n, (dtype, shape) in enumerate(zip(self.dtypes, self.shapes, strict=True))
        }
        with b.KernelBuilder(self.name, **types, count=nv.DTYPES[9].type) as k:
            k.set_schedule(warps=self.warps)
            self._play(Kernel(k), k.args[:-1], k.args[-1])
        return k.op

    def arrays(self):
        rng = np.random.default_rng(self.seed)
        pairs = zip(self.shapes, self.dtypes, strict=True)
        return [
            rng.integers(-3, 4, shape).astype(np.float32).astype(dtype) for shape, dtype in pairs
        ]

    def expected(self):
        self._play(Reference(), arrays := self.arrays(), self.count)
        return arrays
