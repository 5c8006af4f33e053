"""What the functions of one module share while they are emitted."""

from collections.abc import Sequence

from xdsl.ir import Operation

from ..analysis.buffer_uses import BufferUses
from ..analysis.indices.ranges import Ranges
from ..dialect import Arch, KernelOp, OpError
from ..dialect.traversal import symbol_name
from ..dialect.types.layout import is_memref
from .helpers import OWN_NAMESPACE, library
from .names import PTX_PARAMETER, Names, global_name_problem
from .options import CudaOptions
from .probes import Probes
from .type_names import TypeNames


class ModuleContext:
    def __init__(
        self, functions: Sequence[Operation], options: CudaOptions, probes: Probes
    ) -> None:
        self.options = options
        self.probes = probes
        self.arch = Arch.named(options.arch)
        self.functions = {symbol_name(function): function for function in functions}
        self.buffers = BufferUses(self.functions, options.index_bits)
        self.ranges = Ranges(options.index_bits)
        self.taken = library().top_level_names | set(options.namespace.split("::"))
        """Names that a variable must not hide."""
        if not options.helpers:
            self.taken.add(OWN_NAMESPACE)
        self.function_names = self._name_functions()
        self.taken.update(self.function_names.values())
        self.types = TypeNames(options.index_bits, self.taken, probes.is_cpu, options.helpers)

    def _name_functions(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for name, function in self.functions.items():
            if isinstance(function, KernelOp):
                self._check_kernel_name(name, function)
                names[name] = name
        # The host never looks a device function up, so one with an unusable name is renamed.
        free = Names(self.taken, set(names), _GlobalNames())
        return names | {name: free.fresh(name) for name in self.functions if name not in names}

    def _check_kernel_name(self, name: str, kernel: KernelOp) -> None:
        problem = global_name_problem(name)
        # A helper on scalars and a kernel on buffers overload each other without harm.
        overloads = library().is_function(name) and any(is_memref(a.type) for a in kernel.args)
        if problem is None and name in self.taken and not overloads:
            problem = "the generated source uses that name"
        if (owner := PTX_PARAMETER.fullmatch(name)) and owner[1] in self.functions:
            problem = "PTX gives that name to another kernel's parameter"
        if problem:
            raise OpError(kernel, f"a kernel cannot be named '{name}': {problem}; rename it")


class _GlobalNames:
    def __contains__(self, name: object) -> bool:
        return global_name_problem(str(name)) is not None
