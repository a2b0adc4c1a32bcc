"""Where a host variable lives, in terms that hold in another process too."""

import os
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, FunctionType
from typing import Any

# A module's name, for its globals. For a function's closure, that and the function's file, name and first line.
Namespace = tuple[str | int, ...]
# The names of a device's resident variables, each with the namespaces in which it hides the host's.
Residents = Mapping[str, frozenset[Namespace]]

# In the globals of an unpickled function: the namespace that each came from.
ORIGINAL_NAMESPACES = "__epy_namespaces__"
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


def module_namespace(globals_: Mapping[str, Any]) -> Namespace:
    name = str(globals_.get("__name__"))
    return ("__main__" if name == "__mp_main__" else name,)  # as multiprocessing's workers call the script


def _closure_namespace(module: Namespace, code: CodeType) -> Namespace:
    return *module, os.path.basename(code.co_filename), code.co_name, code.co_firstlineno


def namespace_of(function: FunctionType, name: str) -> Namespace:
    """Where the function finds a name that is not its own."""
    module = module_namespace(function.__globals__)
    if name in function.__code__.co_freevars:
        return _closure_namespace(module, function.__code__)
    original: Mapping[str, Namespace] = function.__globals__.get(ORIGINAL_NAMESPACES, {})
    return original.get(name, module)


def _closures_over(name: str, code: CodeType) -> Iterator[CodeType]:
    """The functions inside `code`, at any depth, to which `name` means what it means there."""
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and name in inner.co_freevars:
            yield inner
            yield from _closures_over(name, inner)


def namespaces_hidden_from(frame: FrameType, name: str) -> frozenset[Namespace]:
    """Where a resident variable that this frame defines hides `name`: in its module, and its function's closures."""
    module, code, caller = module_namespace(frame.f_globals), frame.f_code, frame.f_back
    # The variable may belong to a function around this one.
    while caller and (name in code.co_freevars or code.co_name in _COMPREHENSIONS):
        if any(constant is code for constant in caller.f_code.co_consts):
            code = caller.f_code
        caller = caller.f_back
    return frozenset([module, *(_closure_namespace(module, inner) for inner in _closures_over(name, code))])
