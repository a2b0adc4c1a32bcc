"""The Python that kernels do not have, by name, and what to write in its place."""

import ast

_CONSTRUCTS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Await: ("await expressions", "await the kernel's future on the host"),
    ast.Starred: ("starred expressions (*) in this place", "name each item, or use a slice"),
    ast.Slice: ("slices along several axes", "loop over the elements, or slice one axis: a[i][j:k]"),
}


def unsupported(what: str, instead: str) -> str:
    return f"{what} are not supported in kernels; {instead}"


def refusal(node: ast.AST) -> str:
    return unsupported(
        *_CONSTRUCTS.get(type(node), (f"{type(node).__name__} constructs", "do this on the host"))
    )
