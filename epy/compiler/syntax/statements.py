"""Builds statement nodes: one method for each rule of the grammar."""

import ast
from typing import Any

from lark import v_args

from epy.compiler.syntax.expressions import BINARY_OPERATORS
from epy.compiler.syntax.parameters import arrange_parameters
from epy.compiler.syntax.patterns import PatternBuilder
from epy.compiler.syntax.places import Located, Refusal, Token, at, make_token
from epy.compiler.syntax.targets import as_annotated_target, as_single_target, as_target

Block = list[ast.stmt]

_LONE_KEYWORDS: dict[str, type[ast.stmt]] = {"pass": ast.Pass, "break": ast.Break, "continue": ast.Continue}
_NOT_LAZY: dict[str, Any] = {"is_lazy": 0} if "is_lazy" in ast.Import._fields else {}
_NOT_GENERIC: dict[str, Any] = {"type_params": []} if "type_params" in ast.FunctionDef._fields else {}


def function_node(place: Located, name: str, parameters: ast.arguments, body: Block) -> ast.FunctionDef:
    return at(place, ast.FunctionDef(name, parameters, body, decorator_list=[], **_NOT_GENERIC))


@v_args(inline=True)
class StatementBuilder(PatternBuilder):
    def start(self, body: Block | None = None) -> ast.Module:
        return ast.Module(body or [], [])

    def statements(self, *items: ast.stmt | Block) -> Block:
        return [statement for item in items for statement in (item if isinstance(item, list) else [item])]

    def line(self, *statements: ast.stmt) -> Block:
        return list(statements)

    # Statements with blocks

    def if_statement(self, *parts: Any) -> ast.stmt:
        *branches, orelse = parts
        for branch in reversed(branches):
            branch.orelse = orelse or []
            orelse = [branch]
        first: ast.If = branches[0]
        return first

    def branch(self, keyword: Token, test: ast.expr, _colon: Token, body: Block) -> ast.If:
        return at(keyword, ast.If(test, body, []))

    def while_statement(
        self, keyword: Token, test: ast.expr, _colon: Token, body: Block, orelse: Block | None
    ) -> ast.stmt:
        return at(keyword, ast.While(test, body, orelse or []))

    def for_statement(
        self,
        keyword: Token,
        target: ast.expr,
        _in: Token,
        iterable: ast.expr,
        _colon: Token,
        body: Block,
        orelse: Block | None,
    ) -> ast.stmt:
        return at(keyword, ast.For(as_target(target), iterable, body, orelse or []))

    def with_statement(
        self, keyword: Token, items: list[ast.withitem], _colon: Token, body: Block
    ) -> ast.stmt:
        match items:
            case [ast.withitem(ast.Tuple([_, *_] as parts), None)]:  # the parentheses only group the items
                if not any(isinstance(part, ast.Starred) for part in parts):
                    items = [ast.withitem(part) for part in parts]
        return at(keyword, ast.With(items, body))

    def with_item(self, manager: ast.expr, target: ast.expr | None) -> ast.withitem:
        return ast.withitem(manager, target and as_target(target))

    def try_statement(
        self,
        keyword: Token,
        _colon: Token,
        body: Block,
        handlers: list[ast.ExceptHandler],
        orelse: Block | None,
        final: Block | None,
    ) -> ast.stmt:
        for handler in handlers[:-1]:
            if handler.type is None:
                raise Refusal("default 'except:' must be last", handler)
        return at(keyword, ast.Try(body, handlers, orelse or [], final or []))

    def try_finally(self, keyword: Token, _colon: Token, body: Block, final: Block) -> ast.stmt:
        return at(keyword, ast.Try(body, [], [], final))

    def handler(
        self, keyword: Token, classes: ast.expr | None, name: Token | None, _colon: Token, body: Block
    ) -> ast.ExceptHandler:
        return at(keyword, ast.ExceptHandler(classes, name and name.value, body))

    def class_definition(
        self,
        decorators: list[ast.expr] | None,
        keyword: Token,
        name: Token,
        arguments: list[Any] | None,
        _colon: Token,
        body: Block,
    ) -> ast.stmt:
        call = self.call(self.name(name), *arguments or [])
        assert isinstance(call, ast.Call)
        return at(
            keyword,
            ast.ClassDef(name.value, call.args, call.keywords, body, decorators or [], **_NOT_GENERIC),
        )

    def function(
        self,
        decorators: list[ast.expr] | None,
        keyword: Token,
        name: Token,
        _open: Token,
        parameters: ast.arguments | None,
        _close: Token,
        returns: ast.expr | None,
        _colon: Token,
        body: Block,
    ) -> ast.stmt:
        function = function_node(keyword, name.value, parameters or arrange_parameters(()), body)
        function.decorator_list = decorators or []
        function.returns = returns
        return function

    # Assignments

    def expression_statement(self, value: ast.expr) -> ast.stmt:
        return at(value, ast.Expr(value))

    def assignment(self, *sides: ast.expr) -> ast.stmt:
        return at(sides[0], ast.Assign([as_target(side) for side in sides[:-1]], sides[-1]))

    def augmented_assignment(self, target: Any, operator: Token, value: ast.expr) -> ast.stmt:
        as_single_target(target, operator)
        return at(target, ast.AugAssign(target, BINARY_OPERATORS[operator.removesuffix("=")], value))

    def annotated_assignment(self, target: Any, annotation: ast.expr, value: ast.expr | None) -> ast.stmt:
        as_annotated_target(target)
        return at(target, ast.AnnAssign(target, annotation, value, simple=int(isinstance(target, ast.Name))))

    # Statements that start with a keyword

    def lone_keyword(self, keyword: Token) -> ast.stmt:
        return at(keyword, _LONE_KEYWORDS[keyword.value]())

    def return_statement(self, keyword: Token, value: ast.expr | None) -> ast.stmt:
        return at(keyword, ast.Return(value))

    def raise_statement(self, keyword: Token, error: ast.expr | None, cause: ast.expr | None) -> ast.stmt:
        return at(keyword, ast.Raise(error, cause))

    def assert_statement(self, keyword: Token, test: ast.expr, message: ast.expr | None) -> ast.stmt:
        return at(keyword, ast.Assert(test, message))

    def del_statement(self, keyword: Token, targets: list[ast.expr]) -> ast.stmt:
        return at(keyword, ast.Delete([as_target(target, deleting=True) for target in targets]))

    def declaration(self, keyword: Token, names: list[Token]) -> ast.stmt:
        kind = ast.Global if keyword == "global" else ast.Nonlocal
        return at(keyword, kind([name.value for name in names]))

    def import_statement(self, keyword: Token, aliases: list[ast.alias]) -> ast.stmt:
        return at(keyword, ast.Import(aliases, **_NOT_LAZY))

    def from_import(self, keyword: Token, origin: str, _import: Token, aliases: list[ast.alias]) -> ast.stmt:
        module = origin.lstrip(".")
        return at(
            keyword, ast.ImportFrom(module or None, aliases, level=len(origin) - len(module), **_NOT_LAZY)
        )

    def origin(self, *parts: Token) -> str:
        return "".join(part.value for part in parts)

    def dotted_name(self, *names: Token) -> Token:
        return make_token(
            "NAME", ".".join(name.value for name in names), names[0].lineno, names[0].col_offset
        )

    def alias(self, name: Token, new_name: Token | None = None) -> ast.alias:
        return at(name, ast.alias(name.value, None if new_name is None else new_name.value))
