"""Walking and copying values, whose lists may be nested very deeply or hold themselves."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from epy.compiler.layouts import is_code, is_record
from epy.runtime import records
from epy.runtime.overlaps import Array, Overlap, overlaps_among
from epy.splitting import Split

Path = tuple[Any, Any] | None  # that of what holds a part, and the position there or a step's text
Rebuild = Callable[[Any, Callable[[Any], Any]], Any]  # as `records.rebuilt`
_FLAT = {int, float, bool, str, type(None)}


def path_text(path: Path) -> str:
    steps = ""
    while path:
        path, steps = path[0], (path[1] if isinstance(path[1], str) else f"[{path[1]}]") + steps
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
            elif not isinstance(part, list | tuple | np.ndarray) and is_record(part):
                for key, item in records.contents(part).items():
                    step = (
                        f"[{key!r:.60}]"
                        if type(part).__module__ in ("builtins", "collections")
                        else f".{key}"
                    )
                    pending += [(key, (path, step)), (item, (path, step))]


def is_array(value: Any) -> bool:
    """One without dimensions travels as a number."""
    return isinstance(value, np.ndarray) and value.ndim > 0


def stays_on_core(part: Any) -> bool:
    return (is_code(part) and not isinstance(part, type)) or (
        isinstance(part, Iterator) and not is_record(part)
    )


def arrays_in(value: Any) -> list[Array]:
    return [part for part, _ in parts_of(value) if is_array(part)]


def copied(
    value: Any,
    convert: Callable[[Any], Any],
    overlaps: Iterable[Overlap] = (),
    rebuild: Rebuild = records.rebuilt,
) -> Any:
    """Keeps what the value's parts share. `convert` copies each part that holds no others."""
    copies: dict[int, Any] = {}
    unfilled: list[Any] = []
    hashing: list[tuple[Any, list[tuple[Any, Any]]]] = []  # filled last, when their keys are complete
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
        elif is_record(part):
            made = (
                rebuild(part, complete if isinstance(part, frozenset) else copy)
                if records.is_fixed(part)
                else records.blank_like(part)
            )
            unfilled.extend([] if records.is_fixed(part) else [part])
        elif isinstance(part, tuple):
            made = tuple(map(copy, part))
        else:
            made = Split(copy(part.whole), part.overlap) if isinstance(part, Split) else convert(part)
        return copies.setdefault(id(part), made)

    def complete(part: Any) -> Any:
        made = copy(part)
        while unfilled:
            original = unfilled.pop()
            if isinstance(original, list):
                copies[id(original)].extend(map(copy, original))
                continue
            pairs = [(copy(key), copy(item)) for key, item in records.contents(original).items()]
            if records.is_hashing(original):
                hashing.append((copies[id(original)], pairs))
            else:
                records.fill(
                    copies[id(original)],
                    dict(zip(records.contents(original), (item for _, item in pairs), strict=True)),
                )
        return made

    result = complete(value)
    for made, pairs in hashing:
        records.fill(made, dict(pairs))
    copies.clear()  # `copy` refers to itself, and would keep these until a collection
    hashing.clear()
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


def snapshot(value: Any, rebuild: Rebuild = records.rebuilt) -> Any:
    """A copy that a launch cannot tell from the value as it is now."""
    overlaps = overlaps_among(arrays_in(value))
    return copied(value, _as_it_is_now, [overlap for overlap in overlaps if overlap.is_regular], rebuild)
