"""Under `@epy.jit`, writes an array expression as a task: one loop over each chunk of a core's share."""

from epy.compiler import ir
from epy.compiler.expansions.arrays.loops import LoopWriter, Tree, known_form
from epy.compiler.expansions.calls import generated_call, library_call
from epy.compiler.numpy_rules.forms import Form
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.stdlib import teamwork
from epy.compiler.stdlib.numpy import reductions
from epy.compiler.types import NOTHING
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import BOOL_, COMPLEX64, FLOAT32, FLOAT64, INT32, INT64, UINT64, DType
from epy.machine.values import INT_MAX, INT_MIN, Fork, Tag

# From chunk to chunk too, by Kahan's method.
_ADDING = [
    "part = sum(({}), 0.0) - lost",
    "grown = total + part",
    "total, lost = grown, (grown - total) - part if grown - grown == 0 else 0.0",
]
_SUM = "teamwork.combined(total, teamwork.add)"
# For each of the library's reductions: what comes before the chunks, for each, and after them. `{}` is a generator.
_Steps = tuple[str, list[str], str]


def _extreme(start: str, better: str) -> _Steps:
    step = f"for x in ({{}}): total = {better}(total, x)"
    return f"check_filled(out.size); total = {start}", [step], f"teamwork.combined(total, {better})"


_OF_ANY: dict[str, _Steps] = {
    reductions.array_any.__name__: (
        "total = False",
        ["total |= any({})"],
        "teamwork.combined(total, teamwork.either)",
    ),
    reductions.array_all.__name__: (
        "total = True",
        ["total &= all({})"],
        "teamwork.combined(total, teamwork.both)",
    ),
    reductions.count_nonzero.__name__: ("total = 0", ["total += sum(1 for x in ({}) if x)"], _SUM),
}
_OF_REALS = _OF_ANY | {
    reductions.array_sum.__name__: ("total = 0", ["total += sum(int(x) for x in ({}))"], _SUM),
    reductions.mean.__name__: (
        "total = lost = 0.0",
        [_ADDING[0].replace("({})", "(float(x) for x in ({}))"), *_ADDING[1:]],
        f"divide({_SUM}, float(out.size))",
    ),
}
_REDUCTIONS: dict[DType, dict[str, _Steps]] = {
    FLOAT32: _OF_REALS
    | {
        reductions.array_sum.__name__: ("total = lost = 0.0", _ADDING, _SUM),
        reductions.array_max.__name__: _extreme("-math.inf", "maximum"),
        reductions.array_min.__name__: _extreme("math.inf", "minimum"),
    },
    COMPLEX64: _OF_ANY | {reductions.array_sum.__name__: ("total = 0j", ["total += sum(({}), 0j)"], _SUM)},
    INT32: _OF_REALS
    | {
        reductions.array_max.__name__: _extreme(str(INT_MIN), "maximum"),
        reductions.array_min.__name__: _extreme(str(INT_MAX), "minimum"),
    },
    BOOL_: _OF_REALS,
}
_KEEPING_THE_DTYPE = (reductions.array_max.__name__, reductions.array_min.__name__)


def _at_64_bits(dtype: DType) -> dict[str, _Steps]:
    """A plain 0.0 would make a double of a float32, so totals start as NumPy's scalars."""
    kind = f"np.{dtype.name}"
    if dtype in (FLOAT32, FLOAT64):
        first, steps = f"total = lost = {kind}(0)", [line.replace("0.0", f"{kind}(0)") for line in _ADDING]
        own = {
            reductions.array_sum.__name__: (first, steps, _SUM),
            reductions.mean.__name__: (first, steps, f"divide({_SUM}, float(out.size))"),
        }
        least, greatest = "-math.inf", "math.inf"
    elif dtype in (INT32, INT64):
        own, least, greatest = {}, str(-(2 ** (8 * dtype.width - 1))), str(2 ** (8 * dtype.width - 1) - 1)
    else:
        return _OF_ANY if dtype is UINT64 or dtype.is_complex else _OF_REALS
    return {
        **_OF_REALS,
        **own,
        reductions.array_max.__name__: _extreme(f"{kind}({least})", "maximum"),
        reductions.array_min.__name__: _extreme(f"{kind}({greatest})", "minimum"),
    }


def spread_reductions_of(dtype: DType) -> dict[str, _Steps]:
    if is_64_bit():
        return _at_64_bits(dtype)
    return _REDUCTIONS.get(dtype) or (_REDUCTIONS[INT32] if dtype.element is Tag.INT else _OF_REALS)


class _TaskWriter(LoopWriter):
    """Its functions take an array of the statement's shape, and then the `arguments`."""

    def __init__(self) -> None:
        super().__init__(1)

    @property
    def arrays(self) -> list[ir.Operand]:
        return [self.arguments[name] for name in self._arrays]

    def _task(self, stores: bool, lines: list[str]) -> str:
        """Once it has started, each array's name means its chunk."""
        chunks = [f"chunk_{name} = core.chunk_of({name})" for name in self._arrays]
        pairs = "".join(f", {name}, chunk_{name}" for name in self._arrays)
        start = [f"core.start_reading(out{pairs})"]
        if stores:
            start = [
                "chunk = core.chunk_to_store(out)",
                f"core.start_storing(out, chunk{pairs})",
                "out = chunk",
            ]
        return self._function(
            "out, ", [*chunks, *start, *(f"{name} = chunk_{name}" for name in self._arrays), *lines]
        )

    def storing(
        self, target: Form, value: Tree | ir.Operand, mask: Tree | ir.Operand | None, old: ir.Operand
    ) -> str:
        """`old` has the elements that the mask leaves as they are."""
        body = self._stores(target, value, mask, self._parameter(old) if mask else "")
        return self._task(
            True, ["while core.next_chunk():", " for i0 in range(len(out)):", *(f"  {line}" for line in body)]
        )

    def reducing(self, tree: Tree, name: str) -> str:
        text, dtype = self.element(tree)
        first, steps, last = spread_reductions_of(dtype)[name]
        items = f"{text} for i0 in range(len({self._arrays[0]}))"
        self._before += first.split("; ")
        return self._task(
            False,
            ["while core.next_chunk():", *(f" {step.format(items)}" for step in steps), f"return {last}"],
        )


def _forked(
    function: ir.Function, text: str, first: ir.Operand, writer: _TaskWriter, fork: int = 0
) -> ir.Call:
    call = generated_call(function, text, first, *writer.arguments.values())
    call.fork = fork
    return call


def spread_expression(function: ir.Function, tree: Tree, before: Inserter) -> ir.Operation:
    writer, form = _TaskWriter(), Form(tree.loop.result, tree.ndim)
    text = writer.storing(form, tree, None, ir.Constant(None))
    out = before.value(ir.NewBroadcast(ir.Constant(form.dtype), writer.arrays), NOTHING)
    before.do(_forked(function, text, out, writer, Fork.FILLS))
    return ir.Move(out)


def spread_assignment(
    function: ir.Function,
    target: ir.Operand,
    value: Tree | ir.Operand,
    mask: Tree | ir.Operand | None,
    before: Inserter,
) -> ir.Operation:
    text = (writer := _TaskWriter()).storing(known_form(target), value, mask, target)
    if not writer.arrays:
        return _forked(function, text, target, writer)
    out = before.value(ir.Rearrange("unshared", target, writer.arrays), NOTHING)
    before.do(_forked(function, text, out, writer))
    return library_call(function, teamwork.copy_back, target, out)


def spread_reduction(function: ir.Function, tree: Tree, name: str, before: Inserter) -> ir.Operation:
    text, (first, *others) = (writer := _TaskWriter()).reducing(tree, name), writer.arrays
    like = before.value(ir.CommonShape(writer.arrays), NOTHING) if others else first
    total = before.value(_forked(function, text, like, writer), NOTHING)
    return ir.NumpyScalar(total, [], tree.loop.result if name in _KEEPING_THE_DTYPE else None)
