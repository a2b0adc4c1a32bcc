"""Generators, the built-in iterators, and those of `itertools` that go through their sources once."""

import contextlib
import itertools
import types
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.layouts import stands_for
from epy.compiler.stdlib.objects.protocols import exception_from
from epy.compiler.stdlib.primitives import Record
from epy.compiler.stdlib.registry import replaces


class Iterator:
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        for item in self:
            return item
        raise _stop(self)


def _stop(iterator: Any) -> Any:
    result = result_of(iterator)
    return StopIteration() if result is None else StopIteration(result)


class _Sending:
    def __init__(self, generator: Any, value: Any) -> None:
        self._generator, self._value = generator, value

    def __step__(self) -> Any:
        return self._generator.__resume__(self._value)


class _Thrown:
    """Sent to a generator, which raises the error where it stands."""

    def __init__(self, error: Any) -> None:
        self.error = error


def raise_if_thrown(sent: Any) -> None:
    if isinstance(sent, _Thrown):
        raise sent.error


def _check_idle(generator: Any) -> None:
    if hasattr(generator, "__is_guarded__") and generator._is_running:
        raise ValueError("generator already executing")


def resume_guarded(generator: Any, sent: Any) -> Any:
    _check_idle(generator)
    generator._is_running = True
    try:
        return generator.__body__(sent)
    except StopIteration:
        raise RuntimeError("generator raised StopIteration")  # noqa: B904
    finally:
        generator._is_running = False


def resume_builtin(generator: Any, sent: Any) -> Any:
    """One such as `map` ends if its function raises StopIteration."""
    try:
        return generator.__body__(sent)
    except StopIteration as stop:
        generator._result = stop.value
        return core.nothing()


@stands_for(types.GeneratorType)
class Generator(Iterator):
    """Each generator function has a class of its own, which adds `__resume__`."""

    __resume__: Any
    _state: int

    def __step__(self) -> Any:
        return self.__resume__(None)

    def send(self, value: Any) -> Any:
        if value is not None and not self._state:
            raise TypeError("can't send non-None value to a just-started generator")
        sending: Any = _Sending(self, value)
        for item in sending:
            return item
        raise _stop(self)

    def throw(self, error: Any) -> Any:
        error = exception_from(error)
        _check_idle(self)
        if self._state <= 0:
            self._state = -1
            raise error
        return self.send(_Thrown(error))

    def close(self) -> None:
        _check_idle(self)
        if self._state > 0 and hasattr(self, "__catches__"):
            try:
                self.send(_Thrown(GeneratorExit()))
            except (GeneratorExit, StopIteration):
                return
            raise RuntimeError("generator ignored GeneratorExit")
        self._state = -1


def answer_to(source: Any, sent: Any) -> Any:
    """The item that `yield from` gets for passing on what was sent or thrown, or ABSENT at the source's end."""
    if not hasattr(source, "__resume__"):
        if hasattr(source, "send") or hasattr(source, "throw") or hasattr(source, "close"):
            core.refuse(
                "in a kernel, send(), throw() and close() go through `yield from` only to a generator"
            )
        raise_if_thrown(sent)
        raise AttributeError(f"'{type(source).__name__}' object has no attribute 'send'")
    if isinstance(sent, _Thrown) and isinstance(sent.error, GeneratorExit):
        source.close()
        raise sent.error
    sending: Any = _Sending(source, sent)
    for item in sending:
        return item
    return core.ABSENT


class _Managed:
    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __enter__(self) -> Any:
        for item in self._generator:
            return item
        raise RuntimeError("generator didn't yield")

    def __exit__(self, kind: Any, error: Any, trace: Any) -> Any:
        if kind is not None and not hasattr(self._generator, "__catches__"):
            return False
        if not isinstance(error, StopIteration):
            return self._finish(kind, error)
        try:
            return self._finish(kind, error)
        except RuntimeError as raised:
            if raised.args != ("generator raised StopIteration",):
                raise
            return False

    def _finish(self, kind: Any, error: Any) -> Any:
        sending: Any = _Sending(self._generator, None if kind is None else _Thrown(error))
        for _ in sending:
            raise RuntimeError(
                "generator didn't stop" if kind is None else "generator didn't stop after throw()"
            )
        return True


@replaces(contextlib.contextmanager)
def manager_from(function: Any) -> Any:
    def manager(*args: Any, **keywords: Any) -> Any:
        return _Managed(function(*args, **keywords))

    return manager


def result_of(source: Any) -> Any:
    """What a generator has returned, which it tells only once."""
    if not hasattr(source, "__returns__"):
        return None
    result, source._result = source._result, None
    return result


class Walk(Iterator):
    def __init__(self, sequence: Any) -> None:
        self._sequence, self._at = sequence, 0

    def __step__(self) -> Any:
        at = self._at
        if not 0 <= at < len(self._sequence):
            self._at = -1  # for good, even if the list grows
            return core.nothing()
        self._at = at + 1
        return self._sequence[at]


def _each(source: Any) -> Any:
    yield from source


def _until(function: Any, sentinel: Any) -> Any:
    while (item := function()) != sentinel:
        yield item


@replaces(iter)
def iterator_over(source: Any, sentinel: Any = core.ABSENT, /) -> Any:
    if sentinel is not core.ABSENT:
        return _until(source, sentinel)
    if hasattr(source, "__iter__"):
        return source.__iter__()
    if hasattr(source, "__items__"):
        return Walk(source.__items__())
    if hasattr(source, "__getitem__"):
        return _each(source)
    if isinstance(source, Record | int | float | None):
        raise TypeError(f"'{type(source).__name__}' object is not iterable")
    return Walk(source)


@replaces(next)
def next_of(iterator: Any, default: Any = core.ABSENT, /) -> Any:
    if not hasattr(iterator, "__next__"):
        raise TypeError(f"'{type(iterator).__name__}' object is not an iterator")
    if default is core.ABSENT:
        return iterator.__next__()
    if hasattr(iterator, "__step__"):
        for item in iterator:
            return item
        return default
    try:
        return iterator.__next__()
    except StopIteration:
        return default


def enumerated(source: Any, start: Any) -> Any:
    yield from enumerate(source, start)


def _backwards(source: Any) -> Any:
    yield from reversed(source)


def backwards(source: Any) -> Any:
    return source.__reversed__() if hasattr(source, "__reversed__") else _backwards(source)


def zipped(a: Any, b: Any, c: Any = core.ABSENT, *, strict: Any) -> Any:
    if c is core.ABSENT:
        yield from zip(a, b, strict=strict)
    else:
        yield from zip(a, b, c, strict=strict)


def all_zipped(sources: Any, strict: Any) -> Any:
    iterators = [iter(source) for source in sources]
    while iterators:
        items: Any = []
        for iterator in iterators:
            item = next(iterator, core.NO_DEFAULT)
            if item is not core.NO_DEFAULT:
                items.append(item)
            elif not strict:
                return
        if len(items) < len(iterators):
            if items:
                raise ValueError("zip() arguments have different lengths")
            return
        yield tuple(items)


@replaces(map)
def mapped(function: Any, a: Any, b: Any = core.ABSENT, c: Any = core.ABSENT, /) -> Any:
    if b is core.ABSENT:
        for x in a:
            yield function(x)
    elif c is core.ABSENT:
        for x, y in zip(a, b):  # noqa: B905
            yield function(x, y)
    else:
        for x, y, z in zip(a, b, c):  # noqa: B905
            yield function(x, y, z)


@replaces(filter)
def filtered(function: Any, source: Any, /) -> Any:
    for item in source:
        if item if function is None else function(item):
            yield item


@replaces(itertools.filterfalse)
def filterfalse(function: Any, source: Any, /) -> Any:
    for item in source:
        if not (item if function is None else function(item)):
            yield item


@replaces(itertools.starmap)
def starmap(function: Any, source: Any, /) -> Any:
    for arguments in source:
        yield function(*arguments)


@replaces(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    while True:
        yield start
        start = start + step


@replaces(itertools.repeat)
def repeat(object: Any, times: Any = None) -> Any:
    while times is None:
        yield object
    for _ in range(times):
        yield object


@replaces(itertools.cycle)
def cycle(source: Any, /) -> Any:
    saved = []
    for item in source:
        saved.append(item)
        yield item
    while saved:
        yield from saved


@replaces(itertools.chain)
class Chain(Iterator):
    def __init__(self, *sources: Any) -> None:
        self._items = self.from_iterable(sources)

    def __step__(self) -> Any:
        return self._items.__step__()

    @staticmethod
    def from_iterable(sources: Any, /) -> Any:
        for source in sources:
            yield from source


@replaces(itertools.islice)
def islice(source: Any, start: Any, stop: Any = core.ABSENT, step: Any = None, /) -> Any:
    if stop is core.ABSENT:
        start, stop = 0, start
    wanted, stride = 0 if start is None else start, 1 if step is None else step
    if wanted < 0 or stride < 1 or (stop is not None and stop < 0):
        raise ValueError("the indexes for islice() must be None or not negative, and its step positive")
    last = None if stop is None else max(wanted, stop) - 1
    if last == -1:
        return
    for position, item in enumerate(source):
        if position == wanted and (stop is None or position < stop):
            wanted += stride
            yield item
        if position == last:
            return


@replaces(itertools.takewhile)
def takewhile(predicate: Any, source: Any, /) -> Any:
    for item in source:
        if not predicate(item):
            return
        yield item


@replaces(itertools.dropwhile)
def dropwhile(predicate: Any, source: Any, /) -> Any:
    has_begun = False
    for item in source:
        if has_begun or not predicate(item):
            has_begun = True
            yield item


@replaces(itertools.compress)
def compress(data: Any, selectors: Any) -> Any:
    for item, is_chosen in zip(data, selectors):  # noqa: B905
        if is_chosen:
            yield item


@replaces(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    total = core.ABSENT
    if initial is not None:
        total = initial
        yield total
    for item in iterable:
        total = item if total is core.ABSENT else total + item if func is None else func(total, item)
        yield total


@replaces(itertools.pairwise)
def pairwise(source: Any, /) -> Any:
    previous = core.ABSENT
    for item in source:
        if previous is not core.ABSENT:
            yield previous, item
        previous = item


@replaces(itertools.zip_longest)
def zip_longest(*sources: Any, fillvalue: Any = None) -> Any:
    iterators = [iter(source) for source in sources]
    while True:
        items = [next(iterator, core.NO_DEFAULT) for iterator in iterators]
        if all(item is core.NO_DEFAULT for item in items):
            return
        yield tuple(fillvalue if item is core.NO_DEFAULT else item for item in items)


@replaces(itertools.groupby)
def groupby(iterable: Any, key: Any = None) -> Any:
    """Each group is gathered before it is given."""
    current, group = core.ABSENT, []  # type: ignore[var-annotated]
    for item in iterable:
        own = item if key is None else key(item)
        if current is not core.ABSENT and own != current:
            yield current, iter(group)
            group = []
        current = current if group else own
        group.append(item)
    if current is not core.ABSENT:
        yield current, iter(group)


class _Branch(Iterator):
    def __init__(self, source: Any, queues: Any, own: Any) -> None:
        self._source, self._queues, self._own = source, queues, own

    def __step__(self) -> Any:
        if self._own:
            return self._own.pop(0)
        for item in self._source:
            for queue in self._queues:
                if queue is not self._own:
                    queue.append(item)
            return item
        return core.nothing()


@replaces(itertools.tee)
def tee(iterable: Any, n: Any = 2, /) -> Any:
    if n < 0:
        raise ValueError("n must be >= 0")
    source = iter(iterable)
    queues: Any = [[] for _ in range(n)]
    return tuple([_Branch(source, queues, own) for own in queues])
