"""ePython's statements."""

import ast
from collections.abc import Callable, Sequence

from epy.compiler import ir
from epy.compiler.frontend.epython import inline, operators
from epy.compiler.frontend.epython.calls import DialectCalls
from epy.compiler.frontend.epython.script import function_name, is_on_one_line
from epy.compiler.frontend.epython.tree import OperatorNode
from epy.compiler.frontend.python.builder import Item, LoopTargets
from epy.compiler.ir import BasicBlock, Constant, Operand, Variable
from epy.machine.values import Tag


class DialectStatements(DialectCalls):
    outcomes: Sequence[tuple[Variable, Variable]] = ()  # where each parameter goes when the function returns

    def finish(self, result: Operand) -> None:
        for outcome, parameter in self.outcomes:
            self.move(outcome, parameter)
        super().finish(result)

    def body(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self.place = self.place_of(statement)
            visible = set(self.visible)
            self._statement(statement)
            if isinstance(statement, ast.For) or not is_on_one_line(statement):
                self.visible = visible

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Name() as target], ast.Call() as call):
                self.assign(target, self.call_of(call, self.variable(target.id)))
            case ast.Assign([ast.Name() as target], value):
                self.assign(target, self.value(value))
            case ast.Assign([ast.Subscript(container, ast.Tuple(indexes)) as cell], value):
                given = [self.before(index, [value]) for index in self.values(indexes)]
                self.being_stored = {cell: [self.value(container), *given]}
                self._store(self.value(value), self.value(container), given)
            case ast.Expr(ast.Call(ast.Name("print"), values)):
                self.program.say(self, [operators.joined_terms(_bare(value)) for value in values])
            case ast.Expr(ast.Call() as call) if function_name(call).lower() in ("exit", "quit"):
                self.finish(Constant(None))
            case ast.Expr(value):
                self.value(value)
            case ast.Return(value):
                self.finish(self.value(value) if value else Constant(None))
            case ast.If(test, body, orelse):
                otherwise, end = BasicBlock(), BasicBlock()
                self.branch(test, False, otherwise)
                self.body(body)
                self.jump(end)
                self.start(otherwise)
                self.body(orelse)
                self.start(end)
            case ast.While(test):
                self._loop(node, lambda top: self.branch(test, True, top))
            case ast.For():
                self._for(node)
            case ast.Break() | ast.Continue():
                if not self.loops:
                    raise self.error(f"'{type(node).__name__.lower()}' outside loop")
                self.jump(self.loops[-1].exit if isinstance(node, ast.Break) else self.loops[-1].next)

    def assign(self, target: ast.expr, item: Item) -> None:
        assert isinstance(target, ast.Name)
        variable = self.variable(target.id)
        assert variable
        self.move_last(variable, self.built(item))
        self.visible.add(target.id.lower())

    def _store(self, value: Operand, whole: Operand, indexes: Sequence[Operand]) -> None:
        end = BasicBlock()
        with self.if_tag(whole, Tag.TUPLE):
            self.do(ir.SetCell(value, *self.cell(whole, indexes)))
            self.jump(end)
        row = self.op(ir.GetItem(whole, [*indexes[:-1]])) if len(indexes) > 1 else whole
        self.do(ir.SetCell(value, row, indexes[-1]))
        self.start(end)

    def _loop(
        self,
        node: ast.While | ast.For,
        test: Callable[[BasicBlock], None],
        enter: Callable[[], None] = lambda: None,
    ) -> None:
        """The test is at the bottom, and goes to its label for another iteration."""
        loop, top, outer = LoopTargets(), BasicBlock(), self.loops
        self.jump(loop.next)
        self.start(top)
        enter()
        self.loops = [*outer, loop]
        self.body(node.body)
        self.loops, self.place = outer, self.place_of(node)
        self.start(loop.next)
        test(top)
        self.start(loop.exit)

    def _for(self, node: ast.For) -> None:
        """What is looped over is evaluated anew before every iteration."""
        target = node.target
        assert isinstance(target, ast.Name)
        existed = target.id.lower() in self.visible
        iterations, item, source = self.op(ir.Move(Constant(0))), Variable(), _bare(node.iter)

        def test(top: BasicBlock) -> None:
            if isinstance(source, ast.Call) and self._is_range(source):
                self._next_in_range(source.args, iterations, item, top)
            else:
                cells = inline.cells(self, self.value(source))
                ended = BasicBlock()
                self.test(ir.Compare("<", iterations, self.op(ir.intrinsic("length", cells))), False, ended)
                self.do(ir.GetItem(cells, [iterations]), item)
                self.jump(top)
                self.start(ended)
            if existed:
                self.assign(target, Constant(0))

        def enter() -> None:
            self.assign(target, item)
            self.do(ir.BinaryOp("+", iterations, Constant(1)), iterations)

        self._loop(node, test, enter)

    def _is_range(self, call: ast.Call) -> bool:
        name = function_name(call)
        is_utils = self.program.script.functions.get(name) in ("range", "xrange") and name not in self.visible
        return is_utils and 1 <= len(call.args) <= 3 and not call.keywords

    def _next_in_range(
        self, args: list[ast.expr], iterations: Variable, item: Variable, top: BasicBlock
    ) -> None:
        """The range includes its end. It needs no list."""
        given: list[Operand] = [self.op(ir.Convert("index", operand)) for operand in self.values(args)]
        first, last = given[:2] if len(given) > 1 else (Constant(0), given[0])
        if len(given) < 3:
            self.do(ir.BinaryOp("+", first, iterations), item)
            self.test(ir.Compare("<=", item, last), True, top)
            return
        self.do(ir.BinaryOp("+", first, self.op(ir.BinaryOp("*", iterations, given[2]))), item)
        # The end is passed if the range from it to the item, by the same step, has anything in it.
        self.test(ir.RangeIsEmpty(last, item, given[2]), True, top)


def _bare(node: ast.expr) -> ast.expr:
    while isinstance(node, OperatorNode) and node.symbol == "()":
        node = node.operands[0]
    return node
