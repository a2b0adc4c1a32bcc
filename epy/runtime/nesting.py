"""Walking and copying values, whose lists may be nested very deeply or hold themselves."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from epy.runtime.overlaps import Array, Overlap, overlaps_among
from epy.splitting import Split

Path = tuple[Any, int] | None  # that of the list or tuple that holds a part, and the position there
_FLAT = {int, float, bool, str, type(None)}


def path_text(path: Path) -> str:
    steps = ""
    while path:
        path, steps = path[0], f"[{path[1]}]{steps}"
    return f" at {steps}" if steps else ""


def parts_of(value: Any, seen: set[int] | None = None) -> Iterator[tuple[Any, Path]]:
    """The value and all that it holds, each once, but for Python's own numbers and strs."""
    seen = set() if seen is None else seen
    pending: list[tuple[Any, Path]] = [(value, None)]
    for part, path in pending:  # grows meanwhile
        if type(part) not in _FLAT and id(part) not in seen:
            seen.add(id(part))
            yield part, path
            if isinstance(part, list | tuple) and not _FLAT.issuperset(map(type, part)):
                pending += ((item, (path, position)) for position, item in enumerate(part))


def is_array(value: Any) -> bool:
    """One without dimensions travels as a number."""
    return isinstance(value, np.ndarray) and value.ndim > 0


def arrays_in(value: Any) -> list[Array]:
    return [part for part, _ in parts_of(value) if is_array(part)]


def copied(value: Any, convert: Callable[[Any], Any], overlaps: Iterable[Overlap] = ()) -> Any:
    """Keeps what the value's parts share. `convert` copies each part that is no list or tuple."""
    copies: dict[int, Any] = {}
    unfilled: list[list[Any]] = []
    for overlap in overlaps:
        base = np.zeros(overlap.length, overlap.members[0].dtype)
        for member, view in zip(overlap.members, overlap.views_of(base), strict=True):
            view[...] = member
        base = convert(base)
        for member, view in zip(overlap.members, overlap.views_of(base), strict=True):
            copies[id(member)] = view if type(base) is np.ndarray else base.__array_wrap__(view)

    def copy(part: Any) -> Any:
        if type(part) in _FLAT:
            return convert(part)
        if id(part) in copies:
            return copies[id(part)]
        if isinstance(part, list):
            unfilled.append(part)  # later, so that lists need no recursion
            made: Any = []
        elif isinstance(part, tuple):
            made = tuple(map(copy, part))
        else:
            made = Split(copy(part.whole), part.overlap) if isinstance(part, Split) else convert(part)
        return copies.setdefault(id(part), made)

    result = copy(value)
    for original in unfilled:  # grows meanwhile
        copies[id(original)].extend(map(copy, original))
    copies.clear()  # `copy` refers to itself, and would keep these until a collection
    unfilled.clear()
    return result


def _as_it_is_now(part: Any) -> Any:
    """Without any subclass, such as an enum: a core sees none, and another process may lack its file."""
    if isinstance(part, np.ndarray):
        return np.array(part, order="C")
    if type(part) in _FLAT or isinstance(part, np.number):
        return part
    if isinstance(part, str):
        return str.__str__(part)
    kinds: list[type] = [kind for kind in (int, float, bytes) if isinstance(part, kind)]
    return kinds[0](part) if kinds else part


def snapshot(value: Any) -> Any:
    """A copy that a launch cannot tell from the value as it is now."""
    overlaps = overlaps_among(arrays_in(value))
    return copied(value, _as_it_is_now, [overlap for overlap in overlaps if overlap.is_regular])
