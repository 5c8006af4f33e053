"""The two ways in which C++ holds a vector: as an array of lanes, or packed into bits."""

from collections.abc import Iterable

from xdsl.ir import Attribute

from ..dialect import layout_of
from ..dialect.numerics.dtypes import lane_count, lane_dtype, packed_dtype


class Lanes:
    """`Array`, which also holds `!nv.array`."""

    empty = ""
    """What follows the name of a variable that is then filled lane by lane."""
    pair_alignment = 4

    def type_name(self, vector: Attribute, index_bits: int) -> str:
        dtype = lane_dtype(vector)
        aligned = layout_of(vector, index_bits).alignment * 8 // dtype.width(index_bits)
        return f"Array<{dtype.cuda}, {lane_count(vector)}, {aligned}>"

    def made_of(self, type: str, elements: Iterable[str]) -> str:
        return f"{type}{{{{{', '.join(elements)}}}}}"

    def assignment(self, variable: str, lane: str, value: str) -> str:
        return f"{variable}[{lane}] = {value};"

    def pair(self, variable: str, lane: str, is_target: bool) -> str:
        """Two lanes, as an x2 helper takes them."""
        return f"&{variable}[{lane}]"


class PackedLanes(Lanes):
    empty = " = {}"
    pair_alignment = 1

    def type_name(self, vector: Attribute, index_bits: int) -> str:
        alignment = layout_of(vector).alignment
        return f"Packed<{lane_dtype(vector).cuda}, {lane_count(vector)}, {alignment}>"

    def made_of(self, type: str, elements: Iterable[str]) -> str:
        return f"{type}::of({{{', '.join(elements)}}})"

    def assignment(self, variable: str, lane: str, value: str) -> str:
        return f"{variable}.set({lane}, {value});"

    def pair(self, variable: str, lane: str, is_target: bool) -> str:
        return f"{variable}.{'pairToSet' if is_target else 'pair'}({lane})"


_PLAIN, _PACKED = Lanes(), PackedLanes()


def lanes_of(type: Attribute) -> Lanes:
    return _PLAIN if packed_dtype(type) is None else _PACKED
