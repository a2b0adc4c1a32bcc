"""C structures declared by annotations, so that Python and the compiled engine share one layout."""

import ctypes
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

U8 = Annotated[int, ctypes.c_uint8]
I8 = Annotated[int, ctypes.c_int8]
U16 = Annotated[int, ctypes.c_uint16]
U32 = Annotated[int, ctypes.c_uint32]
I32 = Annotated[int, ctypes.c_int32]

Record = ctypes.Structure
R = TypeVar("R", bound=Record)


def record(cls: type[R]) -> type[R]:
    """Lay out a class's fields.

    Plain `int` has 64 bits, an array is `Annotated[list[item], length]`, and the class itself is a pointer.
    """
    hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    cls._fields_ = [
        (name, ctypes.POINTER(cls) if hint is cls else _c_type(hint)) for name, hint in hints.items()
    ]
    return cls


def copy_record(target: R, source: R) -> None:
    ctypes.memmove(ctypes.addressof(target), ctypes.addressof(source), ctypes.sizeof(source))


def _c_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        base, detail = get_args(hint)
        return _c_type(get_args(base)[0]) * detail if get_origin(base) is list else detail
    return {int: ctypes.c_int64, bool: ctypes.c_bool}.get(hint, hint)
