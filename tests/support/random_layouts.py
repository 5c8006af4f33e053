"""Random register layouts, and pairs of them that take each kind of conversion."""

from math import prod

from xdsl_nv.dialect import LinearLayout


def _layout(shape, register, thread):
    layout = LinearLayout(shape, tuple(register), tuple(thread[:5]), tuple(thread[5:]))
    assert layout.problem() is None
    return layout


def _bits(shape):
    return [1 << n for n in range(prod(shape).bit_length() - 1)]


def random_layout(rng, shape, warps):
    """In a third of them, lanes or warps hold copies although the tile has enough elements."""
    bits, places = _bits(shape), 4 + warps.bit_length()
    rng.shuffle(bits)
    used = min(places - rng.choice([0, 0, 0, 0, 1, 2]), len(bits))
    thread = bits[:used] + [0] * (places - used)
    rng.shuffle(thread)
    return _layout(shape, bits[used:], thread)


def _swapped(rng, layout, count, among):
    """Trades the bases at random places, counted from the first register."""
    bases, registers = [*layout.register, *layout.thread], len(layout.register)
    for _ in range(count):
        one, other = rng.choice(among), rng.choice(among)
        bases[one], bases[other] = bases[other], bases[one]
    return _layout(layout.shape, filter(None, bases[:registers]), bases[registers:])


def random_pair(rng, shape, warps, kind):
    """The second differs from the first in its "registers", within a "warp", or "anywhere"."""
    source = random_layout(rng, shape, warps)
    if kind == "anywhere":
        return source, random_layout(rng, shape, warps)
    places = len(source.register) + 5 * (kind == "warp")
    return source, _swapped(rng, source, rng.randint(2, 8) if places else 0, range(places))


def matrix_pair(rng, shape, warps, element_bytes, is_transposed):
    """One layout has 16 bytes in a thread, which the other spreads as a row of `ldmatrix`."""
    bits, places = _bits(shape), 4 + warps.bit_length()
    count = (16 // element_bytes).bit_length() - 1
    row, rest = bits[:count], bits[count:]
    rng.shuffle(rest)
    wide = _layout(shape, row + rest[places:], rest[:places])
    while True:
        rng.shuffle(rest)
        if is_transposed:
            thread, register = rest[:2] + row + rest[2 : places - 3], rest[places - 3 :]
        else:
            thread, register = row[-2:] + rest[: places - 2], row[:-2] + rest[places - 2 :]
        if tuple(thread[5:]) != wide.warp:
            return wide, _layout(shape, register, thread)
