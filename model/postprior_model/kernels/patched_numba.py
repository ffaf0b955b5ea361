"""Has numba compile a kernel and all its steps as one program.

Left alone, numba optimises every function and turns it into machine code, and then does both again
within each caller, and each caller's caller. Here a step is only translated. With the savings
below, that more than halves the first start.

This builds on classes that numba does not document, so it is only used with the versions that
`kernels.PATCHED_VERSIONS` lists.
"""

# Numba's compiler has no types.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any

import gc
from collections.abc import Callable
from functools import cache, partialmethod
from typing import Any

from llvmlite.binding import Linkage  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing import templates

_SKIPPED_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "rewrite_semantic_constants",
    "dead_branch_prune",
    "Rewrite dynamic raises",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_overloads",
    "nopython_rewrites",
}
"""They serve features that no kernel uses, such as closures, `with` and array expressions."""


class _Translation(JITCodeLibrary):
    """The code of a step, which never runs on its own."""

    def _optimize_functions(self, module):
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self):
        pass

    def _finalize_final_module(self):
        self._finalized = True


class _Program(JITCodeLibrary):
    """The code of a kernel. Nothing else calls its steps, and the optimiser is told so."""

    _optimize_functions = _Translation._optimize_functions

    def _optimize_final_module(self):
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_Z"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _StepCompiler(compiler.CompilerBase):
    library_class: type = _Translation

    def define_pipelines(self):
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        # Without reference counts, it does not matter where a variable's life ends.
        skipped = _SKIPPED_PASSES if state.flags.nrt else _SKIPPED_PASSES | {"ir_legalization"}
        pipeline.passes = [entry for entry in pipeline.passes if entry[0].name() not in skipped]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_StepCompiler):
    library_class = _Program

    def compile_extra(self, function):
        # Numba compiles under a lock, so no other compiler sees the replacement.
        functions: Any = types.Function
        resolve, was_collecting = functions.get_call_type, gc.isenabled()
        functions.get_call_type = partialmethod(_resolve_once, resolve)
        gc.disable()  # it would walk the compiler's many objects again and again
        try:
            return super().compile_extra(function)
        finally:
            functions.get_call_type = resolve
            if was_collecting:
                gc.enable()


KERNEL_OPTIONS: dict[str, Any] = {"pipeline_class": _KernelCompiler}

_SIGNATURES: dict[object, object] = {}


def _resolve_once(function, resolve, context, arguments, keywords):
    """Caches overload resolution: numba tries dozens of overloads for every `+` and `[]`."""
    if keywords:
        return resolve(function, context, arguments, keywords)
    if len(arguments) > 1 and all(isinstance(x, types.Number | types.Boolean) for x in arguments):
        # An operator means the same whatever the values of the constants beside it.
        arguments = tuple(map(types.unliteral, arguments))
    key = function, *arguments
    if key not in _SIGNATURES:
        _SIGNATURES[key] = resolve(function, context, arguments, keywords)
    return _SIGNATURES[key]


def declare_step(function: Callable[..., Any], *, always_inline: bool) -> None:
    """Let compiled code call `function`. It is translated once for each list of argument types."""

    @cache
    def translated(arguments):
        flags: Any = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.forceinline = False, always_inline
        flags.error_model = "numpy"  # a division by zero does not raise
        contexts = cpu_target.typing_context, cpu_target.target_context
        return compiler.compile_extra(
            *contexts, function, arguments, None, flags, {}, pipeline_class=_StepCompiler
        )

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, arguments, _keywords):
            return translated(tuple(map(types.unliteral, arguments))).signature

    templates.infer_global(function, types.Function(Typing))

    @extending.lower_builtin(function, types.VarArg(types.Any))
    def call(context, builder, signature, arguments):
        step = translated(signature.args)
        context.add_linking_libs([step.library])
        return context.call_internal(builder, step.fndesc, signature, arguments)
