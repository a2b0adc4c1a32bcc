"""The errors and warnings that come from running kernels."""

import functools
from types import TracebackType
from typing import Any

FUNCTION_STAYS = "a function cannot leave its core, nor can a generator or another iterator"
STANDS_FOR_CORE = "__epy_frame__"  # among the globals of a frame that does
CHANNEL_STAYS = "a kernel cannot return a channel"


class DeviceError(Exception):
    """Something went wrong on a device. A fault in a kernel is also the exception that Python would raise."""

    __module__ = "epy"

    core: int | None = None  # the chip's own number for it
    cores: tuple[int, ...] = ()  # all that had failed when the launch was stopped
    filename: str | None = None
    lineno: int | None = None


class DeadlockError(DeviceError):
    """Cores wait for messages that can never come."""

    __module__ = "epy"


class ChipFailure(DeviceError):
    """The chip cannot go on until it has been restarted."""


class KernelWarning(UserWarning):
    """A kernel runs, but probably does not do what was meant."""

    __module__ = "epy"


class _OnCore(DeviceError):
    _original: Exception
    _where: str

    def __str__(self) -> str:
        return f"{self._original}{self._where}".lstrip()

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            raised_on_core,
            (self._original, self._where, self.core, self.filename, self.lineno),
            vars(self),
        )


@functools.cache
def _with_device_error(kind: Any) -> type[_OnCore]:
    # Python's own class must come first, or MemoryError refuses to make the object.
    bases = (_OnCore,) if issubclass(_OnCore, kind) else (kind, _OnCore)
    names = {"__module__": kind.__module__, "__str__": _OnCore.__str__, "__reduce__": _OnCore.__reduce__}
    return type(kind.__name__, bases, names)


def raised_on_core(
    original: Exception, where: str, core: int | None, filename: str | None, lineno: int | None
) -> DeviceError:
    """An exception like `original` that is a DeviceError too, with `where` after its message."""
    kind = _with_device_error(type(original))  # type: ignore[arg-type]
    error = kind.__new__(kind, *original.args)
    vars(error).update(vars(original))
    error.args, error._original, error._where = original.args, original, where
    error.core, error.filename, error.lineno = core, filename, lineno
    error.__cause__ = original.__cause__
    return error


def original_of(error: BaseException) -> BaseException:
    """As the kernel raised it."""
    return error._original if isinstance(error, _OnCore) else error


def leaving_core(error: DeviceError) -> DeviceError:
    """No future can carry a StopIteration, or what is no Exception."""
    original = original_of(error)
    if isinstance(original, Exception) and not isinstance(original, StopIteration):
        return error
    assert isinstance(error, _OnCore) and error.core is not None
    stand_in = RuntimeError(f"the kernel raised {original!r}")
    return raised_on_core(stand_in, error._where, error.core, error.filename, error.lineno)


def kernels_frames(traceback: TracebackType | None) -> TracebackType | None:
    """The end of a traceback that stands for a core's calls."""
    while traceback and STANDS_FOR_CORE not in traceback.tb_frame.f_globals:
        traceback = traceback.tb_next
    return traceback


def add_to_message(error: BaseException, line: str) -> None:
    """It becomes a note instead if the exception makes its own message."""
    if isinstance(error, _OnCore):
        error._where += f"\n{line}"
    elif type(error).__str__ is BaseException.__str__ and [type(arg) for arg in error.args] in ([], [str]):
        error.args = ("\n".join([*error.args, line]),)
    else:
        vars(error).setdefault("__notes__", []).append(line)


def remove_from_message(error: BaseException, line: str) -> None:
    """Undoes the latest `add_to_message`."""
    if isinstance(error, _OnCore):
        error._where = error._where.removesuffix(f"\n{line}")
    elif line in (notes := vars(error).get("__notes__", [])):
        notes.remove(line)
    elif [type(arg) for arg in error.args] == [str]:
        error.args = () if error.args == (line,) else (error.args[0].removesuffix(f"\n{line}"),)
