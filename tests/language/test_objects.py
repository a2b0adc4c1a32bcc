import collections
import copy
import dataclasses
import enum
import functools
import operator
import typing

import numpy as np
import pytest
from oracle import prints_as_in_cpython

import epy


class Vector:
    weight = 3

    def __init__(self, x, y=0):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    def __eq__(self, other):
        return self.x == other.x if isinstance(other, Vector) else NotImplemented

    def __lt__(self, other):
        return self.x < other.x

    def __repr__(self):
        return f"Vector({self.x}, {self.y})"

    def size(self):
        return self.x * self.x + self.y * self.y + self.weight

    @property
    def total(self):
        return self.x + self.y

    @total.setter
    def total(self, value):
        self.y = value - self.x

    @classmethod
    def zero(cls):
        return cls(0)


class Heavy(Vector):
    weight = 50

    def __init__(self, x):
        super().__init__(x, 5)

    def size(self):
        return super().size() + 1


@dataclasses.dataclass(order=True)
class Job:
    priority: int
    tags: list = dataclasses.field(default_factory=list)
    cost: float = 1.5


class Pair(typing.NamedTuple):
    left: int
    right: int = 9


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Link:
    def __init__(self, value, following=None):
        self.value, self.following = value, following


@prints_as_in_cpython
def test_methods_inheritance_properties_and_operators():
    a = Vector(1, 2)
    b = 2 * a + Heavy.zero()
    a.x += 4
    a.total = 20
    print(a, b, a == b, a != b, a == 5, a.total, sorted([a, b]), [v.size() for v in (a, Heavy(2))])
    print(isinstance(a, Heavy), type(a) is Vector, type(b).__name__, hasattr(a, "z"), getattr(a, "z", 7))
    for attempt in (lambda: a - b, lambda: a.z, lambda: len(a), lambda: hash(a)):
        try:
            attempt()
        except (TypeError, AttributeError) as error:
            print(error)
    return b


@prints_as_in_cpython
def test_classes_that_a_kernel_defines():
    class Stack:
        made = 0

        def __init__(self, count):
            self.__items = list(range(count))
            Stack.made += 1

        def __repr__(self):
            return f"Stack({len(self)})"

        def __len__(self):
            return len(self.__items)

        def __getitem__(self, index):
            return self.__items[index]

    class Named(Stack):
        def __str__(self):
            return "named"

    print(
        Stack(1),
        [Named(2)],
        Named(1),
        list(Stack(3)),
        Stack(5)[1::2],
        bool(Stack(0)),
        1 in Stack(2),
        Stack.made,
    )


@prints_as_in_cpython
def test_dataclasses_named_tuples_and_enums():
    job, pair = Job(1), Pair(1)
    job.tags.append(2)
    left, right = pair
    print(job, job == Job(1, [2]), job < Job(2), pair[0] + right, pair._replace(left=5), pair == (left, 9))
    print(Colour(2), Colour["RED"].value, [c.name for c in Colour], Colour.RED is Colour(1))
    return job, pair, Colour.GREEN


class Shade(enum.Enum):
    BLACK = 0
    GREY = 1
    GRAY = 1


def test_an_enum_is_indexed_before_any_member_is_named(reused_device):
    for function in (lambda name: Shade[name].name, lambda name: len(Shade)):
        assert epy.offload(function, target=0, device=reused_device)("GRAY") == [function("GRAY")]


@prints_as_in_cpython
def test_match():
    for value in (1, "a", [1, 2, 3], (4,), {"k": 1, "z": 2}, Job(3), None, 2.5):
        match value:
            case 1 | 2 as small:
                print(small)
            case str(text):
                print(text)
            case [first, *rest] if rest:
                print(first, rest)
            case (only,):
                print(only)
            case {"k": k, **others}:
                print(k, others)
            case Job(priority, tags=[]):
                print(priority)
            case None:
                print("none")
            case _:
                print("other")


@pytest.fixture(params=["reused_device", "python_device"])
def either_device(request):
    return request.getfixturevalue(request.param)


@epy.offload(target=0)
def same(value):
    return value


def test_values_travel_both_ways_with_their_sharing_and_cycles(either_device):
    ring = Link(1, Link(2))
    ring.following.following = ring
    shared = [1]
    values = [
        {"a": shared, (1, "b"): shared, 2.5: {3}},
        frozenset([Pair(1), Colour.RED]),
        collections.deque([1, 2], maxlen=4),
        collections.Counter("abca"),
        collections.OrderedDict(b=Job(2)),
    ]
    ((got, own_ring),) = same.on(device=either_device)((values, ring))
    assert got == values and list(map(type, got)) == list(map(type, values)) and got[2].maxlen == 4
    assert got[0]["a"] is got[0][1, "b"] and got[0]["a"] is not shared
    assert own_ring.following.following is own_ring is not ring and own_ring.following.value == 2


def test_what_cannot_travel_is_named(either_device):
    with pytest.raises(TypeError, match=r"argument 'value' at \[0\]\.following is a slice"):
        same.on(device=either_device)([Link(1, slice(2))])
    with pytest.raises(TypeError, match="cannot leave its core"):
        epy.offload(lambda: (x for x in [1]), target=0, device=either_device)()


@epy.offload(target=range(3))
def tally(counts, job):
    counts[f"core {epy.coreid()}"] = counts["base"] + epy.coreid()
    counts.pop("old", None)
    job.priority = 5
    if counts["base"] < 0:
        job.cost = epy.coreid()


def test_changes_are_merged_into_the_callers_own_objects(either_device):
    counts, job = {"old": 0, "base": 10, "fine": 0.1}, Job(1, cost=0.1)
    tally.on(device=either_device)(counts, job)
    assert list(counts.items()) == [
        ("base", 10),
        ("fine", 0.1),
        ("core 0", 10),
        ("core 1", 11),
        ("core 2", 12),
    ]
    assert job == Job(5, [], 0.1)
    counts, job = {"old": 0, "base": -1, "fine": 0.1}, Job(1)
    with pytest.raises(ValueError, match=r"changed argument 'job' at \.cost in different ways"):
        tally.on(device=either_device)(counts, job)
    assert job == Job(1) and "old" in counts


class Model:
    def __init__(self):
        self.weights, self.calls = np.array([1.0, 2.0], np.float32), 0

    def count(self):
        self.calls += 1

    @epy.offload(target=0)
    def predict(self, x):
        self.count()
        return float(self.weights @ x)


MODEL = Model()


def test_a_method_is_a_kernel_and_a_global_object_is_seen_to_change(either_device):
    model = Model()
    assert model.predict.on(device=either_device)(np.array([3.0, 4.0])) == [11.0] and model.calls == 1

    def twice():
        before = MODEL.calls
        MODEL.count()
        return MODEL.calls - before

    before = MODEL.calls
    assert epy.offload(twice, target=0, device=either_device)() == [1] and MODEL.calls == before + 1


def test_objects_stay_on_cores_and_pass_between_them(either_device):
    def exchange(table):
        table[len(table)] = Vector(epy.coreid())
        return epy.sendrecv(table, 1 - epy.coreid())

    table = epy.define_on_device("table", {}, device=either_device)
    kernel = epy.offload(exchange, target=[0, 1], device=either_device)
    kernel(table)
    assert kernel(table) == [dict.fromkeys([0, 1], Vector(1)), dict.fromkeys([0, 1], Vector(0))]
    epy.free_on_device(table)


def ordered_by(name):
    class Ranked:
        def __init__(self, rank):
            self.rank = rank

        def __eq__(self, other):
            return self.rank == other.rank

    compare = getattr(operator, name)
    setattr(Ranked, name, lambda self, other: compare(self.rank, other.rank))
    return functools.total_ordering(Ranked)


@pytest.mark.parametrize("given", ["__lt__", "__le__", "__gt__", "__ge__"])
def test_total_ordering(reused_device, given):
    def compared(items):
        return [(a < b, a <= b, a > b, a >= b) for a in items for b in items]

    items = list(map(ordered_by(given), [1, 2]))
    assert epy.offload(compared, target=0, device=reused_device, native=False)(items) == [compared(items)]


@prints_as_in_cpython(native=False)
def test_attributes_are_named_to_the_standard_library():
    @dataclasses.dataclass(frozen=True)
    class Size:
        width: int
        height: int = 2

    sizes = sorted(
        [Size(3), dataclasses.replace(Size(3), height=1)], key=operator.attrgetter("width", "height")
    )
    return [(size.width, size.height) for size in sizes]


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Tally:
    def __init__(self, items):
        self.items = items

    def add(self):
        self.count = len(self.items)

    def __eq__(self, other):
        return NotImplemented


@prints_as_in_cpython
def test_copies_bound_methods_and_int_enums():
    first = Tally([1])
    second = copy.copy(first)
    second.add()
    print(second.items is first.items, hasattr(first, "count"), copy.copy(second).count, first.__eq__(1))
    print(first.add == first.add, first.add == second.add, first.add != first.__eq__)
    print(Level.HIGH.name, Level.HIGH.value, [5, 6][Level.LOW] + Level.HIGH, Colour(1).name)
    for step in range(2):
        try:
            (first.add if step else slice(1)).start = 0
        except AttributeError:
            print("fixed")


@prints_as_in_cpython
def test_percent_calls_the_methods_of_a_kernels_class():
    class Shown:
        def __str__(self):
            return "shown"

    template = "<%s>"
    return template % Shown(), b"%d%s" % (1, b"a")


def test_what_cannot_be_done_with_an_object_names_it(reused_device):
    def converted():
        class Number:
            def __int__(self):
                return 1

        return "%d" % Number()  # noqa: UP031

    with pytest.raises(NotImplementedError, match=r"use int\(\)"):
        epy.offload(converted, target=0, device=reused_device)()
    with pytest.raises(TypeError, match="not 'Tally'"):
        epy.offload(lambda i: round([1.0, Tally(0)][i]), target=0, device=reused_device)(1)
    with pytest.raises(epy.CompileError, match="cannot import name 'nothing'"):
        epy.offload("def f():\n from math import nothing", target=0, device=reused_device)()
