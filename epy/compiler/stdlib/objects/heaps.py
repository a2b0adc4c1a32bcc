"""`heapq` and `bisect`. A heap's items lie as CPython leaves them."""

import bisect
import heapq
from typing import Any

from epy.compiler.stdlib.registry import replaces


def _raise_item(heap: Any, top: Any, at: Any, item: Any) -> None:
    while at > top and item < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = item


def _sink_item(heap: Any, top: Any, item: Any) -> None:
    """The gap goes down to a leaf, and the item rises from there."""
    at, child = top, 2 * top + 1
    while child < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    _raise_item(heap, top, at, item)


@replaces(heapq.heappush)
def heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _raise_item(heap, 0, len(heap) - 1, item)


@replaces(heapq.heappop)
def heappop(heap: Any, /) -> Any:
    if not heap:
        raise IndexError("index out of range")
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


@replaces(heapq.heapreplace)
def heapreplace(heap: Any, item: Any, /) -> Any:
    smallest = heap[0]
    _sink_item(heap, 0, item)
    return smallest


@replaces(heapq.heappushpop)
def heappushpop(heap: Any, item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


@replaces(heapq.heapify)
def heapify(heap: Any, /) -> None:
    for at in reversed(range(len(heap) // 2)):
        _sink_item(heap, at, heap[at])


@replaces(heapq.nsmallest)
def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


@replaces(heapq.nlargest)
def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


@replaces(heapq.merge)
def merge(*iterables: Any, key: Any = None, reverse: Any = False) -> Any:
    return iter(sorted([item for iterable in iterables for item in iterable], key=key, reverse=reverse))


def _bisected(a: Any, x: Any, low: Any, high: Any, key: Any, goes_right: Any) -> Any:
    if low < 0:
        raise ValueError("lo must be non-negative")
    high = len(a) if high is None else high
    while low < high:
        middle = (low + high) >> 1
        item = a[middle] if key is None else key(a[middle])
        if item < x if goes_right is None else not x < item:
            low = middle + 1
        else:
            high = middle
    return low


@replaces(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisected(a, x, lo, hi, key, None)


@replaces(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisected(a, x, lo, hi, key, True)


@replaces(bisect.insort_left)
def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisected(a, x if key is None else key(x), lo, hi, key, None), x)


@replaces(bisect.insort_right)
def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisected(a, x if key is None else key(x), lo, hi, key, True), x)
