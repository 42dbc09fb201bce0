"""How box kernels are compiled: with exact arithmetic, no allocation, and a store passed by reference.

This file uses Numba's private compiler interfaces. `python benchmarks/kernels.py compiler` shows what that buys, in
CPU seconds. A first fit compiles in 14.5, and in 24.8 with the public `overload` in place of `_translate`. Without
`Reference` it compiles in 20.3, and 50,000 rows are learned in 0.068 in place of 0.061.

Every step stays a plain Python function, so the kernels can be stepped through under `NUMBA_DISABLE_JIT=1`.
"""

from collections.abc import Callable
from functools import cache, singledispatch
from inspect import unwrap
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


def entry(function: Function) -> Function:
    """Return a kernel that Python calls.

    None allocates, so none needs reference counts, which cost more than the geometry.
    """
    return cast(Function, kernel(function, _nrt=False, fastmath=False))


def step(function: Function) -> Function:
    """Return the function, which kernels may now call."""
    return _register(function, inlined=False)


def inline(function: Function) -> Function:
    """Return the function as a step that is copied into its callers, since a call would cost more than its work."""
    return _register(function, inlined=True)


def hook(default: Function) -> Any:
    """Return a step with a version for each type of its first argument, which `register` adds.

    Only the versions in use are compiled.
    """
    return inline(singledispatch(default))


def declare(function: Function, find_signature: Callable[[Any], Any], build: Callable[..., Any]) -> Function:
    """Tell Numba how to type a call of `function` and how to build its code, and return the function unchanged."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, _: Any) -> Any:
            return find_signature(kinds)

    infer_global(function, types.Function(Template))
    api.lower_builtin(function, types.VarArg(types.Any))(build)
    return function


def _register(function: Any, inlined: bool) -> Any:
    def translate(kinds: Any) -> Any:
        chosen = getattr(function, "registry", {}).get(getattr(kinds[0], "instance_class", None), unwrap(function))
        return _translate(chosen, tuple(map(types.unliteral, kinds)), inlined)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translated = translate(signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal_no_propagate(builder, translated.fndesc, signature, values)[1]

    return declare(function, lambda kinds: translate(kinds).signature, call)


@cache
def _translate(function: Any, kinds: tuple[Any, ...], inlined: bool) -> Any:
    """Return the function compiled for these types of argument, as far as LLVM's language and no further.

    Numba would optimise each step with all that it calls and make machine code of it, and do so again for each of its
    callers. Here that is done once, for the whole kernel.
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
    """Return a named tuple as one pointer, which is valid until the calling kernel returns."""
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


def _point_at(_: Any, builder: Any, __: Any, values: Any) -> Any:
    return cgutils.alloca_once_value(builder, values[0])


api.lower_getattr_generic(Reference)(_load_field)
declare(reference, lambda kinds: Reference(*kinds)(*kinds), _point_at)
