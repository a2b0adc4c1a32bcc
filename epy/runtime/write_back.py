"""Puts what the cores have changed in their copies into the host's own lists and arrays.

Every change is checked before any is made, so a call that fails here changes nothing.
"""

import enum
import io
import itertools
import pickle
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epy.compiler.bindings import SharedData
from epy.compiler.layouts import is_record
from epy.errors import FUNCTION_STAYS, raised_on_core
from epy.machine.values import as_complex64, as_float32, float_bits
from epy.runtime import records
from epy.runtime.nesting import is_array, parts_of, stays_on_core
from epy.runtime.overlaps import address_of
from epy.runtime.watching import Watched

_SCRATCH = "If the kernel only needs scratch space, let it start with `a = a.copy()`"
_writing = threading.Lock()  # launches on several devices may end at once


class CoreCopies(NamedTuple):
    """What one core has left."""

    core: int
    watched: Sequence[Watched]
    copies: Sequence[Any]  # in step with `watched`
    kept: Any  # its result and resident variables: a copy that lies in these carries its changes there


def _error(kind: type[Exception], message: str, core: int) -> Exception:
    return raised_on_core(kind(f"{message}. Nothing was changed"), "", core, None, None)


def _disagreement(name: str, first: tuple[int, Any], second: tuple[int, Any]) -> Exception:
    message = (
        f"cores {first[0]} and {second[0]} changed {name} in different ways, "
        f"to {first[1]!r:.60} and {second[1]!r:.60}. "
        f"Give each core its own part with epy.split(), or return the value. {_SCRATCH}"
    )
    return _error(ValueError, message, first[0])


def _overtaken(name: str, core: int) -> Exception:
    message = (
        f"core {core} changed {name}, and so has the host or another launch since this call was made. "
        f"Wait for one before the next starts. {_SCRATCH}"
    )
    return _error(RuntimeError, message, core)


def _borrowed(name: str, core: int) -> Exception:
    message = (
        f"core {core} changed {name}, which it has only as overlap, and the core that it belongs to did not. "
        f"Write only a piece's own rows, or return the piece. {_SCRATCH}"
    )
    return _error(ValueError, message, core)


# Arrays


@dataclass
class _ArrayChange:
    core: int
    watched: Watched
    indexes: tuple[NDArray[np.intp], ...]
    values: NDArray[Any]

    def name(self, which: int) -> str:
        return self.watched.name(*(int(index[which]) for index in self.indexes))

    @property
    def is_borrowed(self) -> NDArray[np.bool_]:
        rows, own = self.indexes[0], self.watched.own_rows
        return np.zeros(len(rows), bool) if own is None else (rows < own.start) | (rows >= own.stop)


def _differ(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    """A NaN equals a NaN, and -0.0 differs from 0.0."""
    if a.dtype.kind == "c":
        return _differ(a.real, b.real) | _differ(a.imag, b.imag)
    if a.dtype.kind != "f":
        return np.asarray(a != b)
    return np.asarray(((a != b) | (np.signbit(a) != np.signbit(b))) & ~(np.isnan(a) & np.isnan(b)))


def _addresses(array: NDArray[Any], indexes: Sequence[NDArray[np.intp]]) -> NDArray[np.int64]:
    offsets = [index.astype(np.int64) * stride for index, stride in zip(indexes, array.strides, strict=True)]
    return np.asarray(address_of(array) + np.sum(offsets, axis=0))


def _array_change(
    core: int, watched: Watched, copy: NDArray[Any], kept: list[Watched]
) -> _ArrayChange | None:
    array, copy = watched.sent, np.asarray(copy)
    is_changed = _differ(watched.before, copy)
    if narrowed := {"float32": as_float32, "complex64": as_complex64}.get(copy.dtype.name):
        is_changed &= _differ(narrowed(watched.before), copy)
    indexes = np.nonzero(is_changed)
    for other in (other.sent for other in kept if watched.overlap and other.overlap is watched.overlap):
        is_own = ~np.isin(_addresses(array, indexes), _addresses(other, np.nonzero(np.ones(other.shape))))
        indexes = tuple(index[is_own] for index in indexes)
    if not indexes[0].size:
        return None
    with np.errstate(over="ignore", under="ignore"):
        change = _ArrayChange(core, watched, indexes, copy[indexes].astype(array.dtype))
    if not array.flags.writeable:
        raise _error(
            ValueError, f"assignment destination is read-only: the kernel changed {change.name(0)}", core
        )
    given = copy[indexes]
    lost = (
        np.isinf(change.values) & np.isfinite(given) if array.dtype.kind in "fc" else change.values != given
    )
    if lost.any():
        which = int(lost.argmax())
        raise _error(
            OverflowError,
            f"{change.name(which)} became {given[which]}, which does not fit {array.dtype}",
            core,
        )
    if (is_stale := _differ(np.asarray(array)[indexes], watched.before[indexes])).any():
        raise _overtaken(change.name(int(is_stale.argmax())), core)
    return change


def _check_arrays_agree(changes: list[_ArrayChange]) -> None:
    """By address, since two arrays may be views of one."""
    addresses = np.concatenate([_addresses(change.watched.sent, change.indexes) for change in changes])
    order = np.argsort(addresses, kind="stable")
    values = np.concatenate([change.values for change in changes])[order]
    clashes = (np.diff(addresses[order]) == 0) & _differ(values[:-1], values[1:])
    is_borrowed = np.concatenate([change.is_borrowed for change in changes])
    strays = np.flatnonzero(is_borrowed)[~np.isin(addresses[is_borrowed], addresses[~is_borrowed])]
    if not clashes.any() and not strays.size:
        return
    owners = [(change, which) for change in changes for which in range(len(change.values))]
    if clashes.any():
        (a, i), (b, j) = (owners[position] for position in order[clashes.argmax() :][:2])
        raise _disagreement(a.name(i), (a.core, a.values[i].item()), (b.core, b.values[j].item()))
    change, which = owners[strays[0]]
    raise _borrowed(change.name(which), change.core)


# Lists


class _ListChange(NamedTuple):
    """`whole[start:stop] = items`"""

    start: int
    stop: int
    core: int
    items: list[Any]
    watched: Watched

    @property
    def is_borrowed(self) -> bool:
        own = self.watched.own_rows
        return own is not None and self.start - self.watched.start not in own


class _Restorer:
    """Takes one core's values back to the host's terms, in which a copy is its original again."""

    def __init__(self, left: CoreCopies, bits: int) -> None:
        self.narrows = bits == 32
        self._core = left.core
        self._originals = {id(copy): own.sent for own, copy in zip(left.watched, left.copies, strict=True)}
        self._unfilled: list[tuple[Any, Any]] = []

    def is_unchanged(self, old: Any, new: Any) -> bool:
        if isinstance(old, list | SharedData) or is_array(old) or records.is_changeable(old):
            return self._originals.get(id(new)) is old
        if isinstance(old, tuple):
            return (
                type(new) in (tuple, type(old))
                and len(old) == len(new)
                and all(map(self.is_unchanged, old, new))
            )
        old = old.item() if isinstance(old, np.generic | np.ndarray) else old
        new = new.item() if isinstance(new, np.generic) else new
        if isinstance(old, complex) and isinstance(new, complex):
            return self.is_unchanged((old.real, old.imag), (new.real, new.imag))
        if isinstance(old, float) and isinstance(new, float):
            is_narrowed = (
                self.narrows and new == float(np.float32(new)) and float_bits(old) == float_bits(new)
            )
            return is_narrowed or old.hex() == new.hex()
        return (
            isinstance(old, type(new)) and isinstance(old, bool) == isinstance(new, bool) and bool(old == new)
        )

    def restored(self, value: Any) -> Any:
        result = self._shallow(value)
        while self._unfilled:
            made, items = self._unfilled.pop()
            if isinstance(made, list):
                made += map(self._shallow, items)
            else:
                records.fill(made, {self._shallow(key): self._shallow(item) for key, item in items.items()})
        return result

    def _shallow(self, value: Any) -> Any:
        if stays_on_core(value):
            raise _error(TypeError, FUNCTION_STAYS, self._core)
        if id(value) not in self._originals and is_record(value):
            if records.is_fixed(value):
                return records.rebuilt(value, self._shallow)
            self._unfilled.append((self._originals.setdefault(id(value), value), records.contents(value)))
        if id(value) not in self._originals and isinstance(value, list):
            self._unfilled.append((self._originals.setdefault(id(value), []), value))
        return (
            tuple(map(self._shallow, value))
            if isinstance(value, tuple)
            else self._originals.get(id(value), value)
        )


def _list_changes(core: int, watched: Watched, copy: list[Any], restorer: _Restorer) -> Iterator[_ListChange]:
    before, start, whole = watched.before, watched.start, watched.whole
    kept = list(map(restorer.is_unchanged, before, copy))
    if len(copy) == len(before):
        spans = [(i, i + 1, i + 1) for i, is_kept in enumerate(kept) if not is_kept]
    elif watched.own_rows is not None and whole is not watched.sent:
        message = f"core {core} changed the length of its piece of {watched.name()}, which has overlap"
        raise _error(ValueError, message, core)
    else:
        spans = [(0, len(before), len(copy))]
    for first, stop, end in spans:
        now = whole[start + first : start + stop + (end != stop and whole is watched.sent)]
        if len(now) != stop - first or any(a is not b for a, b in zip(now, before[first:stop], strict=True)):
            raise _overtaken(watched.name(first) if end == stop else watched.name(), core)
        items = [
            before[i] if i < len(kept) and kept[i] else restorer.restored(copy[i]) for i in range(first, end)
        ]
        yield _ListChange(start + first, start + stop, core, items, watched)


def _agree(a: _ListChange, b: _ListChange) -> bool:
    if a[:2] != b[:2] or len(a.items) != len(b.items):
        return False
    return all(map(_is_same, a.items, b.items))


def _is_same(a: Any, b: Any) -> bool:
    return a is b or _pickled(a) == _pickled(b)


class _ByName(pickle.Pickler):
    """A class may be a function's own, which pickle cannot find."""

    def persistent_id(self, obj: Any) -> str | None:
        return obj.__qualname__ if isinstance(obj, type) else None


def _pickled(value: Any) -> bytes:
    _ByName(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _merged(changes: list[_ListChange]) -> list[_ListChange]:
    """Those of one list, in order and each once."""
    owned = {change[:2] for change in changes if not change.is_borrowed}
    for stray in (change for change in changes if change[:2] not in owned):
        is_one_item = stray.stop - stray.start == len(stray.items) == 1
        index = [stray.start - stray.watched.start] if is_one_item else []
        raise _borrowed(stray.watched.name(*index), stray.core)
    merged: list[_ListChange] = []
    for change in sorted(changes, key=lambda change: change[:3]):
        last = merged[-1] if merged else None
        if not last or (
            change.start >= last.stop
            and (change[:2] != last[:2] or change.watched.sent is not last.watched.sent)
        ):
            merged.append(change)
        elif not _agree(last, change):
            is_one_item = (
                last[:2] == change[:2] and len(last.items) == len(change.items) == last.stop - last.start == 1
            )
            if is_one_item:
                name = last.watched.name(last.start - last.watched.start)
                raise _disagreement(name, (last.core, last.items[0]), (change.core, change.items[0]))
            raise _disagreement(last.watched.name(), (last.core, last.items), (change.core, change.items))
    return merged


def write_back_in_place(left: CoreCopies, bits: int) -> Any:
    """As Python would: it makes every change, and gives the result with the host's own objects in it."""
    write_back([left._replace(kept=None)], bits)
    return _Restorer(left, bits).restored(left.kept)


# Dicts, sets, deques and instances


class _Gone(enum.Enum):
    DELETED = "in the place of an entry"


_GONE = _Gone.DELETED


class _RecordChange(NamedTuple):
    core: int
    watched: Watched
    order: list[Any]  # of the keys that it has left
    entries: dict[Any, Any]  # those that differ


def _as_on_a_core(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_as_on_a_core, key))
    return float(as_float32(key)[0]) if isinstance(key, float) else key


def _entry_name(watched: Watched, key: Any) -> str:
    is_instance = type(watched.sent).__module__ not in ("builtins", "collections")
    return f"{watched.name()} at {f'.{key}' if is_instance else f'[{key!r:.60}]'}"


def _record_change(core: int, watched: Watched, copy: Any, restorer: _Restorer) -> _RecordChange | None:
    before, now = watched.before, records.contents(watched.sent)
    known = {_as_on_a_core(key) if restorer.narrows else key: key for key in before}
    after = {
        known.get(own := restorer.restored(key), own): item for key, item in records.contents(copy).items()
    }
    entries = dict.fromkeys(before.keys() - after.keys(), _GONE) | {
        key: restorer.restored(item)
        for key, item in after.items()
        if key not in before or not restorer.is_unchanged(before[key], item)
    }
    for key in entries:
        if now.get(key, _GONE) is not before.get(key, _GONE):
            raise _overtaken(_entry_name(watched, key), core)
    if entries and watched.own_rows is not None:
        raise _borrowed(watched.name(), core)
    is_reordered = isinstance(copy, dict) and list(after) != list(before)
    return _RecordChange(core, watched, list(after), entries) if entries or is_reordered else None


def _merged_contents(changes: list[_RecordChange]) -> dict[Any, Any]:
    """What a record is to have, in the order that the first core has left."""
    entries: dict[Any, tuple[int, Any]] = {}
    for change in changes:
        if isinstance(change.watched.sent, deque) and change.entries.keys() != changes[0].entries.keys():
            raise _disagreement(
                change.watched.name(), *((own.core, own.entries) for own in (changes[0], change))
            )
        for key, item in change.entries.items():
            first = entries.setdefault(key, (change.core, item))
            if not _is_same(first[1], item):
                raise _disagreement(_entry_name(change.watched, key), first, (change.core, item))
    merged = records.contents(changes[0].watched.sent) | {key: item for key, (_, item) in entries.items()}
    order = dict.fromkeys([*(key for key in changes[0].order if key in merged), *merged])
    return {key: merged[key] for key in order if merged[key] is not _GONE}


def write_back(cores: Sequence[CoreCopies], bits: int = 32) -> None:
    of_arrays: dict[Any, list[_ArrayChange]] = {}  # by dtype
    of_lists: dict[int, list[_ListChange]] = {}  # by the id of the host's list
    of_records: dict[int, list[_RecordChange]] = {}  # likewise
    with _writing:
        for left in cores:
            kept_ids, restorer = {id(part) for part, _ in parts_of(left.kept)}, _Restorer(left, bits)
            pairs = list(zip(left.watched, left.copies, strict=True))
            kept = [watched for watched, copy in pairs if id(copy) in kept_ids]
            for watched, copy in pairs:
                if id(copy) in kept_ids or watched.before is None:
                    continue
                if isinstance(copy, list):
                    changes = _list_changes(left.core, watched, copy, restorer)
                    of_lists.setdefault(id(watched.whole), []).extend(changes)
                elif isinstance(watched.before, dict):
                    if own := _record_change(left.core, watched, copy, restorer):
                        of_records.setdefault(id(watched.sent), []).append(own)
                elif change := _array_change(left.core, watched, copy, kept):
                    of_arrays.setdefault(watched.sent.dtype, []).append(change)
        for alike in of_arrays.values():
            _check_arrays_agree(alike)
        splices = [splice for changes in of_lists.values() for splice in _merged(changes)]
        refills = [(changes[0].watched.sent, _merged_contents(changes)) for changes in of_records.values()]

        for record, contents in refills:
            records.fill(record, contents)
        for change in itertools.chain.from_iterable(of_arrays.values()):
            np.asarray(change.watched.sent)[change.indexes] = change.values
        for splice in reversed(splices):  # from the end, since one may change the length
            splice.watched.whole[splice.start : splice.stop] = splice.items
