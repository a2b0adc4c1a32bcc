"""What can go wrong on a core. A core reports a code and two words; the wording stays on the host."""

from enum import Enum

from epy.machine.values import MAX_COMPARED_DEPTH

UNKNOWN_ARRAY = "only an array whose dtype and number of dimensions are known when the kernel is compiled"


class Fault(Enum):
    """In a message, `a` and `b` are the words as signed numbers, `type_a` and `type_b` read them as tags,
    `dtype_a` and `dtype_b` as arrays' items, and `subject` is the name or operator that the compiler noted for
    the instruction."""

    STOPPED = RuntimeError, "the kernel was stopped"
    CRASH = SystemError, "the firmware made an illegal access at {a:#x}; please report this bug in epy"
    UNREACHABLE = SystemError, "reached code that the compiler had ruled out; please report this bug in epy"

    MEMORY = MemoryError, "needs {a:,} bytes and has {b:,} free"
    FAR_MEMORY = MemoryError, "needs {a:,} bytes of shared memory and has {b:,} free"
    REPLY_SIZE = MemoryError, "has {a:,} bytes to send to the host, which takes {b:,} at a time"
    RECURSION = RecursionError, "maximum recursion depth exceeded: the core has no memory left for calls"
    TOO_DEEP = RecursionError, f"cannot compare values nested more than {MAX_COMPARED_DEPTH} deep"

    DEPENDENT_ITERATIONS = (
        RuntimeError,
        "iterations of a prange loop depend on each other: two of them use one element of '{subject}', "
        "and one writes it. Use range",
    )

    UNBOUND_LOCAL = UnboundLocalError, "local variable '{subject}' is not associated with a value"
    UNBOUND_GLOBAL = NameError, "name '{subject}' is not defined"
    NO_VARIABLE = NameError, "'{subject}' is not defined on this core; call define_on_device first"

    INDEX = IndexError, "index {a} is out of range for length {b}"
    TOO_MANY_INDEXES = IndexError, "too many indices: the array has {a} dimensions and got {b} indices"

    BAD_INDEX = IndexError, "{subject}"
    BOOL_INDEX = IndexError, "NumPy takes a bool as a mask, and not as 0 or 1; write int(flag)"
    ZERO_DIVISION = ZeroDivisionError, "division by zero"
    ZERO_POWER = ZeroDivisionError, "0 cannot be raised to a negative power"

    OVERFLOW = (
        OverflowError,
        'the result does not fit a 32-bit int; use bits=64, floats, np.uint32 or overflow="wrap"',
    )
    WIDE_LITERAL = (
        OverflowError,
        "{subject} does not fit a 32-bit int; use bits=64, or make it a float or an np.uint32",
    )
    ITEM_RANGE = OverflowError, "the value is out of bounds for the array's dtype"
    NEGATIVE_UINT = OverflowError, "Python integer {a} is out of bounds for uint32"
    INFINITY_TO_INT = OverflowError, "cannot convert float infinity to integer"
    MATH_RANGE = (
        OverflowError,
        "math range error: the result does not fit a 32-bit float; bits=64 has doubles",
    )

    NAN_TO_INT = ValueError, "cannot convert float NaN to integer"
    MATH_DOMAIN = ValueError, "math domain error"
    NEGATIVE_SHIFT = ValueError, "negative shift count"
    EMPTY = ValueError, "{subject}() iterable argument is empty"
    UNEVEN_ZIP = ValueError, "zip() arguments have different lengths"
    ZERO_STEP = ValueError, "the step must not be zero"
    UNPACK = ValueError, "cannot unpack {a} values into {b} targets"
    NEGATIVE_DIMENSION = ValueError, "negative dimensions are not allowed"
    DIMENSIONS = ValueError, "an array on a core has 1 to {b} dimensions, not {a}"
    SHAPE = (
        ValueError,
        "cannot assign {a} items to {b}: in a kernel, an array takes a number or its own shape",
    )
    BROADCAST = ValueError, "operands could not be broadcast together with shapes {shape_a} {shape_b}"
    STRETCH = ValueError, "could not broadcast input array from shape {shape_a} into shape {shape_b}"
    RESHAPE = ValueError, "cannot reshape an array of shape {shape_a} into lengths whose product is {b}"
    COPY_SHAPE = (
        ValueError,
        "copy_async() cannot copy an array of shape {shape_a} into one of shape {shape_b}",
    )
    COPY_SIDES = ValueError, "copy_async() takes one shared array and one that is the core's own"
    AXIS = ValueError, "axis {a} is out of bounds for array of dimension {b}"
    AXES = ValueError, "axes don't match array"
    ARRAY_TRUTH = ValueError, "the truth value of an array is ambiguous; use a.any(), a.all() or len(a)"
    CHARACTER = ValueError, "chr() arg not in range(0x110000)"
    NO_SUCH_CORE = ValueError, "there is no core {a} in a launch of {b}"
    NO_SUCH_LOCK = ValueError, "there is no lock {a}; the chip has {b}"
    SLEEP_LENGTH = ValueError, "sleep length must be non-negative, and less than 2**31 seconds"
    OUT_SHAPE = ValueError, "out has the shape {shape_a}, and the result has {shape_b}"
    UNEQUAL_SHAPES = ValueError, "{subject}() got the shape {shape_a} on this core and {shape_b} on another"
    UNEQUAL_LENGTHS = ValueError, "reduce() got {a} items on this core and {b} on another"

    OPERANDS = TypeError, "unsupported operand type(s) for {subject}: '{type_a}' and '{type_b}'"
    UNORDERED = TypeError, "'{subject}' not supported between instances of '{type_a}' and '{type_b}'"
    WHOLE_ARRAY = TypeError, f"NumPy's operators and functions take {UNKNOWN_ARRAY}"
    ARRAY_STEP = TypeError, f"a slice with a step takes {UNKNOWN_ARRAY}"
    NOT_A_NUMBER = TypeError, "a real number is required, not '{type_a}'"
    NOT_AN_INT = TypeError, "'{type_a}' object cannot be interpreted as an integer"
    NOT_A_SEQUENCE = TypeError, "'{type_a}' object is not a sequence: it has no length and no items"
    NOT_AN_ARRAY = TypeError, "a '{type_a}' takes one index at a time: write x[i][j]"
    NOT_A_CHARACTER = TypeError, "ord() expected a string of length 1"
    IMMUTABLE = TypeError, "'{type_a}' object does not support changing its items"
    COPY_DTYPE = TypeError, "copy_async() converts nothing, so it cannot copy {dtype_a} into {dtype_b}"
    NOT_COPYABLE = TypeError, "copy_async() takes arrays, not '{type_a}'"
    OUT_NOT_AN_ARRAY = TypeError, "out= takes an array, not '{type_a}'"
    OUT_NEEDS_ARRAY = TypeError, "out= takes the items of an array, and the message is of type '{type_a}'"
    OUT_DTYPE = TypeError, "out has the dtype {dtype_a}, and the result has {dtype_b}"
    UNEQUAL_DTYPES = TypeError, "{subject}() got the dtype {dtype_a} on this core and {dtype_b} on another"
    NOT_SHARED = TypeError, "an atomic takes an array from epy.shared()"
    NOT_REDUCIBLE = (
        TypeError,
        "reduce() takes a number, a flat list of numbers, an array, or a tuple of those",
    )
    NOT_CALLABLE = TypeError, "'{type_a}' object is not callable here"
    BAD_CALL = TypeError, "{subject}"
    NO_ATTRIBUTE = AttributeError, "'{type_a}' object has no attribute '{subject}' in a kernel"
    MISSING_ATTRIBUTE = AttributeError, "{subject}"
    LONG_OVERFLOW = OverflowError, 'the result does not fit a 64-bit int; use floats or overflow="wrap"'
    LONG_LITERAL = OverflowError, "{subject} does not fit a 64-bit int; make it a float or an np.uint64"
    LONG_COUNT = OverflowError, "a length, a count or a bound of range() must fit 32 bits, even with bits=64"
    LONG_INDEX = IndexError, "the index is out of range: it does not even fit 32 bits"
    WEAK_LONG = (
        OverflowError,
        "this Python integer is out of bounds for the 32-bit integer that it meets; convert that with int()",
    )
    NEGATIVE_ULONG = OverflowError, "a negative Python integer is out of bounds for uint64"
    DOUBLE_RANGE = OverflowError, "math range error"

    def __init__(self, exception: type[Exception], message: str) -> None:
        self.code = len(type(self).__members__) + 1
        self.exception = exception
        self.message = message


FAULTS_BY_CODE = {fault.code: fault for fault in Fault}

# With `bits=64` these can only be about NumPy's numbers and indexes.
MESSAGES_AT_64_BITS = {
    Fault.OVERFLOW: "the result does not fit 32 bits, as an index or an int32 must; widen an element with int()",
    Fault.MATH_RANGE: "math range error: the result does not fit a float32; widen it with float()",
}
