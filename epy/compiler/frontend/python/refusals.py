"""The Python that kernels do not have, by name, and what to write in its place."""

import ast

_NO_GENERATORS = "build a list and return it"
_CONSTRUCTS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Dict: ("dicts", "use a list, or two lists of keys and values"),
    ast.DictComp: ("dict comprehensions", "use a list, or two lists of keys and values"),
    ast.Set: ("sets", "use a list or a tuple"),
    ast.SetComp: ("set comprehensions", "use a list"),
    ast.Yield: ("yield expressions", _NO_GENERATORS),
    ast.YieldFrom: ("yield from expressions", _NO_GENERATORS),
    ast.Await: ("await expressions", "await the kernel's future on the host"),
    ast.NamedExpr: ("assignment expressions (:=)", "assign in a statement of its own"),
    ast.Starred: ("starred expressions (*)", "name each item, or use a slice"),
    ast.Slice: ("slices along several axes", "loop over the elements, or slice one axis: a[i][j:k]"),
    ast.GeneratorExp: (
        "generator expressions as values",
        "pass it straight to sum, min, max, any, all, list, tuple or sorted, or use a list comprehension",
    ),
}


def unsupported(what: str, instead: str) -> str:
    return f"{what} are not supported in kernels; {instead}"


def refusal(node: ast.AST) -> str:
    return unsupported(
        *_CONSTRUCTS.get(type(node), (f"{type(node).__name__} constructs", "do this on the host"))
    )
