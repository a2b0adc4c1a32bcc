"""Sorts the parameters of a def or a lambda into their kinds, and checks their order."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from epy.compiler.syntax.places import Located, Refusal


class ParsedParameter(NamedTuple):
    place: Located
    mark: str  # "", "/", "*" or "**"
    name: ast.arg | None
    default: ast.expr | None


def arrange_parameters(parameters: Sequence[ParsedParameter]) -> ast.arguments:
    _check_distinct(parameters)
    result = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])
    star: Located | None = None
    for place, mark, name, default in parameters:
        if result.kwarg:
            raise Refusal(f"no parameter can follow **{result.kwarg.arg}", place)
        if mark == "**":
            result.kwarg = name
        elif mark == "*":
            if star is not None:
                raise Refusal("only one parameter can have a single *", place)
            star, result.vararg = place, name
        elif name is None:
            if star is not None or result.posonlyargs or not result.args:
                raise Refusal("/ can stand once, after a parameter and before any *", place)
            result.posonlyargs, result.args = result.args, []
        elif star is not None:
            result.kwonlyargs.append(name)
            result.kw_defaults.append(default)
        else:
            result.args.append(name)
            if default:
                result.defaults.append(default)
            elif result.defaults:
                raise Refusal(f"'{name.arg}' needs a default, as it follows a parameter that has one", place)
    if star is not None and not result.vararg and not result.kwonlyargs:
        raise Refusal("a named parameter must follow a bare *", star)
    return result


def _check_distinct(parameters: Sequence[ParsedParameter]) -> None:
    seen = set()
    for name in (parameter.name for parameter in parameters if parameter.name):
        if name.arg in seen:
            raise Refusal(f"the parameter '{name.arg}' is repeated", name)
        seen.add(name.arg)
