"""The result of lowering."""

from collections.abc import Mapping, Sequence
from typing import Self

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntAttr, StringAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...abi.alignment import can_transpose, transposed_type, variant_types
from ...abi.records import KernelAbi
from ...arch import ARCHS
from ...errors import OpError, either
from ...types.attributes import TextAttr, parse_optional_text, quote


@irdl_op_definition
class CudaSourceOp(IRDLOperation):
    """A module's device code as CUDA, with what a host needs to launch each kernel.

    It names the functions that it holds, then gives each kernel's ABI and the lines of source.

    Example:
        nv.cuda_source arch(sm_90) index_bits(64) functions(@idle) {
          kernel {name = "idle", lowest_arch = "sm_75", parameter_bytes = 0 : i64}
          "extern \\"C\\" __global__ void idle() {"
          "}"
        }
    """

    name = "nv.cuda_source"

    text = prop_def(TextAttr)
    arch = prop_def(StringAttr)
    index_bits = prop_def(IntAttr)
    functions = prop_def(ArrayAttr[TextAttr])
    kernels = prop_def(ArrayAttr[DictionaryAttr])

    def __init__(
        self,
        text: str,
        arch: str,
        index_bits: int,
        functions: Sequence[str],
        kernels: Sequence[KernelAbi],
    ) -> None:
        super().__init__(
            properties={
                "text": TextAttr(text if text.endswith("\n") or not text else text + "\n"),
                "arch": StringAttr(arch),
                "index_bits": IntAttr(index_bits),
                "functions": ArrayAttr(map(TextAttr, functions)),
                "kernels": ArrayAttr(kernel.to_attribute() for kernel in kernels),
            }
        )

    @property
    def abi(self) -> dict[str, KernelAbi]:
        """Each kernel's ABI, by name."""
        return {kernel.name: kernel for kernel in map(KernelAbi.from_attribute, self.kernels)}

    def verify_(self) -> None:
        try:
            kernels = self.abi.values()
        except ValueError as error:
            raise OpError(self, f"a kernel's ABI is damaged: {error}") from None
        for arch in (self.arch.data, *(kernel.lowest_arch for kernel in kernels)):
            if arch not in ARCHS:
                raise OpError(self, f"the architecture must be {either(ARCHS)}, not '{arch}'")
        names = {kernel.name for kernel in kernels}
        for name in (name for kernel in kernels for name in kernel.then if name not in names):
            raise OpError(self, f"a kernel is to be followed by @{name}, which is missing")
        if self.index_bits.data not in (32, 64):
            raise OpError(self, f"index_bits must be 32 or 64, not {self.index_bits.data}")
        self._verify_variants({kernel.name: kernel for kernel in kernels})

    def _verify_variants(self, kernels: Mapping[str, KernelAbi]) -> None:
        for general in kernels.values():
            for name in general.variants:
                if (fast := kernels.get(name)) is None:
                    raise OpError(self, f"@{general.name} has a variant @{name}, which is missing")
                if (
                    not _takes_views_of(fast, general)
                    or fast.stands_for != general.name
                    or fast.variants
                ):
                    raise OpError(self, f"@{name} does not stand for @{general.name}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("arch")
        with parser.in_parens():
            arch = parser.parse_identifier()
        parser.parse_keyword("index_bits")
        with parser.in_parens():
            index_bits = parser.parse_integer(allow_boolean=False)
        parser.parse_keyword("functions")
        names = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_symbol_name)
        kernels: list[DictionaryAttr] = []
        lines: list[str] = []
        with parser.in_braces():
            while parser.parse_optional_keyword("kernel"):
                kernels.append(DictionaryAttr(parser.parse_optional_attr_dict()))
            while (line := parse_optional_text(parser)) is not None:
                lines.append(line + "\n")
        op = cls("".join(lines), arch, index_bits, [name.data for name in names], ())
        op.kernels = ArrayAttr(kernels)
        op.attributes.update(parser.parse_optional_attr_dict())
        return op

    def print(self, printer: Printer) -> None:
        def print_name(name: TextAttr) -> None:
            printer.print_symbol_name(StringAttr(name.data))

        printer.print_string(
            f" arch({self.arch.data}) index_bits({self.index_bits.data}) functions"
        )
        with printer.in_parens():
            printer.print_list(self.functions, print_name)
        printer.print_string(" {")
        with printer.indented():
            for kernel in self.kernels:
                printer.print_string("\nkernel ")
                printer.print_attribute(kernel)
            for line in self.text.data.removesuffix("\n").split("\n") if self.text.data else ():
                printer.print_string(f"\n{quote(line)}")
        printer.print_string("\n}")
        printer.print_op_attributes(self.attributes)


def _takes_views_of(fast: KernelAbi, general: KernelAbi) -> bool:
    pairs = [(a.type, b.transposed) for a, b in zip(general.given, fast.given, strict=False)]
    if len(general.given) != len(fast.given) or not all(can_transpose(*pair) for pair in pairs):
        return False
    types = variant_types([transposed_type(*pair) for pair in pairs], fast.conditions.aligned)
    return types == [argument.type for argument in fast.given]
