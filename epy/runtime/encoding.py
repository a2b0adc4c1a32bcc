"""Host values to an image of heap blocks, which a core takes in as it is."""

import functools
import itertools
import math
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epy.compiler.bindings import ChannelData, SharedData
from epy.compiler.descriptions import (
    ANYTHING,
    MAX_DESCRIBED_DEPTH,
    MAX_DESCRIBED_FIELDS,
    Array,
    ChannelOf,
    Container,
    Description,
    RecordDescriber,
    Refinement,
    Route,
    TooDeep,
    scalar_of,
    widened,
)
from epy.compiler.layouts import Layout, is_record
from epy.machine.dtypes import COMPLEX64, COMPLEX128, DTYPES, FLOAT32, FLOAT64, DType, device_dtype
from epy.machine.protocol import BUFFER_LINE_BYTES, CORE_BYTES, FAR_HEAP_BYTES, SHARED_ARRAYS_BYTES
from epy.machine.record import round_up
from epy.machine.values import (
    ARRAYS,
    BLOCK,
    INT_MAX,
    INT_MIN,
    LARGEST_LOCAL_ARRAY,
    LONG_RANGE,
    MAX_DIMENSIONS,
    NEVER_FAR_BYTES,
    VALUE,
    ZERO_MARK,
    Item,
    Space,
    Tag,
    as_complex64,
    as_float32,
    float_bits,
    item_bytes,
    shape_bytes,
)
from epy.runtime.overlaps import Overlap, strides_of
from epy.runtime.records import fields_of
from epy.runtime.shared_heap import SharedHeap
from epy.splitting import Split

SIZE_BEYOND_ANY_CORE = 2**30
_INFINITY_BITS = float_bits(math.inf)
_SUPPORTED = (
    "int, float, complex, bool, None, str, bytes, range, lists, tuples, dicts, sets, deques, instances of plain "
    "classes and NumPy arrays of numbers"
)
_SPECIAL_ITEMS = {item for item, dtype in DTYPES.items() if dtype.width > 4}
_WIDER = "; bits=64 keeps 64-bit numbers as they are"
_NUMBERS = (int, float, np.bool_, np.integer, np.floating)
_ONLY = {tag: frozenset([tag]) for tag in Tag}


@dataclass(frozen=True)
class LocalArrays:
    """How many bytes of arrays the first core may have to itself under `@epy.jit`."""

    each: int = LARGEST_LOCAL_ARRAY
    together: int = 2 * LARGEST_LOCAL_ARRAY


@dataclass(frozen=True)
class Image:
    """Values that cannot fit in any core have their sizes but no bytes: the core's refusal has the details."""

    size: int = 0
    data: bytes = b""
    far_size: int = 0
    far_data: bytes = b""
    descriptions: tuple[Description, ...] = ()
    aliased: bool = False
    shared_heaps: frozenset[SharedHeap] = frozenset()  # of the shared arrays in it
    shared_arrays: frozenset[int] = frozenset()  # the addresses of their allocations
    # Under `@epy.jit`, `far_data` goes to a workspace. The addresses at these offsets count from its start.
    in_workspace: tuple[int, ...] = ()
    root: int = 0  # where the block of the values themselves lies, after those that other cores get too
    channels: bool = False  # there are some in it


NO_IMAGE = Image()


class _Entry(NamedTuple):
    """A value as it lies in a slot or among a block's items."""

    bits: "int | _Block"
    tag: Tag
    refinement: Refinement | ChannelOf | None = None


@dataclass(eq=False)
class _Block:
    tag: Tag
    source: Any
    parent: "_Block | None"
    position: int  # in the parent
    item: int = Tag.INT
    shape: tuple[int, ...] = (0,)
    dtype: DType | None = None  # of an array
    payload: bytes | None = None  # if known already
    entries: list[_Entry] = field(default_factory=list)
    plain_items: Description = frozenset()
    space: Space = Space.CORE
    offset: int = 0
    data: int = 0  # where its items are in the image, or in its far data
    owner: "_Block | None" = None  # of a view: the block that has its items
    kind: Layout | None = None  # of a record
    start: int = 0  # and where they start among those, in bytes

    @property
    def layout(self) -> tuple[int, list[int]]:
        """The length in its header, and the words that follow that."""
        if self.tag is Tag.VIEW:
            first, span, strides = strides_of(self.source)
            return span, [1, first, *itertools.chain(*zip(self.shape, strides, strict=True))]
        return self.shape[0], [math.prod(self.shape[1:]), *self.shape[1:]] if self.shape[1:] else []

    @property
    def payload_size(self) -> int:
        return (
            0
            if self.owner
            else round_up(12 if self.item == Item.STEPS else math.prod(self.shape) * item_bytes(self.item))
        )


def array_dtype(
    array: NDArray[Any], where: Callable[[], str], keep_dtypes: bool = False, bits: int = 32
) -> DType:
    """The dtype that the array has on a core, if it can go there. `where` names the array in errors."""
    if array.dtype.kind not in "biufc" or hasattr(array, "mask"):
        what = "a masked array" if hasattr(array, "mask") else f"an array of {array.dtype}"
        raise TypeError(f"{where()} is {what}; a core takes {_SUPPORTED}")
    if array.ndim > MAX_DIMENSIONS or max([*array.shape, math.prod(array.shape[1:])]) > INT_MAX:
        raise ValueError(
            f"{where()} has the shape {array.shape}; a core takes up to {MAX_DIMENSIONS} "
            "dimensions, and sizes that fit a 32-bit int"
        )
    return device_dtype(array.dtype, keep_dtypes, bits)


def as_stored(array: NDArray[Any], dtype: DType, where: Callable[[], str]) -> NDArray[Any]:
    """The items of an array of one dimension or more, as they lie in a core."""
    converted: NDArray[Any]
    if dtype in (FLOAT64, COMPLEX128):
        return np.array(array, dtype.stored, order="C")
    if dtype in (FLOAT32, COMPLEX64):
        converted = as_float32(array) if dtype is FLOAT32 else as_complex64(array)
        lost = np.isinf(converted) & np.isfinite(array)
    else:
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype.stored, order="C")
        lost = converted != array
    if lost.any():
        index = tuple(map(int, np.argwhere(lost)[0]))
        hint = _WIDER if array.itemsize > dtype.width else ""
        raise OverflowError(
            f"{where()} has {array[index]} at {list(index)}, which does not fit {dtype.name}{hint}"
        )
    return converted


def _step_text(parent: _Block, position: int) -> str:
    if not parent.kind:
        return f"[{position}]"
    name = next(name for name, offset in parent.kind.offsets.items() if offset == position)
    return {"_keys": ".keys()", "_values": ".values()", "_items": ""}.get(name, f".{name}")


class _Encoder:
    def __init__(
        self,
        values: Sequence[Any],
        labels: Sequence[str],
        far: bool,
        strided: set[int],
        keep_dtypes: bool,
        channels: dict[ChannelData, ChannelOf],
        bits: int,
        stand_in: Callable[[SharedData], SharedData] | None,
    ) -> None:
        """`strided` has the ids of the arrays that must keep their strides."""
        self._strided = strided
        self.channels = channels
        self._bits = bits
        self._stand_in = stand_in
        self._labels = labels
        self._far = far
        self._keep_dtypes = keep_dtypes
        self._by_id: dict[int, _Block] = {}
        self.aliased = False
        self.root = _Block(Tag.TUPLE, values, None, 0, Item.MIXED, (len(values),))
        self.blocks = [self.root]
        self.root.entries = [self._entry(value, self.root, position) for position, value in enumerate(values)]
        for block in self.blocks:  # grows meanwhile, so deep nesting needs no recursion
            if block.kind:
                self._plan_record(block)
            elif block is not self.root and block.tag is not Tag.OBJECT:
                self._plan(block)

    def _where(self, block: _Block, position: int | None = None) -> str:
        steps = [] if position is None else [(block, position)]
        while block.parent:
            steps.append((block.parent, block.position))
            block = block.parent
        path = "".join(_step_text(*step) for step in reversed(steps[:-1]))
        return self._labels[steps[-1][1]] + (f" at {path}" if path else "")

    def _boxed(self, value: Any, item: Item, kind: Refinement, parent: _Block, position: int) -> _Entry:
        payload = struct.pack("<d", value) if item is Item.DOUBLE else struct.pack("<Q", int(value) % 2**64)
        self.blocks.append(block := _Block(Tag.OBJECT, value, parent, position, item, (1,), payload=payload))
        return _Entry(block, Tag.OBJECT, kind)

    def _number(self, value: Any, parent: _Block, position: int) -> _Entry:
        is_numpys = isinstance(value, np.generic)
        scalar = scalar_of(device_dtype(value.dtype, self._keep_dtypes, self._bits)) if is_numpys else None
        refinement = scalar if isinstance(scalar, Refinement) else None
        if self._bits == 64 and (isinstance(value, float) or refinement is Refinement.NUMPY_DOUBLE):
            return self._boxed(value, Item.DOUBLE, refinement or Refinement.DOUBLE, parent, position)
        if refinement is Refinement.ULONG:
            return self._boxed(value, Item.ULONG, refinement, parent, position)
        is_long = isinstance(value, int) or refinement is Refinement.NUMPY_LONG
        if self._bits == 64 and is_long and int(value) in LONG_RANGE and not INT_MIN <= value <= INT_MAX:
            return self._boxed(value, Item.LONG, refinement or Refinement.LONG, parent, position)
        if isinstance(value, bool | np.bool_):
            return _Entry(int(value), Tag.BOOL, refinement)
        if isinstance(value, float | np.floating):
            bits = float_bits(float(value))
            if bits & 0x7FFFFFFF == _INFINITY_BITS and np.isfinite(value):
                raise OverflowError(
                    f"{self._where(parent, position)} is {value}, which does not fit a 32-bit float{_WIDER}"
                )
            return _Entry(bits, Tag.FLOAT, refinement)
        if scalar is not Tag.UINT and not INT_MIN <= int(value) <= INT_MAX:
            shown = value if int(value).bit_length() < 100 else "a huge number"
            raise OverflowError(
                f"{self._where(parent, position)} is {shown}, which does not fit a {self._bits}-bit int"
                + _WIDER * (int(value) in LONG_RANGE)
            )
        return _Entry(int(value) & 0xFFFFFFFF, Tag.UINT if scalar is Tag.UINT else Tag.INT, refinement)

    def _complex(self, value: Any, parent: _Block, position: int) -> _Entry:
        if self._bits == 64:
            item, payload = Item.WIDE_COMPLEX, struct.pack("<dd", value.real, value.imag)
        else:
            parts = [self._number(float(part), parent, position).bits for part in (value.real, value.imag)]
            item, payload = Item.COMPLEX, struct.pack("<II", *parts)
        block = _Block(Tag.OBJECT, value, parent, position, item, (1,), payload=payload)
        self.blocks.append(block)
        return _Entry(
            block,
            Tag.OBJECT,
            Refinement.NUMPY_COMPLEX if isinstance(value, np.generic) else Refinement.COMPLEX,
        )

    def _channel(self, channel: ChannelData) -> _Entry:
        if channel not in self.channels:
            if self._bits == 64 and not channel._is_declared:
                raise TypeError(
                    "with bits=64, a kernel must know all that its channels carry. "
                    "Give an example of each type, as in epy.Channel(like=[0.0, None], bits=64)"
                )
            images = (
                encode([own], ["a value"], keep_dtypes=self._keep_dtypes, bits=self._bits)
                for own in channel._examples()
            )
            examples = widened((image.descriptions[0] for image in images), self._bits)
            self.channels[channel] = ChannelOf(examples, channel._is_declared)
        return _Entry(channel._bits, Tag.FUNCTION, self.channels[channel])

    def _entry(self, value: Any, parent: _Block, position: int) -> _Entry:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if value is None:
            return _Entry(0, Tag.NONE)
        if isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64):
            return self._number(value, parent, position)
        if isinstance(value, complex | np.complexfloating):
            return self._complex(value, parent, position)
        if isinstance(value, ChannelData):
            return self._channel(value)
        if id(value) in self._by_id:
            self.aliased |= isinstance(value, list | tuple | np.ndarray | SharedData) or is_record(value)
            return _Entry(self._by_id[id(value)], self._by_id[id(value)].tag)
        if type(value) not in (list, tuple, str) and is_record(value):
            layout, fields = fields_of(value)
            block = self._by_id[id(value)] = _Block(
                Tag.OBJECT, fields, parent, position, Item.MIXED, kind=layout
            )
            self.blocks.append(block)
            return _Entry(block, Tag.OBJECT)
        kinds = {
            list: Tag.LIST,
            tuple: Tag.TUPLE,
            np.ndarray: Tag.ARRAY,
            SharedData: Tag.ARRAY,
            str: Tag.STR,
            bytes: Tag.BYTES,
            range: Tag.RANGE,
        }
        tag = next((tag for kind, tag in kinds.items() if isinstance(value, kind)), None)
        tag = Tag.VIEW if id(value) in self._strided else tag
        if isinstance(value, Split):
            raise TypeError(
                f"{self._where(parent, position)} is an epy.split(), which cannot be inside a value"
            )
        if isinstance(value, np.random.Generator):
            raise TypeError(
                f"{self._where(parent, position)} is a Generator, which draws on the host; pass a seed, "
                "and call np.random.default_rng(seed) in the kernel"
            )
        if tag is None:
            raise TypeError(
                f"{self._where(parent, position)} is a {type(value).__name__}; a core takes {_SUPPORTED}"
            )
        block = self._by_id[id(value)] = _Block(tag, value, parent, position)
        self.blocks.append(block)
        return _Entry(block, tag)

    def _plan(self, block: _Block) -> None:
        value = block.source
        if isinstance(value, SharedData):
            if self._bits == 64 and value._is_narrowed:
                raise TypeError(
                    f"{self._where(block)} was made {value._dtype.name} when it was shared, and this kernel has "
                    "bits=64; pass that to epy.shared() too, or convert the array with astype() first"
                )
            value = block.source = self._stand_in(value) if self._stand_in else value
            block.dtype, block.shape, block.space = value._dtype, value.shape, Space.SHARED
            block.item = value._dtype.item
            return
        if block.tag is Tag.RANGE:
            ends = (value.start, value.step, value.stop)
            if not all(INT_MIN <= end <= INT_MAX for end in ends) or len(value) > INT_MAX:
                raise OverflowError(f"{self._where(block)} is {value}, which does not fit 32-bit ints")
            block.item, block.payload = Item.STEPS, struct.pack("<3i", *ends)
        elif block.tag is Tag.BYTES:
            block.item, block.payload = Item.BYTE, bytes(value)
        elif block.tag is Tag.STR and max(value, default="") <= "\xff":
            block.item, block.payload = Item.BYTE, value.encode("latin-1")
        elif block.tag is Tag.STR:
            block.item, block.payload = Item.CODE_POINT, value.encode("utf-32-le", "surrogatepass")
        elif block.tag in ARRAYS:
            block.dtype = array_dtype(value, lambda: self._where(block), self._keep_dtypes, self._bits)
            block.item = block.dtype.item
        elif not self._plan_numbers(block):
            self._plan_entries(block)
        block.shape = value.shape if block.tag in ARRAYS else (len(value),)
        is_plain = block.item < Tag.OBJECT or block.item in (Item.FLOAT_OR_ZERO, *DTYPES)
        if self._far and is_plain and block.tag >= Tag.TUPLE and block.payload_size > NEVER_FAR_BYTES:
            block.space = Space.FAR

    def _plan_record(self, block: _Block) -> None:
        assert block.kind
        block.entries = [
            _Entry(block.kind.number, Tag.INT),
            *[_Entry(0, Tag.UNBOUND)] * (block.kind.size - 1),
        ]
        block.shape = (len(block.entries),)
        for name, value in block.source.items():
            block.entries[block.kind.offsets[name]] = self._entry(value, block, block.kind.offsets[name])

    def _plan_numbers(self, block: _Block) -> bool:
        """The quick way, for a sequence of all ints or all floats."""
        values, kinds = block.source, set(map(type, block.source))
        if len(values) <= MAX_DESCRIBED_FIELDS:
            return False
        if kinds == {int} and min(values) >= INT_MIN and max(values) <= INT_MAX:
            block.item, block.payload = Tag.INT, struct.pack(f"<{len(values)}i", *values)
            block.plain_items = frozenset([Tag.INT if any(values) else Refinement.ZERO])
        elif kinds == {float} and self._bits == 32 and not np.isinf(floats := as_float32(values)).any():
            block.item, block.payload, block.plain_items = Tag.FLOAT, floats.tobytes(), _ONLY[Tag.FLOAT]
        return block.payload is not None

    def _plan_entries(self, block: _Block) -> None:
        block.entries = [self._entry(value, block, position) for position, value in enumerate(block.source)]
        tags = {entry.tag for entry in block.entries}
        ints_are_zero = not any(entry.bits for entry in block.entries if entry.tag is Tag.INT)
        block.plain_items = frozenset(
            refinement or (Refinement.ZERO if tag is Tag.INT and ints_are_zero else tag)
            for tag, refinement in {entry[1:] for entry in block.entries}
            if tag < Tag.TUPLE and (refinement or tag is not Tag.OBJECT)
        )
        if tags == {Tag.INT, Tag.FLOAT} and ints_are_zero:
            block.item = Item.FLOAT_OR_ZERO
        elif tags:
            block.item = tags.pop() if len(tags) == 1 else Item.MIXED

    def make_views(self, overlap: Overlap) -> None:
        """The arrays become views of one block that has all their elements."""
        views = [self._by_id[id(member)] for member in overlap.members]
        dtype = views[0].dtype
        assert dtype
        base = _Block(Tag.ARRAY, None, None, 0, dtype.item, (overlap.length,), dtype)
        base.space = Space.FAR if self._far and base.payload_size > NEVER_FAR_BYTES else Space.CORE
        for view, member in zip(views, overlap.members, strict=True):
            view.owner, view.start, view.space = base, overlap.lowest_of(member) * dtype.width, base.space
        if base.payload_size <= SHARED_ARRAYS_BYTES:
            elements = np.zeros(overlap.length, dtype.stored)
            for view, place in zip(views, overlap.views_of(elements), strict=True):
                place[...] = as_stored(np.asarray(view.source), dtype, functools.partial(self._where, view))
            base.payload = elements.tobytes()
        self.blocks.append(base)

    def send_large_arrays_far(self, limits: LocalArrays) -> None:
        """And as many of the small ones as would crowd a core."""
        room = limits.together
        owners = [b for b in self.blocks if b.tag in ARRAYS and not b.owner and not b.space]
        for block in sorted(owners, key=lambda block: block.payload_size):
            room -= block.payload_size
            block.space = Space.FAR if room < 0 or block.payload_size > limits.each else Space.CORE
        for block in self.blocks:
            block.space = block.owner.space if block.owner else block.space

    def put_first(self, positions: Iterable[int]) -> None:
        """Moves all that those values reach ahead of the root, in an order that depends on them alone."""
        first: dict[_Block, None] = {}
        pending = [self.root.entries[position].bits for position in positions]
        for block in pending:  # grows meanwhile
            if isinstance(block, _Block) and block not in first:
                first[block] = None
                pending += [block.owner] if block.owner else [entry.bits for entry in block.entries]
        self.blocks = [*first, *(block for block in self.blocks if block not in first)]

    def payload(self, block: _Block) -> bytes:
        if block.payload is not None:
            return block.payload
        if block.tag in ARRAYS:
            return as_stored(
                np.asarray(block.source), DTYPES[block.item], lambda: self._where(block)
            ).tobytes()
        words = [(bits.offset if isinstance(bits, _Block) else bits, tag) for bits, tag, _ in block.entries]
        if block.item == Item.MIXED:
            return b"".join(VALUE.pack(*word) for word in words)
        marks = block.item == Item.FLOAT_OR_ZERO
        return struct.pack(
            f"<{len(words)}I", *(ZERO_MARK if marks and tag is Tag.INT else bits for bits, tag in words)
        )


def _is_flat(entry: _Entry) -> bool:
    return entry.tag < Tag.TUPLE and not (isinstance(entry.bits, _Block) and entry.bits.kind)


class _Describer:
    def __init__(self) -> None:
        self._known: dict[_Block, Description] = {}
        self._records = RecordDescriber()

    def whole(self, entry: _Entry) -> Description:
        return self._part(entry, 0, ()) | self._records.fields()

    def _part(self, entry: _Entry, depth: int, route: Route) -> Description:
        block, tag, refinement = entry
        if not isinstance(block, _Block) or _is_flat(entry):
            return frozenset([refinement]) if refinement else _ONLY[tag]
        if tag in ARRAYS:
            is_shared = block.space is Space.SHARED
            return frozenset(
                [Array(block.dtype, len(block.shape), not block.space, None, is_shared, tag is Tag.VIEW)]
            )
        if layout := block.kind:
            return self._records.group(
                block,
                layout,
                block.shape[0],
                route,
                lambda name, on: self._part(block.entries[layout.offsets[name]], 0, on),
            )
        if block not in self._known:
            if depth == MAX_DESCRIBED_DEPTH:
                raise TooDeep
            is_short = tag is Tag.TUPLE and block.shape[0] <= MAX_DESCRIBED_FIELDS
            inner = [self._part(e, depth + 1, route) for e in block.entries if is_short or not _is_flat(e)]
            items, fields = block.plain_items.union(*inner), tuple(inner) if is_short else None
            self._known[block] = frozenset([Container(tag, items, fields, not block.space, route)])
        return self._known[block]


def _wherever(description: Description) -> Description:
    """For arrays that may lie anywhere, so that another size compiles nothing."""

    def part(own: Any) -> Any:
        if isinstance(own, Container):
            return replace(
                own, items=_wherever(own.items), fields=own.fields and tuple(map(_wherever, own.fields))
            )
        return replace(own, near=False, shared=False) if isinstance(own, Array) else own

    return frozenset(map(part, description))


def _descriptions(root: _Block) -> tuple[Description, ...]:
    describer = _Describer()
    try:
        return tuple(map(describer.whole, root.entries))
    except TooDeep:
        return tuple(_Describer().whole(entry) if _is_flat(entry) else ANYTHING for entry in root.entries)


def encode(
    values: Sequence[Any],
    labels: Sequence[str],
    far: bool = False,
    root_tag: Tag = Tag.TUPLE,
    overlaps: Sequence[Overlap] = (),
    keep_dtypes: bool = False,
    common: Iterable[int] = (),
    spread: LocalArrays | None = None,
    channels: dict[ChannelData, ChannelOf] | None = None,
    bits: int = 32,
    stand_in: Callable[[SharedData], SharedData] | None = None,
) -> Image:
    """`labels` name the values in errors. With `far`, long runs of numbers go to DRAM.

    `channels` keeps what is found of those, which other threads may change, for the launch's other images.
    `common` has the positions of the values that other cores get too. `spread` is for a call under `@epy.jit`.
    `stand_in` gives what the core gets for a shared array.
    """
    strided = {
        id(member) for overlap in overlaps for member in overlap.members if not member.flags.c_contiguous
    }
    encoder = _Encoder(
        values, labels, far, strided, keep_dtypes, {} if channels is None else channels, bits, stand_in
    )
    encoder.root.tag = root_tag
    try:
        for overlap in overlaps:
            encoder.make_views(overlap)
        encoder.put_first(common)
        if spread:
            encoder.send_large_arrays_far(spread)
        return _image(encoder, bool(spread))
    finally:
        for block in encoder.blocks:  # they refer to each other, and would keep the values until a collection
            block.source = None


def _image(encoder: _Encoder, spread: bool) -> Image:
    def taken(block: _Block) -> int:
        """Under `@epy.jit`, an array in DRAM has whole lines of the buffer to itself."""
        return block.payload_size + (-block.payload_size % BUFFER_LINE_BYTES if spread and block.space else 0)

    size = far_size = 0
    for block in encoder.blocks:
        block.offset = size
        size += BLOCK.size + round_up(4 * len(block.layout[1]))
        block.data = far_size if block.space else size
        size += 0 if block.space else block.payload_size
        far_size += taken(block) if block.space is Space.FAR else 0
    sizes = min(size, SIZE_BEYOND_ANY_CORE), min(far_size, SIZE_BEYOND_ANY_CORE)
    allocations = [block.source._allocation for block in encoder.blocks if block.space is Space.SHARED]
    shared_heaps = frozenset(allocation.heap for allocation in allocations)
    shared_arrays = frozenset(allocation.address for allocation in allocations)
    shared = sorted(
        (b.source._address, b.source._stored_bytes) for b in encoder.blocks if b.space is Space.SHARED
    )
    aliased = encoder.aliased or any(
        at + size > following for (at, size), (following, _) in itertools.pairwise(shared)
    )
    descriptions = _descriptions(encoder.root)
    descriptions = tuple(map(_wherever, descriptions)) if spread else descriptions
    # The compiler must know where each one can go.
    is_special = any(
        block.tag is Tag.VIEW or block.item in _SPECIAL_ITEMS or block.kind for block in encoder.blocks
    )
    if ANYTHING in descriptions and (shared_heaps or is_special or encoder.channels):
        raise ValueError(
            f"beside a shared array, a channel, objects, complex or 64-bit numbers or overlapping views, "
            f"lists may be nested at most {MAX_DESCRIBED_DEPTH} deep"
        )
    image = Image(sizes[0], b"", sizes[1], b"", descriptions, aliased, shared_heaps, shared_arrays)
    image = replace(image, channels=True) if encoder.channels else image
    if size > CORE_BYTES or far_size > (SHARED_ARRAYS_BYTES if spread else FAR_HEAP_BYTES):
        return image
    near_data, far_data, in_workspace = bytearray(), bytearray(), []
    for block in encoder.blocks:
        length, words = block.layout
        shape, extra = struct.pack(f"<{len(words)}i", *words), max(len(words) - 1, 0)
        header_size = BLOCK.size + shape_bytes(extra)
        own_size = header_size + (0 if block.space else block.payload_size)
        owner = block.owner or block
        data, distance = owner.data + block.start, (owner.offset - block.offset) & 0xFFFF
        if block.space is Space.SHARED:
            data = block.source._address
        space = Space.SHARED if spread and block.space else block.space
        in_workspace += [block.offset + BLOCK.offsets["data"]] * (space is not block.space)
        header = BLOCK.pack(own_size, 0, block.item, extra, space, block.tag, length, data, distance, 0, 0)
        near_data += (header + shape).ljust(header_size, b"\0")
        if block.space is not Space.SHARED and not block.owner:
            (far_data if block.space else near_data).extend(encoder.payload(block).ljust(taken(block), b"\0"))
    return replace(
        image,
        data=bytes(near_data),
        far_data=bytes(far_data),
        in_workspace=tuple(in_workspace),
        root=encoder.root.offset,
    )
