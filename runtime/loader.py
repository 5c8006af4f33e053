"""Takes a program from the cache, or else compiles it and puts it there.

An entry is keyed on the input, and holds all that a call needs. So a hit imports neither the
reader, the passes nor the emitter, until a fault or a profile needs the IR. Each variant is loaded
when it is first called, as a program of its own with an entry of its own.
"""

import contextlib
import os
import pickle
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import sha256
from inspect import currentframe
from itertools import takewhile
from threading import RLock, get_ident
from traceback import walk_stack
from typing import TYPE_CHECKING, Any, NamedTuple

from ..dialect import KernelAbi
from ..dialect.abi.specialization import Family, Key
from .compile.backend import Backend, Code, Lowered, merged_abi
from .compile.cache import Cache
from .compile.inputs import Input, NamedText, parsed
from .compile.keys import has_only_known_dialects, input_key, was_edited_since_import
from .compile.units import Jobs, kernel_count, split
from .compile.variants import Variants
from .errors import CompileError, MissingDependency
from .launch.devices import DeviceModule
from .launch.steps import HostCode

if TYPE_CHECKING:
    from ..lowering import CudaOptions
    from .compile.rescheduling import Rescheduler
    from .compile.source import ParsedProgram

# Of a larger library of kernels, most are not called, and each is prepared when it is.
_MOST_LAUNCHERS = 8
_recording = RLock()


class Settings(NamedTuple):
    """As `load` takes them."""

    arch: str | None
    index_bits: int | None
    fast_math: bool
    fold: bool
    lineinfo: bool
    variants: bool
    scheduled: bool
    """Whether kernels get their scheduled variants, even without `variants`."""
    tunes: bool = False
    """Whether host functions leave each launch to the library, which chooses its schedule."""
    tf32: bool = False


@dataclass(frozen=True)
class Image:
    """A compiled program as plain data."""

    arch: str
    index_bits: int
    families: Mapping[str, Family]
    failures: Mapping[str, CompileError]
    warnings: Sequence[Warning]
    codes: Sequence[Code] = ()
    """One for each unit."""
    hosts: Sequence[HostCode] = ()
    globals: Mapping[str, bytes] = field(default_factory=dict[str, bytes])
    launchers: Mapping[str, HostCode] = field(default_factory=dict[str, HostCode])
    """Of kernels that callers launch."""
    deferred: Mapping[str, KernelAbi] = field(default_factory=dict[str, KernelAbi])
    """The signatures of the kernels that are compiled when a call first takes them."""
    variants: Mapping[str, tuple[str, ...]] = field(default_factory=dict[str, tuple[str, ...]])
    """Those of each kernel that is compiled apart from them."""

    @property
    def abi(self) -> dict[str, KernelAbi]:
        """Of a deferred kernel it has only the signature."""
        abi = {**merged_abi(self.codes), **self.deferred}
        return abi | {name: replace(abi[name], variants=v) for name, v in self.variants.items()}


class _Converted(NamedTuple):
    variants: Variants
    options: "CudaOptions"
    is_cacheable: bool


class _Part(NamedTuple):
    """A deferred kernel, or with a key the member of a specialised one."""

    whole: "Loader"
    name: str
    key: Key | None
    make: "Callable[[], ParsedProgram] | None" = None
    """For a kernel that the whole does not have. Its name must tell it from all others."""


class Loader:
    def __init__(
        self,
        source: Input,
        settings: Settings,
        backend: Backend,
        cache: Cache,
        part: _Part | None = None,
    ) -> None:
        self._source, self._settings, self._backend, self.cache = source, settings, backend, cache
        self._part = part
        self._lock = RLock()
        self._converted: _Converted | None = None
        self._units: list[ParsedProgram] = []
        self._lowered: dict[int, Lowered] = {}
        self._lowered_early: dict[str, Callable[[], Lowered]] = {}

    def load(self) -> tuple[Image, DeviceModule]:
        image, units = self.load_units()
        return image, self._backend.module(units, image.arch, image.index_bits)

    def load_units(self) -> tuple[Image, list[Any]]:
        key = self.key()
        if key and (entry := self.cache.read(key)):
            image: Image = pickle.loads(entry)
            _warn(image.warnings)
            units = self._restore(image.codes)
        else:
            image, units = self._compile(records_warnings=key is not None)
            if key and self._convert().is_cacheable and key == self.key():
                self._store(key, image)
        return image, units

    def part(
        self, name: str, key: Key | None = None, make: "Callable[[], ParsedProgram] | None" = None
    ) -> "Loader":
        part = _Part(self, name, key, make)
        return Loader(self._source, self._settings, self._backend, self.cache, part)

    def rescheduler(self) -> "Rescheduler":
        """It has a copy of the program of its own, since lowering changes ours."""
        from .compile.rescheduling import Rescheduler

        variants, options, _ = self._convert()
        if (part := self._part) and part.key is not None:
            program = part.whole._convert().variants.only(part.name, part.key)
        else:
            program = parsed(self._source)
            program.convert(options.index_bits, prefers_kernels=False, makes_tiles=False)
        return Rescheduler(
            variants.like(program), options.arch, options.index_bits, self._settings.tf32
        )

    @cached_property
    def identity(self) -> str:
        """A digest of the program and its settings. Unlike `key`, any installation has the same."""
        source = self._source
        if part := self._part:
            described = part.whole.identity, part.name, *map(str, part.key or ())
        elif isinstance(source, NamedText):
            described = source.data, self._settings
        else:
            described = str(getattr(source, "module", source)), self._settings
        return sha256(ascii(described).encode()).hexdigest()

    def signature(self, kernel: str) -> KernelAbi:
        """Of a specialised kernel, none of whose members is compiled for this."""
        return self._convert().variants.signature(kernel)

    def key(self) -> list[str] | None:
        if part := self._part:
            return (key := part.whole.key()) and [
                *key,
                ascii((part.name, *map(str, part.key or ()))),
            ]
        if not (self.cache.limit and isinstance(self._source, NamedText)):
            return None
        try:
            # NVRTC makes the files of a line table absolute.
            folder = os.getcwd() if self._settings.lineinfo else ""
            own = ["program", ascii((*self._settings, folder)), *self._backend.key()]
        except MissingDependency:
            return None  # An error in the program comes first.
        return (text := input_key(self._source)) and own + text

    def _convert(self) -> _Converted:
        from ..lowering.options import DEFAULT_ARCH
        from .compile.compiler import options_for

        with self._lock:
            if self._converted is None and (part := self._part):
                whole = part.whole._convert()
                variants, options, name = whole.variants, whole.options, part.name
                if part.key is not None:
                    program = variants.only(name, part.key)
                else:
                    program = part.make() if part.make else variants.alone(name)
                own = Variants(
                    program, options.index_bits, options.variants, self._settings.scheduled
                )
                self._converted = whole._replace(variants=own)
            elif self._converted is None:
                program, (arch, bits, fast_math, fold, lines, for_all, scheduled, _, tf32) = (
                    parsed(self._source),
                    self._settings,
                )
                is_cacheable = program.lines is not None and has_only_known_dialects(program.module)
                options = options_for(
                    program,
                    arch or DEFAULT_ARCH,
                    bits,
                    fast_math,
                    fold=fold,
                    lineinfo=lines,
                    variants=for_all,
                )
                program.convert(options.index_bits, prefers_kernels=False, tf32=tf32)
                variants = Variants(program, options.index_bits, for_all, scheduled)
                self._converted = _Converted(variants, options, is_cacheable)
            return self._converted

    # A miss

    def _compile(self, records_warnings: bool) -> tuple[Image, list[Any]]:
        from .host_functions import global_data, host_codes

        issued: list[Warning] = []
        record = partial(_recorded, issued) if records_warnings else nullcontext
        with record():
            variants, options, _ = self._convert()
            program, bits, others = variants.program, options.index_bits, variants.others()
            for name in variants.lowered_early:
                self._lowered_early[name] = self._backend.lower(variants.alone(name), options)
                self._backend.key()  # Raises if a compiler is missing.
        failures, deferred = {} if self._part else program.failures, variants.deferred
        orders = {name: abi.variants for name, abi in variants.separate.items() if abi.variants}
        image = Image(
            options.arch,
            bits,
            variants.families,
            failures,
            issued,
            deferred=deferred,
            variants=orders,
        )
        if others is None and not deferred:
            return image, []
        parts = split(others, self._backend.unit_size.count_for(others), bits) if others else []
        with closing(Jobs[tuple[Code, Any]]([*map(kernel_count, parts)])) as jobs:
            with record():
                for part in parts:
                    jobs.add(partial(self._finish, self._lower(part, options)))
            results = jobs.results()
        codes, units = [code for code, _ in results], [unit for _, unit in results]
        globals = dict(global_data(program, bits))
        image = replace(image, codes=codes, globals=globals)
        kept = image.abi if self._settings.tunes else deferred
        return replace(image, hosts=list(host_codes(program, image.abi, bits, kept))), units

    def _lower(self, unit: "ParsedProgram", options: "CudaOptions") -> Callable[[], Lowered]:
        early = self._part and self._part.whole._lowered_early.pop(self._part.name, None)
        return early or self._backend.lower(unit, options)

    def _finish(self, job: Callable[[], Lowered]) -> tuple[Code, Any]:
        lowered = job()
        return lowered.code, self._backend.load(lowered.code, lambda: lowered)

    def _store(self, key: Sequence[str], image: Image) -> None:
        from .host_functions import launcher_code

        if was_edited_since_import():
            return
        abi = image.abi
        later_parts = {name for kernel in abi.values() for name in kernel.then}
        firsts = [kernel for kernel in abi.values() if kernel.name not in later_parts]
        public = [k for k in firsts if not (k.private or k.family or k.stands_for)]
        launchers = {
            kernel.name: launcher_code(kernel, abi, image.index_bits, image.deferred)
            for kernel in (firsts[:1] if self._part else public[:_MOST_LAUNCHERS])
        }
        # An attribute of an unregistered dialect has a class that cannot be pickled.
        with suppress(pickle.PicklingError, AttributeError, RecursionError):
            self.cache.write(key, pickle.dumps(replace(image, launchers=launchers)))

    # A hit

    def _restore(self, codes: Sequence[Code]) -> list[Any]:
        with closing(Jobs[Any]([0] * len(codes))) as jobs:
            for number, code in enumerate(codes):
                lowered = partial(self._lower_again, number, len(codes))
                jobs.add(partial(self._backend.load, code, lowered))
            return jobs.results()

    def _lower_again(self, number: int, count: int) -> Lowered:
        with self._lock:
            variants, options, _ = self._convert()
            if not self._units and (others := variants.others()):
                self._units = split(others, count, options.index_bits)
            if number not in self._lowered:
                try:
                    self._lowered[number] = self._backend.lower(self._units[number], options)()
                except BaseException:
                    # The IR is half lowered, as after Ctrl-C.
                    self._converted, self._units = None, []
                    raise
            return self._lowered[number]


def _warn(issued: Sequence[Warning]) -> None:
    """At the line that called `load`."""
    inside = (os.path.dirname(__file__), contextlib.__file__)
    for warning in issued:
        files = (frame.f_code.co_filename for frame, _ in walk_stack(currentframe()))
        depth = sum(1 for _ in takewhile(lambda file: file.startswith(inside), files))
        warnings.warn(warning, stacklevel=depth + 1)


@contextmanager
def _recorded(issued: list[Warning]) -> Generator[None]:
    """Adds this thread's warnings, even those that are ignored here. All are issued at the end."""
    caught: list[tuple[int, Any, str, int]] = []

    def catch(message: Warning | str, category: object, file: str, line: int, *_: object) -> None:
        caught.append((get_ident(), message, file, line))

    try:
        with _recording, warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = catch  # pyright: ignore[reportAttributeAccessIssue]
            yield
    finally:
        for thread, warning, file, line in caught:
            if thread == get_ident() and isinstance(warning, UserWarning):
                issued.append(warning)
                _warn([warning])
            else:
                warnings.warn_explicit(warning, None, file, line)
