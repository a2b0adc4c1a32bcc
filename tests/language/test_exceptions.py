import time

import pytest
from oracle import prints_as_in_cpython

import epy


class Refused(ValueError):
    def __init__(self, code):
        super().__init__(f"code {code}")
        self.code = code


class Plain(Exception):
    pass


class Manager:
    def __enter__(self):
        print("enter")
        return 3

    def __exit__(self, kind, error, traceback):
        print("exit", kind, error)
        return kind is KeyError


@prints_as_in_cpython
def test_each_clause_runs_when_it_should():
    for i in range(5):
        try:
            if i == 3:
                continue
            print([4, 5][i % 4] // i if i < 4 else int("four"))
        except (KeyError, IndexError) as error:
            print(repr(error))
        except ArithmeticError as error:
            print(type(error).__name__, error)
        except Exception as error:
            print(error.args)
            break
        else:
            print("else")
        finally:
            print("finally", i)


def descend(n, trail):
    mine = [n]
    if not n:
        raise Refused(7)
    try:
        return descend(n - 1, trail) + n
    except Refused:
        if n < 3:
            raise
        return mine[0] * 100
    finally:
        trail += mine


@prints_as_in_cpython
def test_recursive_calls_get_their_variables_back():
    trail = []
    print(descend(5, trail), trail)
    value = "old"
    try:
        value = descend(2, trail)
    except ValueError as error:
        print(value, error, error.code, isinstance(error, Refused))
    try:
        raise Plain(1, "two")
    except Plain as error:
        print(error.args)
    raise Refused(1)


@prints_as_in_cpython
def test_with_and_every_way_out_of_it():
    def overruled():
        try:
            raise Plain
        finally:
            return "finally"  # noqa: B012

    with Manager() as given:
        print(given, overruled())
    with Manager():
        raise KeyError(1)
    for _ in range(2):
        with Manager(), Manager():
            break
    with Manager():
        raise Plain("passes")


def test_the_cause_and_the_first_place_reach_the_host(reused_device):
    def kernel(items):
        try:
            try:
                return items[5]
            finally:
                items = None
        except IndexError as error:
            raise Refused(2) from error

    with pytest.raises(Refused) as raised:
        epy.offload(kernel, device=reused_device)([1])
    assert raised.value.code == 2 and isinstance(raised.value.__cause__, IndexError)
    with pytest.raises(IndexError) as raised:
        epy.offload("def f(x):\n try: x[5]\n finally: x = 0", device=reused_device)([1])
    assert raised.value.lineno == 2


def test_a_kernel_goes_on_after_it_has_run_out_of_memory_or_stack(reused_device):
    def endless(n):
        return endless(n + 1) + 1

    def kernel():
        kept, caught = [1, 2], []
        try:
            kept += [0] * 100_000
        except MemoryError:
            caught.append("memory")
        try:
            endless(0)
        except RecursionError:
            caught.append("stack")
        return kept, caught, len([0] * 4000)

    assert epy.offload(kernel, target=0, device=reused_device)() == [([1, 2], ["memory", "stack"], 4000)]


def test_no_handler_takes_a_timeout_or_a_deadlock(reused_device, python_device):
    def stubborn(waits):
        while True:
            try:
                epy.recv(1 - epy.coreid()) if waits else time.sleep(0.001)
            except BaseException:
                print("caught")

    for device in (reused_device, python_device):
        kernel = epy.offload(stubborn, target=[0, 1], device=device)
        with pytest.raises(epy.DeadlockError):
            kernel(True)
        with pytest.raises(TimeoutError):
            kernel.on(timeout=0.1)(False)


def test_an_exception_gives_up_a_lock(reused_device, python_device):
    def kernel():
        for _ in range(2):
            try:
                with epy.lock(0):
                    raise Plain
            except Plain:
                pass
        return 1

    for device in (reused_device, python_device):
        assert epy.offload(kernel, target=[0, 1], device=device, timeout=20)() == [1, 1]
        with pytest.raises(RuntimeError, match="raised StopIteration"):
            epy.offload(lambda: next(iter([])), target=0, device=device)()
