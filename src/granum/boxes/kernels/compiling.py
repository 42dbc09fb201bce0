"""How box kernels are compiled: with exact arithmetic, no allocation, and a store passed by reference."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import extending, types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global

from granum.runtime import kernel

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")
api: Any = extending
_versions: dict[tuple[Any, Any], Any] = {}


def entry(function: Function) -> Function:
    """A kernel that Python calls. None allocates, so none needs reference counts, which cost more than the geometry."""
    return cast(Function, kernel(function, _nrt=False, fastmath=False))


def step(function: Function) -> Function:
    """A function that kernels call."""
    return _register(function, inlined=False)


def inline(function: Function) -> Function:
    """A step so short that calling it would cost more than running it."""
    return _register(function, inlined=True)


def version(default: Any, *kinds: type) -> Callable[[Function], Function]:
    """Stands in for a step whose first argument is one of these named tuples. Only a version in use is compiled."""

    def register(function: Function) -> Function:
        _versions.update({(default, kind): function for kind in kinds})
        return function

    return register


def _register(function: Function, inlined: bool) -> Function:
    def translate(kinds: Any) -> Any:
        chosen = _versions.get((function, getattr(kinds[0], "instance_class", None)), function)
        return _translate(chosen, tuple(map(types.unliteral, kinds)), inlined)

    class Template(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, _: Any) -> Any:
            return translate(kinds).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translated = translate(signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal_no_propagate(builder, translated.fndesc, signature, values)[1]

    infer_global(function, types.Function(Template))
    api.lower_builtin(function, types.VarArg(types.Any))(call)
    return function


@cache
def _translate(function: Any, kinds: tuple[Any, ...], inlined: bool) -> Any:
    """To LLVM's own language and no further.

    Numba would optimise each step with all that it calls and make machine code of it, and do so again for each of its
    callers, which takes three times as long as doing it once for the whole kernel.
    """
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inlined
    library = _Unfinished(cpu_target.target_context.codegen(), function.__name__)
    return compiler.compile_extra(
        cpu_target.typing_context, cpu_target.target_context, function, kinds, None, flags, {}, library
    )


class _Unfinished(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Reference(types.Type):
    """A pointer to a named tuple. Without it, every call would copy the descriptions of twenty arrays."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"Reference({record})")


def reference(record: Value) -> Value:
    """A named tuple as one pointer, which is valid until the calling kernel returns."""
    return record


@api.register_model(Reference)
class _ReferenceModel(api.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.record).get_value_type().as_pointer())


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return kind.record[kind.record.fields.index(name)]


def _load_field(_: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.record.fields.index(name)))


api.lower_getattr_generic(Reference)(_load_field)
api.type_callable(reference)(lambda _: lambda record: Reference(record))
api.lower_builtin(reference, types.BaseNamedTuple)(
    lambda _, builder, __, values: cgutils.alloca_once_value(builder, values[0])
)
