import bisect
import heapq
import random
from collections import Counter, OrderedDict, defaultdict, deque

from oracle import prints_as_in_cpython

import epy


@prints_as_in_cpython(native=False)
def test_dict_methods():
    counts = {}
    for word in "a b c a b a".split():
        counts[word] = counts.get(word, 0) + 1
    print(counts, counts.items(), max(counts, key=counts.get), list(reversed(counts)), sum(counts.values()))
    other = dict(counts, z=3)
    print(other.pop("a"), other.popitem(), other.setdefault("q", 0), other == counts, counts | other)
    for key in counts:
        del counts[key]


def churn(keys):
    table, seen, queue, trail = {}, set(), deque(), []
    for key in keys:
        if key in table:
            trail.append(table.pop(key))
            seen.discard(key)
            trail.append(queue.popleft() if key & 1 else queue.pop())
        else:
            table[key] = len(table)
            seen.add(key)
            queue.append(key) if key & 2 else queue.appendleft(key)
    return trail, list(table.items()), seen, list(queue)


def test_random_insertions_and_deletions(reused_device):
    kernel, draw = epy.offload(churn, target=0, device=reused_device), random.Random(1)
    for span in (3, 40, 80):
        keys = [draw.randrange(-span, span) * 1024 + draw.randrange(2) * 3 for _ in range(300)]
        assert kernel(keys) == [churn(keys)]


def test_a_set_of_ints_has_cpythons_order(reused_device):
    kernel, draw = epy.offload(lambda keys: list(set(keys)), target=0, device=reused_device), random.Random(2)
    for count in (4, 5, 18, 19, 76, 77, 306):
        keys = draw.sample(range(-5000, 100_000), count)
        assert kernel(keys) == [list(set(keys))]
    for keys in ([10, 6, 2, -2], list(range(0, -300, -8))):  # negative ones that collide
        assert kernel(keys) == [list(set(keys))]


def test_keys_that_are_equal_are_one_key_however_they_came(reused_device):
    kernel = epy.offload(lambda table, keys: [table.get(key) for key in keys], target=0, device=reused_device)
    plain = {**{n * -7: n for n in range(20)}, "é\u20ac": 1, (1, ("a", True)): 2}
    keys = [-7.0, False, "é\u20ac", (1.0, ("a", 1)), 0.5, None, "e"]
    for table in (plain, plain | {0.5: 3, None: 4}):
        assert kernel(table, keys) == [[table.get(key) for key in keys]]


@prints_as_in_cpython(native=False)
def test_set_operators():
    a, b = {3, 100, 5}, {n * n for n in range(4)} | {3}
    print(a & b, a - b, a ^ b, a <= b, a.isdisjoint(b), frozenset("ab") in {frozenset("ba")})
    a -= b
    a.remove(3)


@prints_as_in_cpython(native=False)
def test_the_kin_of_dicts():
    letters, groups, recent = Counter("abca"), defaultdict(list), OrderedDict(a=1, b=2)
    groups[1].append(2)
    recent.move_to_end("a")
    print(letters, letters.most_common(1), letters["z"], groups, recent.popitem(last=False), recent)


@prints_as_in_cpython(native=False)
def test_heaps_and_bisection():
    heap, ordered = [n * 7 % 11 for n in range(11)], []
    heapq.heapify(heap)
    heapq.heappush(heap, 3)
    for _ in range(4):
        bisect.insort(ordered, -heapq.heappop(heap))
    print(heap, ordered, bisect.bisect_left(ordered, -1), heapq.nlargest(2, heap))


@prints_as_in_cpython(native=False)
def test_bytearrays():
    sieve = bytearray(b"\1") * 30
    for n in (2, 3, 5):
        sieve[n * n :: n] = bytes(len(range(n * n, 30, n)))
    text = bytearray(b"abc")
    text.append(100)
    text[1:2] = b"xyz"
    print([n for n, is_prime in enumerate(sieve) if is_prime], text[::-1], text.decode(), text == b"axyzcd")
    print(b"<" + text, text < b"b", text >= b"ax", text <= text[:], text > text[:2])
    text[0] = 256


def test_tables_of_functions_and_defaultdicts_come_from_the_host(reused_device, python_device):
    steps = {"twice": lambda n: 2 * n, "size": abs}

    def apply(groups, more):
        groups[7].append(more[0](steps["twice"](-3)))

    for device in (reused_device, python_device):
        kernel, groups = epy.offload(apply, target=0, device=device, native=False), defaultdict(list)
        for steps["twice"] in (lambda n: 2 * n, abs):
            kernel(groups, [float])
        assert groups == {7: [-6.0, 3.0]} and groups.default_factory is list
