"""Random sequences of commands, on two cores and on a plain Python model of each."""

import copy

import numpy as np
import pytest
from heap_check import check_heap
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from oracle import assert_same

import epy

CORES = [0, 9]
names = st.sampled_from("abc")
targets = st.sampled_from([[0], [9], CORES])
sizes = st.sampled_from([0, 1, 3, 40, 700, 2500, 5000])
scalars = st.sampled_from([None, True, 0, 7, 0.5, "text"])
values = (
    scalars
    | st.builds(lambda item, n: [item] * n, scalars, sizes)
    | st.builds(lambda n: np.arange(n, dtype=np.int32).reshape(-1, 1), sizes)
    | st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner), max_leaves=6)
)
# Each changes at most one thing, in its last step, so that one that runs out of memory has changed nothing.
STATEMENTS = [
    "X = [v] * n",
    "X = np.ones((n, 1), dtype=np.int32)",
    "X = Y",
    "X = [Y, v, X]",
    "X = (Y, [n])",
    "X = Y[-1]",
    "X = Y[1:]",
    "X[0] = v",
    "X[-1] = Y if isinstance(X, list) else n",
    "X[0][0] = v",
    "X.append(v)",
    "X.append(X)",
    "X.pop()",
    "X = len([n] * n) + len([Y] * n)",
    "X = [[v] * n, 1 // (n - 3)]",
]
KERNELS = {}


def flattened(value, seen):
    """The value as a tree, with a number in place of a list that has come up before."""
    if isinstance(value, list):
        if id(value) in seen:
            return f"list {seen[id(value)]}"
        seen[id(value)] = len(seen)
    return type(value)(flattened(item, seen) for item in value) if isinstance(value, list | tuple) else value


class Cores(RuleBasedStateMachine):
    def __init__(self, open_device):
        super().__init__()
        self.device = open_device().__enter__()
        self.empty = self.device.memory(0)
        self.models = {core: {} for core in CORES}
        for name in "ab":
            self.define(name, [0, 0], False)

    def teardown(self):
        try:
            for name in self.models[0]:
                epy.free_on_device(name)
            assert self.device.memory(0) == self.empty
        finally:
            self.device.__exit__(None, None, None)

    def store(self, command, name, value, cores):
        try:
            command()
        except MemoryError as error:
            needed = 8 * len(value) + 1000 if isinstance(value, list | np.ndarray) else 1000
            assert self.device.memory(error.core).free < needed
            return
        for core in cores:
            self.models[core][name] = copy.deepcopy(value)

    @rule(name=names, value=values, shared=st.booleans())
    def define(self, name, value, shared):
        memory = "shared" if shared else "core"
        self.store(lambda: epy.define_on_device(name, value, memory=memory), name, value, CORES)

    @rule(name=names, value=values, cores=targets)
    def copy(self, name, value, cores):
        if name in self.models[0]:
            self.store(lambda: epy.copy_to_device(name, value, cores), name, value, cores)

    @rule(name=names)
    def free(self, name):
        if name in self.models[0] and len(self.models[0]) > 2:
            epy.free_on_device(name)
            for model in self.models.values():
                del model[name]

    @rule(
        statement=st.sampled_from(STATEMENTS),
        data=st.data(),
        v=st.sampled_from([0, 3, 2.5]),
        n=sizes,
        core=st.sampled_from(CORES),
        spill=st.booleans(),
    )
    def launch(self, statement, data, v, n, core, spill):
        x, y = (data.draw(st.sampled_from(sorted(self.models[0]))) for _ in range(2))
        text = f"def kernel(v, n):\n    global {x}\n    " + statement.replace("X", x).replace("Y", y)
        if (text, spill) not in KERNELS:
            KERNELS[text, spill] = epy.offload(text, spill=spill)
        try:
            KERNELS[text, spill].on(core)(v, n)
            fault = None
        except MemoryError:
            return
        except epy.DeviceError as error:
            fault = error
        namespace = {"np": np, **self.models[core]}
        exec(text, namespace)
        if fault is None:
            namespace["kernel"](v, n)
            self.models[core][x] = namespace[x]
        else:
            with pytest.raises((IndexError, TypeError, AttributeError, ZeroDivisionError)):
                namespace["kernel"](v, n)

    @invariant()
    def cores_match_their_models(self):
        for core, model in self.models.items():
            check_heap(self.device, core)
            assert sorted(self.device.memory(core).variables) == sorted(model)
            for name, value in model.items():
                assert_same(flattened(epy.copy_from_device(name, core)[0], {}), flattened(value, {}))


def test_against_a_model(open_device):
    limits = settings(max_examples=settings().max_examples // 8, stateful_step_count=25)
    run_state_machine_as_test(lambda: Cores(open_device), settings=limits)
