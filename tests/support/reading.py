"""Compares what two texts were read as."""

from xdsl_nv.dialect.errors import name_of
from xdsl_nv.syntax.parser import parse


def outline(root):
    """A line for each op and block, with values and blocks by number."""
    numbers = {}
    for op in root.walk():
        blocks = [block for region in op.regions for block in region.blocks]
        for each in (*op.results, *blocks, *(a for block in blocks for a in block.args)):
            numbers[each] = len(numbers)

    def entries(dictionary):
        return sorted((key, str(value)) for key, value in dictionary.items() if key != "op_name__")

    return [
        (
            name_of(op),
            type(op),
            [numbers.get(each) for each in (*op.operands, *op.successors)],
            [*map(str, op.result_types)],
            entries(op.properties),
            entries(op.attributes),
            [[([*map(str, b.arg_types)], len(b.ops)) for b in r.blocks] for r in op.regions],
        )
        for op in root.walk()
    ]


def assert_read_alike(text, *others):
    expected = outline(parse(text, "first"))
    for other in others:
        for found, wanted in zip(outline(parse(other, "other")), expected, strict=True):
            assert found == wanted, f"{found}\n{wanted}"
