"""What a class inherits from `object`, `BaseException`, a named tuple and `Enum`."""

from typing import Any

from epy.compiler.stdlib.objects.protocols import hash_of, is_same


class Object:
    def __init__(self) -> None:
        pass

    def __hash__(self) -> Any:
        """Objects move, so their addresses are of no use."""
        return 0


class Raised:
    def __init__(self, *args: Any) -> None:
        self.args = args


class Stopping:
    args: Any

    @property
    def value(self) -> Any:
        return self.args[0] if self.args else None


class Fields:
    __fields__: Any
    __is_ordered__ = True

    def __items__(self) -> Any:
        return self.__fields__()

    def __len__(self) -> Any:
        return len(self.__fields__())

    def __getitem__(self, index: Any) -> Any:
        return self.__fields__()[index]

    def __hash__(self) -> Any:
        return hash_of(self.__fields__())

    def __eq__(self, other: Any) -> Any:
        return self.__fields__() == _plain(other) if isinstance(other, tuple) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return self.__fields__() < _plain(other)

    def __le__(self, other: Any) -> Any:
        return self.__fields__() <= _plain(other)

    def __gt__(self, other: Any) -> Any:
        return self.__fields__() > _plain(other)

    def __ge__(self, other: Any) -> Any:
        return self.__fields__() >= _plain(other)

    def __add__(self, other: Any) -> Any:
        return self.__fields__() + _plain(other)

    def __radd__(self, other: Any) -> Any:
        return _plain(other) + self.__fields__()

    def __mul__(self, count: Any) -> Any:
        return self.__fields__() * count

    __rmul__ = __mul__

    def index(self, item: Any) -> Any:
        return self.__fields__().index(item)

    def count(self, item: Any) -> Any:
        return self.__fields__().count(item)

    @classmethod
    def _make(cls: Any, items: Any) -> Any:
        return cls(*items)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple) and hasattr(value, "__fields__"):
        return value.__fields__()
    return value


class Enumerated:
    _place: int  # among the members

    def __eq__(self, other: Any) -> Any:
        return is_same(self, other)

    def __hash__(self) -> Any:
        return self._place
