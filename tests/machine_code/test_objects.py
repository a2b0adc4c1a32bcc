import copy
import dataclasses
import random

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st

import epy


@dataclasses.dataclass
class Body:
    x: float
    y: float
    vx: float = 0.0
    vy: float = 0.0


def cycles(device, kernel, *arguments):
    with epy.profile() as profile:
        (result,) = epy.offload(kernel, target=0, device=device)(*arguments)
    return result, profile.cycles[0]


def test_a_handler_has_the_variables_as_machine_code_left_them(device):
    def kernel(divisors):
        total = done = errors = 0
        for i in range(len(divisors)):
            try:
                done = i
                total += 1000 // divisors[i]
                done = -1
            except ZeroDivisionError:
                errors += done
        return total, errors

    divisors = [n % 100 for n in range(1, 400)]
    result, spent = cycles(device, kernel, divisors)
    assert result == kernel(divisors)
    assert spent < 100 * len(divisors)


def test_a_lookup_by_an_int_takes_under_100_cycles(reused_device):
    def kernel(table):
        total = 0
        for key in range(len(table)):
            total += table[key * 7]
        return total

    table = {key * 7: key for key in range(400)}
    result, spent = cycles(reused_device, kernel, table)
    assert result == kernel(table) and spent < 100 * len(table)


def test_loops_over_generators_and_a_dicts_items_are_machine_code(reused_device):
    def doubled(count):
        for n in range(count):
            yield 2 * n

    def kernel(table):
        return sum(doubled(len(table))) + sum(key * value for key, value in table.items())

    table = {key: key % 7 for key in range(400)}
    result, spent = cycles(reused_device, kernel, table)
    assert result == kernel(table) and spent < 200 * len(table)


def test_a_loop_over_pairs_of_objects_is_as_quick_as_over_arrays(reused_device):
    def over_objects(bodies):
        for a in bodies:
            for b in bodies:
                a.vx += (b.x - a.x) * (b.y - a.y)
                a.vy += b.y - a.y
        return bodies[0].vy

    def over_arrays(x, y, vx, vy):
        for i in range(len(x)):
            for j in range(len(x)):
                vx[i] += (x[j] - x[i]) * (y[j] - y[i])
                vy[i] += y[j] - y[i]
        return vy[0]

    result, spent = cycles(reused_device, over_objects, [Body(1.0, float(n)) for n in range(100)])
    arrays = (np.ones(100), np.arange(100.0), np.zeros(100), np.zeros(100))
    expected, by_arrays = cycles(reused_device, over_arrays, *arrays)
    assert result == expected == 4950 and spent < 1.3 * by_arrays


def loop_over_fields(choose):
    def field():
        return f"{choose(['a', 'b', 'first', 'bodies[n % 3]'])}.{choose(['x', 'y', 'vx'])}"

    def statement():
        value = choose([field(), f"{field()} - {field()}", "n", "0.5", "0"])
        plain = f"{field()} {choose(['=', '+=', '-='])} {value}"
        return choose([plain, plain, f"if {field()} > 1: {plain}", f"total += {field()}"])

    body = "".join(f"   {statement()}\n" for _ in range(choose([1, 2, 4])))
    start = "def kernel(bodies):\n first, total = bodies[0], 0.0\n for a in bodies[:3]:\n"
    end = " return total, [(a.x, a.y, a.vx) for a in bodies]"
    return f"{start}  for n in range(len(bodies)):\n   b = bodies[n]\n{body}{end}"


@settings(max_examples=settings().max_examples // 4)
@given(st.integers(0, 2**32))
def test_fields_are_shared_where_one_object_has_several_names(reused_device, seed):
    choose = random.Random(seed).choice
    note(text := loop_over_fields(choose))
    distinct = [Body(choose([1.0, 2.5]), choose([-1.0, 3.0])) for _ in range(4)]
    bodies = [choose(distinct) for _ in range(9)]
    kernel = epy.offload(text, target=0, device=reused_device)
    by_bytecode = epy.offload(text, target=0, device=reused_device, native=False)(copy.deepcopy(bodies))
    found = kernel(copy.deepcopy(bodies))
    assert repr(found) == repr(by_bytecode)
    total, rows = kernel.py_func(bodies)
    if np.abs([total, *np.ravel(rows)]).max() < 1e4:  # so that no sum was rounded
        assert found == [(total, rows)]
