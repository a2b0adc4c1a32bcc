"""`try`, `raise` and `with`."""

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from epy.compiler import ir
from epy.compiler.frontend.python import text
from epy.compiler.frontend.python.builder import Builder, Caught, Exit
from epy.compiler.frontend.python.classes import static_class
from epy.compiler.frontend.python.refusals import unsupported
from epy.compiler.frontend.python.scopes import HostObject
from epy.compiler.ir import BasicBlock, Constant, Operand
from epy.compiler.layouts import is_plain_class, is_written_by_user
from epy.compiler.request import Request
from epy.compiler.stdlib.objects import protocols
from epy.machine.faults import Fault

Body = Callable[[Sequence[ast.stmt]], None]
_AGAIN = Request("raise again", lambda values: values[0])
_EVERYTHING: tuple[type, ...] = (BaseException,)


def _with_cause(values: Sequence[Any]) -> Any:
    error, *causes = values
    for cause in causes:
        error.__cause__ = cause() if isinstance(cause, type) else cause
    return error


def _has_initialiser(kind: type) -> bool:
    """It may set attributes that a handler reads, so the core makes such an exception."""
    return any(is_written_by_user(base) and "__init__" in vars(base) for base in kind.__mro__)


def raise_statement(builder: Builder, node: ast.Raise) -> None:
    if node.exc is None:
        if not builder.caught:
            raise builder.error(unsupported("bare raises outside an except clause", "name the exception"))
        return _raise_again(builder, builder.caught[-1])
    call = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
    meaning = builder.meaning(call.func)
    kind = meaning.value if isinstance(meaning, HostObject) else None
    is_hosts = isinstance(kind, type) and issubclass(kind, BaseException)
    is_hosts = is_hosts and not (isinstance(kind, type) and is_plain_class(kind) and _has_initialiser(kind))
    is_simple = not call.keywords and not any(isinstance(argument, ast.Starred) for argument in call.args)
    if is_hosts and is_simple:
        assert isinstance(kind, type)
        builder.surroundings.raised_classes.add(kind)
        count = len(call.args)
        make = (lambda *parts: _with_cause([kind(*parts[:count]), *parts[count:]])) if node.cause else kind
        return text.raise_(builder, make, [*call.args, *filter(None, [node.cause])], kind)
    errors: list[Operand] = [builder.call_library(protocols.exception_from, builder.value(node.exc))]
    errors += [builder.value(node.cause)] if node.cause else []
    builder.move(builder.surroundings.raised, errors[0])
    builder.op(ir.AskHost(Request("raise record", _with_cause, shows=("str",)), [*errors]))


def _raise_again(builder: Builder, caught: Caught) -> None:
    builder.move(builder.surroundings.raised, caught.record)
    builder.op(ir.AskHost(_AGAIN, [caught.ticket]))
    builder.fail(Fault.UNREACHABLE)


def _catch(
    builder: Builder, handler: BasicBlock, clauses: list[tuple[type, ...]], is_cleanup: bool = False
) -> Caught:
    raised = builder.surroundings.raised
    builder.start(handler)
    caught = Caught(builder.op(ir.Catch(clauses, raised, is_cleanup)), builder.op(ir.Move(raised)))
    builder.do(ir.Unbind(), raised)
    return caught


def _exception(builder: Builder, caught: Caught, classes: tuple[type, ...]) -> Operand:
    result, from_host, end = ir.Variable(), BasicBlock(), BasicBlock()
    builder.test(
        ir.Truth(builder.op(ir.BinaryOp("&", caught.ticket, Constant(ir.IS_RECORD)))), False, from_host
    )
    builder.move(result, caught.record)
    builder.test(ir.HasLayout(result, lambda layout: issubclass(layout.kind, classes)), True, end)
    builder.start(from_host)
    builder.do(ir.CaughtOnHost(caught.ticket, classes), result)
    builder.start(end)
    return result


def _classes(builder: Builder, node: ast.expr | None) -> tuple[type, ...]:
    if node is None or isinstance(node, ast.Tuple):
        return tuple(kind for part in node.elts for kind in _classes(builder, part)) if node else _EVERYTHING
    kind = static_class(builder, node)
    if not kind or not issubclass(kind, BaseException):
        raise builder.error("in a kernel, `except` takes the names of exception classes", node)
    return (kind,)


def _try_except(builder: Builder, node: ast.Try, body: Body) -> None:
    handler, end = BasicBlock(), BasicBlock()
    clauses = [_classes(builder, clause.type) for clause in node.handlers]
    if len(clauses) > ir.CLAUSE_MASK:
        raise builder.error(f"a try statement can have at most {ir.CLAUSE_MASK} except clauses")
    with builder.handled_by(handler):
        body(node.body)
    body(node.orelse)
    builder.jump(end)
    builder.place = builder.place_of(node)
    caught = _catch(builder, handler, clauses)
    chosen = builder.op(ir.BinaryOp("&", caught.ticket, Constant(ir.CLAUSE_MASK))) if clauses[1:] else None
    builder.caught.append(caught)
    for position, (clause, classes) in enumerate(zip(node.handlers, clauses, strict=True)):
        other = BasicBlock()
        if chosen and position < len(clauses) - 1:
            builder.test(ir.Compare("==", chosen, Constant(position)), False, other)
        name = ast.copy_location(ast.Name(clause.name or ""), clause)
        if any(isinstance(part, ast.Name) and part.id == clause.name for part in ast.walk(clause)):
            builder.assign(name, _exception(builder, caught, classes))
        body(clause.body)
        if clause.name:
            builder.assign(name, builder.op(ir.Unbind()))
        builder.jump(end)
        builder.start(other)
    builder.fail(Fault.UNREACHABLE)
    builder.caught.pop()
    builder.start(end)


@contextlib.contextmanager
def _guarded(
    builder: Builder,
    leave: Callable[[], None],
    on_error: Callable[[Caught, BasicBlock], None],
    is_cleanup: bool = False,
) -> Iterator[None]:
    """Every way out of the block goes by `leave`, or by `on_error`, which may go on to the end."""
    handler, end, place = BasicBlock(), BasicBlock(), builder.place
    builder.exits.append(Exit(len(builder.loops), builder.handler, len(builder.caught), leave))
    with builder.handled_by(handler):
        yield
    builder.exits.pop()
    builder.place = place
    leave()
    builder.jump(end)
    builder.place = place
    caught = _catch(builder, handler, [_EVERYTHING], is_cleanup)
    builder.caught.append(caught)
    on_error(caught, end)
    builder.caught.pop()
    _raise_again(builder, caught)
    builder.start(end)


@contextlib.contextmanager
def catching(builder: Builder, classes: tuple[type, ...], instead: Callable[[], None]) -> Iterator[None]:
    handler, end, place = BasicBlock(), BasicBlock(), builder.place
    with builder.handled_by(handler):
        yield
    builder.jump(end)
    builder.place = place
    _catch(builder, handler, [classes])
    instead()
    builder.start(end)


def finally_(
    builder: Builder, leave: Callable[[], None], is_cleanup: bool = False
) -> contextlib.AbstractContextManager[None]:
    return _guarded(builder, leave, lambda *_: leave(), is_cleanup)


def try_statement(builder: Builder, node: ast.Try, body: Body) -> None:
    with finally_(builder, lambda: body(node.finalbody)) if node.finalbody else contextlib.nullcontext():
        _try_except(builder, node, body) if node.handlers else body(node.body)


def managed(builder: Builder, item: ast.withitem) -> contextlib.AbstractContextManager[None]:
    if isinstance(call := item.context_expr, ast.Call) and not call.keywords and not item.optional_vars:
        callee = builder.meaning(call.func)
        if isinstance(callee, HostObject) and callee.value is contextlib.suppress:
            return catching(builder, _classes(builder, ast.Tuple(call.args)), lambda: None)
    return _managed(builder, item)


@contextlib.contextmanager
def _managed(builder: Builder, item: ast.withitem) -> Iterator[None]:
    manager, none = builder.op(ir.Move(builder.value(item.context_expr))), Constant(None)
    entered = builder.call_library(protocols.enter, manager)

    def on_error(caught: Caught, end: BasicBlock) -> None:
        error = _exception(builder, caught, _EVERYTHING)
        is_handled = builder.call_method(manager, "__exit__", builder.op(ir.ClassOf(error)), error, none)
        builder.test(ir.Truth(is_handled), True, end)

    def leave() -> None:
        builder.call_method(manager, "__exit__", none, none, none)

    with _guarded(builder, leave, on_error):
        if item.optional_vars:
            builder.assign(item.optional_vars, entered)
        yield
