"""The hash table under dicts and sets. It keeps its keys in the order in which they came."""

from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.objects.protocols import hash_of

END = -1  # of a chain
DELETED = -2  # in the place of an entry's link
KEYS_IN_A_CHAIN = 2  # at most, on average


class Table:
    """An entry is a position in `_keys` and in `_next`, which links those of a chain. `_heads` has each chain's first.

    An entry exists once `_next` has it, so running out of memory halfway leaves the table as it was.
    """

    __is_collection__ = True
    __hash__: Any = None
    _values: Any

    def _empty(self) -> None:
        keys: Any = []
        links: Any = []
        heads = [END] * 4
        if isinstance(self, dict):
            self._values = []
        self._keys, self._next, self._heads, self._size = keys, links, heads, 0

    def _like(self) -> Any:
        twin = core.another(self)
        twin._empty()
        return twin

    def _find(self, key: Any) -> Any:
        heads = self._heads
        at = heads[hash_of(key) & len(heads) - 1]
        while at >= 0 and not self._keys[at] == key:  # noqa: SIM201 (a class may lack `__ne__`)
            at = self._next[at]
        return at

    def _insert(self, key: Any, value: Any) -> None:
        """A key that it lacks."""
        if len(self._next) >= KEYS_IN_A_CHAIN * len(self._heads):
            self._rebuild()
        at, heads = len(self._next), self._heads
        chain = hash_of(key) & len(heads) - 1
        core.truncate(self._keys, at)
        self._keys.append(key)
        if isinstance(self, dict):
            core.truncate(self._values, at)
            self._values.append(value)
        self._next.append(heads[chain])
        heads[chain] = at
        self._size += 1

    def _rebuild(self) -> None:
        """Closes the gaps, and makes room."""
        count, keys, links, kept = 4, self._keys, self._next, 0
        while count < self._size:
            count *= 2
        heads = [END] * count
        for at in range(len(links)):
            if links[at] != DELETED:
                keys[kept] = key = keys[at]
                if isinstance(self, dict):
                    self._values[kept] = self._values[at]
                chain = hash_of(key) & count - 1
                links[kept], heads[chain] = heads[chain], kept
                kept += 1
        core.truncate(links, kept)
        self._heads = heads

    def _delete(self, at: Any) -> None:
        links, heads = self._next, self._heads
        chain = hash_of(self._keys[at]) & len(heads) - 1
        earlier = heads[chain]
        if earlier == at:
            heads[chain] = links[at]
        else:
            while links[earlier] != at:
                earlier = links[earlier]
            links[earlier] = links[at]
        links[at] = DELETED
        self._size -= 1
        while links and links[-1] == DELETED:
            core.truncate(links, len(links) - 1)

    def _oldest(self) -> Any:
        at = 0
        while self._next[at] == DELETED:
            at += 1
        return at

    def __len__(self) -> Any:
        return self._size

    def __contains__(self, key: Any) -> Any:
        return self._find(key) >= 0


def chains_for(keys: list[Any]) -> tuple[list[int], list[int]]:
    """`_heads` and `_next`, on the host. Keys that a core may hash otherwise go in one chain, until it adds another."""

    def is_plain(key: Any) -> bool:
        return all(map(is_plain, key)) if type(key) is tuple else type(key) in (int, bool, str)

    count = 1 << (len(keys) // KEYS_IN_A_CHAIN).bit_length() if all(map(is_plain, keys)) else 1
    heads, links = [END] * count, []
    for at, key in enumerate(keys):
        chain = hash_of(key) & count - 1 if count > 1 else 0
        links.append(heads[chain])
        heads[chain] = at
    return heads, links
