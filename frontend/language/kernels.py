"""The decorator, and calling what it gives."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial, update_wrapper
from hashlib import sha256
from inspect import Parameter, signature, unwrap
from itertools import chain, repeat
from threading import RLock
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypedDict, TypeVar, Unpack, overload

from xdsl.dialects.builtin import ModuleOp

from ... import runtime
from ...dialect import Schedule
from ...dialect.errors import either
from ...dialect.ops.kernel.op import Synchronization
from ...passes.collector import without_collections
from ...runtime.errors import ArgumentError, CompileError
from ...runtime.launch.views import HOST, Refusal
from ...runtime.tracing import Interface, Traceable, has_fakes, is_traced
from ...runtime.tuning.winners import budget_of
from .advice import KEYWORDS, LAUNCH_BY_SUBSCRIPT
from .building import Built, Properties, build
from .configs import Call, Choice, Config, Configs, first_that_compiles
from .guards import fingerprint
from .parameters import DESCRIBERS, QUICK_DESCRIBERS, is_constant
from .source import remember
from .startup import importing

if TYPE_CHECKING:
    from ...runtime.profile.report import Profile
    from ...runtime.tuning.schedules import Schedules


class Options(TypedDict, total=False):
    """Keywords of `kernel`, of `with_options` and of a call."""

    grid: int | tuple[int, ...] | None
    block: int | tuple[int, ...] | None
    shared: int | None
    stream: object
    rank: int
    ranks: int
    streams: int | None

    device: str | None
    """As for `load`. By default the GPU that the arrays are on, or else "cpu"."""
    arch: str | None
    index_bits: int | None
    fast_math: bool
    fmad: bool
    fold: bool
    checks: bool
    cache: bool
    lineinfo: bool
    variants: bool | None
    autotune: bool | float
    """As for `load`. With `tune`, it is on by default, and only the configs are tried."""
    tune: Sequence[Config] | None
    """The constants and schedules to try. It is no option of a call."""

    schedule: Schedule | None
    restrict: Collection[str]
    """The names of the arrays that overlap no other."""
    max_threads: int | None
    block_size: int | tuple[int, ...] | None
    """The only block that it may be launched with."""
    synchronization: Synchronization | None


_T = TypeVar("_T")
_LAUNCH = frozenset(("grid", "block", "shared", "stream", "rank", "ranks", "streams"))
_TO_CUDA = ("index_bits", "fast_math", "fmad", "fold", "lineinfo", "variants")
_PTX_ARCH = "sm_90a"
# Only the first compilation imports much.
_PAUSES = chain([importing], repeat(without_collections))
_MOST_KEYS, _MOST_VERSIONS = 1024, 8


class _Compiled(NamedTuple):
    is_current: Callable[[], bool]
    kernel: Any
    positions: list[int] | None
    """Of its arguments among the parameters that are not Const, unless it takes them all."""
    limits: list[tuple[int, str, range]]
    """The position, the name and the values of each int that takes a narrower type."""

    def misfit(self, values: Sequence[Any]) -> tuple[int, str, range] | None:
        for limit in self.limits:
            if not limit[2].start <= values[limit[0]] < limit[2].stop:
                return limit
        return None

    def passed(self, values: Sequence[Any]) -> Sequence[Any]:
        return values if self.positions is None else [values[n] for n in self.positions]


class PythonKernel(Traceable):
    """A function that is compiled when it is called, once for each kind of arguments."""

    def __init__(self, function: Callable[..., None], options: Options) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"@nv.kernel takes a Python function, not {function!r}")
        update_wrapper(self, function)
        self.function = function
        """As it was written. Without tiles and ids, Python can run it on NumPy's arrays."""
        inner = unwrap(function)
        remember(inner)
        self._options = _checked(function.__name__, options)
        self._launch = {name: value for name, value in options.items() if name in _LAUNCH}
        self._signature = signature(function)
        parameters = self._signature.parameters
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters.values()):
            raise TypeError(f"the kernel {function.__name__} cannot take *args or **kwargs")
        self._constants = [n for n, p in parameters.items() if is_constant(p, inner.__globals__)]
        self._others = [name for name in parameters if name not in self._constants]
        self._configs = None
        if (configs := options.get("tune")) is not None:
            self._configs = Configs(function.__name__, configs, self._signature, self._constants)
            parameters = self._configs.open_parameters
        binder = partial(_binder, function.__name__, parameters, self._constants)
        self._bind, self._bind_quickly = binder(DESCRIBERS), binder(QUICK_DESCRIBERS)
        self._repeats: dict[Hashable, list[tuple[_Compiled, Callable[[Any], bool]]]] = {}
        """The latest calls for each key that leaves the arrays out, which a repeat checks itself.

        There is one, or with configs one for each that has won.
        """
        self._compiled: dict[Hashable, list[_Compiled]] = {}
        self._interfaces: dict[Hashable, tuple[list[Callable[[], bool]], Interface]] = {}
        self._lock = RLock()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        """Runs it where its arrays are. Keywords that are not its parameters are `Options`."""
        if is_traced():
            return self._call_operator(arguments, keywords)
        key, values, options = self._bind_quickly(*arguments, **keywords)
        if options:
            key = key, *options, *map(fingerprint, options.values())
        is_latest = True
        for compiled, again in self._repeats.get(key, ()):
            is_fit = compiled.is_current() and not (compiled.limits and compiled.misfit(values))
            if is_fit and again(compiled.passed(values)):
                if not is_latest:
                    self._remember(key, compiled, again)
                return
            is_latest = False
        if has_fakes(values):
            return self._call_operator(arguments, keywords)
        compiled, values, launch = self._configured(arguments, keywords, may_tune=True)
        compiled.kernel(*values, **launch)
        if again := compiled.kernel.repeater(**launch):
            self._remember(key, compiled, again)

    def _remember(self, key: Hashable, compiled: _Compiled, again: Callable[[Any], bool]) -> None:
        if len(self._repeats) >= _MOST_KEYS:
            self._repeats.clear()
        earlier = self._repeats.get(key, ()) if self._configs else ()
        others = (each for each in earlier if each[0] is not compiled)
        self._repeats[key] = [(compiled, again), *others][:_MOST_VERSIONS]

    def _is_compiled_in(self, argument: int | str) -> bool:
        if isinstance(argument, int):
            return dict(enumerate(self._signature.parameters)).get(argument) in self._constants
        is_option = argument not in self._signature.parameters
        return argument not in _LAUNCH if is_option else argument in self._constants

    def _interface(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Interface:
        key, _, options = self._bound(arguments, keywords)
        key = key, *((n, fingerprint(v)) for n, v in options.items() if n not in _LAUNCH)
        known = self._interfaces.get(key)
        if known is None or not all(is_current() for is_current in known[0]):
            if len(self._interfaces) >= _MOST_KEYS:
                self._interfaces.clear()
            builds = self._every_build(arguments, keywords)
            tests = [built.is_current for built, _ in builds]
            known = self._interfaces[key] = tests, _interface_of(builds, self._signature.parameters)
        return known[1]

    def _every_build(self, arguments: Any, keywords: Any) -> list[tuple[Built, dict[str, Any]]]:
        """One for each config that may win."""
        if self._configs is None:
            return [self._built(arguments, keywords)]
        builds: list[tuple[Built, dict[str, Any]]] = []
        for choice in self._configs.choices(len(arguments), keywords):
            with suppress(CompileError):
                builds.append(self._built(arguments, choice.keywords))
        return builds or [
            self._with_first_config(partial(self._built, arguments), arguments, keywords)
        ]

    def __getitem__(self, grid: object) -> NoReturn:
        raise TypeError(LAUNCH_BY_SUBSCRIPT)

    def with_options(self, **options: Unpack[Options]) -> "PythonKernel":
        """The same function with other defaults. Keep it, since it compiles anew."""
        return PythonKernel(self.function, self._options | options)

    def module(self, /, *arguments: Any, **keywords: Any) -> ModuleOp:
        """The kernel for this call, for `load` or `compile_cubin`. It takes no Const parameter."""
        from ...runtime.compile.source import ParsedProgram

        def verified(keywords: Mapping[str, Any]) -> ModuleOp:
            module = self._built(arguments, keywords)[0].module
            ParsedProgram(module, "<module>").verify()
            return module

        return self._with_first_config(verified, arguments, keywords)

    def source(self, /, *arguments: Any, **keywords: Any) -> str:
        """The CUDA for this call, by default for sm_90a. It needs neither NVRTC nor a GPU."""
        from ...runtime.compile.compiler import lower, options_for
        from ...runtime.compile.source import read

        def lowered(keywords: Mapping[str, Any]) -> str:
            built, options = self._built(arguments, keywords)
            given = {n: options[n] for n in _TO_CUDA if n in options and n != "fmad"}
            program, bits = read(built.module), given.pop("index_bits", None)
            arch = options.get("arch") or _PTX_ARCH
            return lower(program, options_for(program, arch, bits, **given)).text.data

        return self._with_first_config(lowered, arguments, keywords)

    def schedules_for(self, /, *arguments: Any, **keywords: Any) -> "Schedules":
        """The schedule that this call takes, if it has tiles. Nothing is run, nor tuned."""
        compiled, values, launch = self._configured(arguments, keywords)
        return compiled.kernel.schedules_for(*values, **launch)

    def config_for(self, /, *arguments: Any, **keywords: Any) -> Config:
        """Which of the configs in `tune` this call takes. Nothing is run, nor tuned."""
        if self._configs is None:
            raise ArgumentError(f"@{self.function.__name__} has no configs; list them with tune=")
        return self._choice(self._configs, arguments, keywords, None, may_tune=False).config

    def profile(self, /, *arguments: Any, **keywords: Any) -> "Profile":
        """Runs the call on the device "ptx", and counts what it asks of a GPU.

        Of a large grid only a sample of blocks is run, unless `sample=False`.
        """
        own = self._signature.parameters
        sample = True if "sample" in own else keywords.pop("sample", True)
        compiled, values, launch = self._configured(arguments, keywords, "ptx")
        return compiled.kernel.profile(*values, **launch, sample=sample)

    def __repr__(self) -> str:
        return f"<PythonKernel {self.function.__name__}({', '.join(self._signature.parameters)})>"

    def _with_first_config(
        self, make: Callable[[Mapping[str, Any]], _T], arguments: Any, keywords: Any
    ) -> _T:
        if self._configs is None:
            return make(keywords)
        return first_that_compiles(self._configs.choices(len(arguments), keywords), make)[1]

    def _configured(
        self, arguments: Any, keywords: Any, device: str | None = None, may_tune: bool = False
    ) -> tuple[_Compiled, Any, Mapping[str, Any]]:
        if self._configs is None:
            return self._prepared(arguments, keywords, device)
        choice = self._choice(self._configs, arguments, keywords, device, may_tune)
        compiled, values, launch = self._prepared(arguments, choice.keywords, device)
        if choice.captured_stream is not None:
            # A call that names its stream is never repeated, which would keep it from being tuned.
            launch = {**launch, "stream": choice.captured_stream}
        return compiled, values, launch

    def _choice(
        self, configs: Configs, arguments: Any, keywords: Any, device: str | None, may_tune: bool
    ) -> Choice:
        from ...runtime.alternatives import PendingCall

        def prepare(keywords: Mapping[str, Any]) -> tuple[PendingCall, Callable[[], bool]]:
            compiled, values, launch = self._prepared(arguments, keywords, device)
            return PendingCall(compiled.kernel, values, launch), compiled.is_current

        def build(keywords: Mapping[str, Any]) -> ModuleOp:
            return self._built(arguments, keywords)[0].module

        key, _, options = self._bound(arguments, keywords)
        budget = budget_of(options.get("autotune", self._options.get("autotune", True)))
        key = key, device, *((n, fingerprint(v)) for n, v in options.items() if n not in _LAUNCH)
        return configs.choose(Call(key, len(arguments), keywords, budget, build, prepare), may_tune)

    def _bound(self, arguments: Any, keywords: Any) -> tuple[Hashable, Any, dict[str, Any]]:
        try:
            return self._bind(*arguments, **keywords)
        except Refusal:
            self.module(*arguments, **keywords)  # It names the argument.
            raise

    def _prepared(
        self, arguments: Any, keywords: Any, device: str | None = None
    ) -> tuple[_Compiled, Any, Mapping[str, Any]]:
        key, values, options = self._bound(arguments, keywords)
        launch = self._launch
        if options or device:
            launch = launch | {n: options.pop(n) for n in _LAUNCH.intersection(options)}
            if options or device:
                key = key, device, *options, *map(fingerprint, options.values())
        if (compiled := self._current(key)) is None:
            with self._lock, next(_PAUSES)():
                compiled = self._current(key) or self._compile(key, arguments, keywords, device)
                if len((kernel := compiled.kernel).variants) > 1:
                    # Now, and not in the launch, so that the collector is still paused.
                    kernel.abi_of(kernel.variant_for(*compiled.passed(values), **launch))
        if misfit := compiled.misfit(values):
            position, name, limit = misfit
            raise ArgumentError(
                f"@{self.function.__name__}: %{name} is {values[position]}, but takes a type that "
                f"holds only {limit.start} to {limit.stop - 1}; convert it or the other operand "
                "with .to(dtype)"
            )
        return compiled, compiled.passed(values), launch

    def _current(self, key: Hashable) -> _Compiled | None:
        return next((each for each in self._compiled.get(key, ()) if each.is_current()), None)

    def _built(self, arguments: Any, keywords: Any) -> tuple[Built, dict[str, Any]]:
        parameters = self._signature.parameters
        given: Any = {name: value for name, value in keywords.items() if name not in parameters}
        options: dict[str, Any] = {**self._options, **_checked(self.function.__name__, given)}
        if "tune" in given:
            raise ArgumentError(
                f"@{self.function.__name__}: pass tune to @nv.kernel or with_options, not to a call"
            )
        if options.pop("tune", None) is not None:
            options.pop("autotune", None)
        bound = self._signature.bind(
            *arguments, **{n: keywords[n] for n in keywords.keys() - given}
        )
        bound.apply_defaults()
        properties = Properties(**{n: options.pop(n) for n in Properties._fields if n in options})
        built = build(self.function, self._signature, bound.arguments, self._constants, properties)
        return built, {name: value for name, value in options.items() if name not in _LAUNCH}

    def _compile(
        self, key: Hashable, arguments: Any, keywords: Any, forced: str | None
    ) -> _Compiled:
        built, options = self._built(arguments, keywords)
        device = options.pop("device", None)
        if forced and not str(device).startswith(forced):
            device = forced
        elif device is None:
            device = {None: "auto", HOST: "cpu"}.get(built.device, f"cuda:{built.device}")
        if device == "ptx":
            options["arch"] = options.get("arch") or _PTX_ARCH
        kernel = runtime.load(built.module, device, **options)[built.name]
        positions = [*map(self._others.index, built.parameters)]
        limits = [(self._others.index(n), n, limit) for n, limit in built.limits.items()]
        takes_all = len(positions) == len(self._others)
        compiled = _Compiled(built.is_current, kernel, None if takes_all else positions, limits)
        if len(self._compiled) >= _MOST_KEYS:
            del self._compiled[next(iter(self._compiled))]
        self._compiled[key] = [compiled, *self._compiled.get(key, ())][:_MOST_VERSIONS]
        return compiled


def _interface_of(
    builds: Sequence[tuple[Built, Mapping[str, Any]]], parameters: Collection[str]
) -> Interface:
    from ...runtime.compile.source import read
    from ...runtime.compile.variants import Variants

    written: set[str] = set()
    for built, options in builds:
        abi = Variants(read(built.module), options.get("index_bits") or 64).signature(built.name)
        written |= {n for n, each in zip(built.parameters, abi.given, strict=True) if each.written}
    described = [(str(built.module), sorted(options.items())) for built, options in builds]
    identity = sha256(ascii(described).encode()).hexdigest()
    return Interface(builds[0][0].name, [*parameters], frozenset(written), identity)


def _checked(name: str, options: Options) -> Options:
    if unknown := options.keys() - Options.__optional_keys__:
        known = f"options are {either(sorted(Options.__optional_keys__))}"
        advice = KEYWORDS[min(unknown)] if min(unknown) in ("num_warps", "num_stages") else known
        raise ArgumentError(f"@{name} has no parameter or option {min(unknown)}; {advice}")
    if options.get("schedule").__class__ not in (Schedule, type(None)):
        raise ArgumentError(f"@{name}: schedule takes an nv.Schedule, as in nv.Schedule(warps=8)")
    if isinstance(options.get("restrict"), str):
        raise ArgumentError(f"@{name}: restrict takes a list of names")
    return options


def _binder(
    name: str,
    parameters: Mapping[str, Parameter],
    constants: Collection[str],
    describers: Mapping[type, object],
) -> Callable[..., Any]:
    """A function of the kernel's own signature, so that Python itself binds each call.

    It gives the call's key, the arguments that are not Const, and the options.
    """
    names: dict[str, Any] = {"_nv_describe": describers, "_nv_print": fingerprint}
    written: list[str] = []
    previous = None
    for n, (each, parameter) in enumerate(parameters.items()):
        if previous is Parameter.POSITIONAL_ONLY and parameter.kind is not previous:
            written.append("/")
        if parameter.kind is Parameter.KEYWORD_ONLY and parameter.kind is not previous:
            written.append("*")
        names[f"_nv_{n}"], previous = parameter.default, parameter.kind
        written.append(each if parameter.default is Parameter.empty else f"{each}=_nv_{n}")
    written += ["/"] * (previous is Parameter.POSITIONAL_ONLY) + ["**_nv_options"]
    key = "".join(
        f"{p} if {p}.__class__ is _nv_int else _nv_print({p}), "
        if p in constants
        else f"_nv_describe[{p}.__class__]({p}), "
        for p in parameters
    )
    values = "".join(f"{p}, " for p in parameters if p not in constants)
    names["_nv_int"] = int
    exec(f"def bind({', '.join(written)}): return ({key}), ({values}), _nv_options", names)
    names["bind"].__qualname__ = name
    return names["bind"]


@overload
def kernel(function: Callable[..., None], /, **options: Unpack[Options]) -> PythonKernel: ...
@overload
def kernel(**options: Unpack[Options]) -> Callable[[Callable[..., None]], PythonKernel]: ...
def kernel(function: Callable[..., None] | None = None, /, **options: Unpack[Options]) -> Any:
    """Makes a function a kernel: `@nv.kernel`, or `@nv.kernel(fast_math=True)`."""
    return partial(kernel, **options) if function is None else PythonKernel(function, options)
