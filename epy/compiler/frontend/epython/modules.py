"""What each of ePython's modules has. `library` and `inline` have the functions themselves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Module:
    functions: list[str]
    imports: tuple[str, ...] = ()  # whose names leak through it


FLOAT_FUNCTIONS = {
    **{name: f"math_{name}" for name in "sin cos tan asin acos atan sinh cosh tanh log log10".split()},
    **{name: f"float_{name}" for name in "sqrt floor ceil".split()},
}
MODULES = {
    "parallel": Module(
        "coreid numcores ishost isdevice send recv sendrecv nonblocking_send test_sent wait_sent probe "
        "bcast reduce sync".split()
    ),
    "util": Module("range xrange oddSort".split(), ("array",)),
    "array": Module("array shared_mem_array size len ndim shape nbytes flatten arraycopy freearray".split()),
    "math": Module([*FLOAT_FUNCTIONS, "exp", "pow", "pi", "e"]),
    "random": Module("randint randrange random".split()),
    "memory": Module("free gc".split()),
    "taskfarm": Module(
        "initTaskFarm worker shutdownTaskFarm execFunction testFunctionFinish waitFunctionFinish".split(),
        ("parallel", "array"),
    ),
    "concurrency": Module("expose access".split()),
}
