/* Strided views of arrays, and broadcasting.

   A view's header describes the stretch of items from its lowest to its highest, as one row. So the collector and
   messages need not know more of it. Its `Strides` lie where an array's shape does. */
#include "views.h"

Layout given, made;

ALWAYS_INLINE Strides *strides_of(const Block *view) { return (Strides *)shape_of(view); }
ALWAYS_INLINE uint32_t axes_of(const Block *view) { return view->extra_dimensions >> 1; }

/* Gives the number of elements. */
static NEVER_INLINE uint32_t make_contiguous(Layout *layout)
{
    uint32_t size = 1;
    layout->first = 0;
    for (Axis *axis = layout->axes + layout->count; axis-- > layout->axes;) {
        axis->stride = size;
        size = saturating_product(size, axis->length);
    }
    return size;
}

NEVER_INLINE void read_layout(Layout *layout, const Value *array)
{
    const Block *block = block_of(array);
    if (array->tag == TAG_VIEW) {
        layout->count = axes_of(block);
        layout->first = strides_of(block)->first;
        for (uint32_t i = 0; i < layout->count; i++) {
            layout->axes[i].length = strides_of(block)->axes[i].length;
            layout->axes[i].stride = strides_of(block)->axes[i].stride;
        }
        return;
    }
    layout->count = block->extra_dimensions + 1;
    layout->first = 0;
    int32_t size = 1;
    for (uint32_t i = layout->count; --i;) {
        layout->axes[i] = (Axis){shape_of(block)[i], size};
        size = int_multiply(size, shape_of(block)[i]);
    }
    layout->axes[0] = (Axis){block->length, size};
}

static NEVER_INLINE Value with_made_shape(Block *array)
{
    array->length = made.axes[0].length;
    for (uint32_t i = 1, row_items = 1; i < made.count; i++) {
        shape_of(array)[i] = made.axes[i].length;
        shape_of(array)[0] = row_items = int_multiply(row_items, made.axes[i].length);
    }
    return reference(array);
}

/* The part of the array that `made` describes, which must be contiguous unless it is to be `strided`. */
static NEVER_INLINE Value new_view(const Value *array, bool strided)
{
    int32_t lowest = made.first, highest = lowest;
    for (const Axis *axis = made.axes; axis < made.axes + made.count; axis++) {
        if (!axis->length) {
            made.first = lowest = 0, highest = -1;
            break;
        }
        int32_t reach = int_multiply(axis->length - 1, axis->stride);
        if (reach < 0) lowest += reach;
        else highest += reach;
    }
    Block *view = allocate_view(array, strided ? 2 * made.count + 1 : made.count - 1);
    view->data += lowest << item_shift(view->item);
    if (!strided) return with_made_shape(view);
    view->tag = TAG_VIEW;
    view->length = highest - lowest + 1;
    strides_of(view)->row_items = 1;
    strides_of(view)->first = made.first - lowest;
    for (uint32_t i = 0; i < made.count; i++) {
        strides_of(view)->axes[i].length = made.axes[i].length;
        strides_of(view)->axes[i].stride = made.axes[i].stride;
    }
    return reference(view);
}

/* With the lengths in `made`. Its elements are for the caller to fill in. */
static NEVER_INLINE Value new_array_as_made(uint32_t item, Value *replaced)
{
    return with_made_shape(allocate(make_form(TAG_ARRAY, (made.count - 1) << 8 | item), make_contiguous(&made), replaced));
}

HANDLER(new_unfilled)
{
    const uint16_t *lengths = listed_operands(2, made.count = FIELD_C);
    for (uint32_t i = 0; i < made.count; i++) made.axes[i].length = operand(lengths, i)->bits;
    give(low, new_array_as_made(B->bits, 0));
}

/* Indexing */

static NEVER_INLINE int32_t offset_on(const Axis *axis, const Value *index)
{
    if (index->tag == TAG_BOOL) plain_fault(FAULT_BOOL_INDEX);
    int32_t wanted = index->tag == TAG_INT ? (int32_t)index->bits : as_index(*index);
    uint32_t position = wanted < 0 ? wanted + axis->length : wanted;
    if (position >= (uint32_t)axis->length) fault(FAULT_INDEX, wanted, axis->length);
    return int_multiply(position, axis->stride);
}

HANDLER(subscript)
{
    uint32_t count = *pc, slices = FIELD_C;
    const uint16_t *parts = listed_operands(3, count), *end = parts + count;
    read_layout(&given, B);
    const Axis *from = given.axes;
    Axis *to = made.axes;
    made.first = given.first;
    for (; parts < end; slices >>= 1) {
        if (slices & 1) {
            const Value *step = operand(parts, 2);
            cut.step = step->tag == TAG_NONE ? 1 : as_index(*step);
            int32_t start = clipped(operand(parts, 0), from->length, true);
            to->length = range_length(start, clipped(operand(parts, 1), from->length, false), cut.step);
            to++->stride = int_multiply(from->stride, cut.step);
            made.first += int_multiply(from++->stride, start);
            parts += 3;
        } else {
            const Value *index = operand(parts++, 0);
            if (index->tag == TAG_NONE) *to++ = (Axis){1, 0};
            else made.first += offset_on(from++, index);
        }
    }
    for (; from < given.axes + given.count; from++) *to++ = (Axis){from->length, from->stride};
    made.count = to - made.axes;
    give(low, new_view(B, !(FIELD_C & CONTIGUOUS_SUBSCRIPT)));
}

NEVER_INLINE uint32_t strided_offset(const Block *view, const uint16_t *indexes, uint32_t count)
{
    int32_t offset = strides_of(view)->first;
    for (uint32_t i = 0; i < count; i++) offset += offset_on(strides_of(view)->axes + i, operand(indexes, i));
    return offset;
}

HANDLER(get_strided)
{
    give(low, load_item(block_of(B), strided_offset(block_of(B), listed_operands(2, FIELD_C), FIELD_C)));
}

HANDLER(set_strided)
{
    store_element(block_of(B), strided_offset(block_of(B), listed_operands(2, FIELD_C), FIELD_C), *A);
    next_instruction();
}

static NEVER_INLINE Value row_of(const Value *view, int32_t offset)
{
    read_layout(&made, view);
    made.first = offset;
    made.count--;
    for (Axis *axis = made.axes; axis < made.axes + made.count; axis++) *axis = (Axis){axis[1].length, axis[1].stride};
    return new_view(view, true);
}

HANDLER(next_strided)
{
    if (C->tag != TAG_VIEW) return op_next_any(low, high);
    Value *position = last_operand();
    const Block *view = block_of(C);
    if ((int32_t)position->bits >= strides_of(view)->axes[0].length) return next_instruction();
    int32_t offset = strides_of(view)->first + int_multiply(position->bits++, strides_of(view)->axes[0].stride);
    *B = axes_of(view) == 1 ? load_item(view, offset) : row_of(C, offset);
    jump_if(low, true);
}

HANDLER(strided_dimension)
{
    uint32_t count = axes_of(block_of(B)), axis = INT_C < 0 ? INT_C + count : C->bits;
    if (axis >= count) return fault_by_jump(FAULT_INDEX, C->bits, count);
    give(low, value(strides_of(block_of(B))->axes[axis].length, TAG_INT));
}

HANDLER(jump_form)
{
    const Block *block = block_of(B);
    uint32_t item = FIELD_C & 0xFF, count = FIELD_C >> 8 & 0xF;
    bool matches = B->tag >= TAG_ARRAY && (!item || item == block->item) &&
                   (!count || count == (B->tag == TAG_VIEW ? axes_of(block) : block->extra_dimensions + 1u));
    jump_if(low, matches == FIELD_C >> 15);
}

/* Other shapes */

static NEVER_INLINE uint32_t checked_axis(Value axis)
{
    int32_t wanted = as_index(axis);
    uint32_t position = wanted < 0 ? wanted + given.count : (uint32_t)wanted;
    if (position >= given.count) fault(FAULT_AXIS, wanted, given.count);
    return position;
}

HANDLER(move_axis)
{
    read_layout(&given, B);
    uint32_t source = checked_axis(*C), destination = checked_axis(*last_operand());
    for (uint32_t to = 0, next = 0; to < given.count; to++) {
        next += next == source;
        const Axis *from = given.axes + (to == destination ? source : next++);
        made.axes[to] = (Axis){from->length, from->stride};
    }
    made.count = given.count, made.first = given.first;
    give(low, new_view(B, true));
}

HANDLER(transpose)
{
    read_layout(&given, B);
    const Block *axes = C->tag == TAG_NONE ? 0 : as_sequence(C);
    if (axes && axes->length != given.count) plain_fault(FAULT_AXES);
    for (uint32_t to = 0, seen = 0; to < given.count; to++) {
        uint32_t from = axes ? checked_axis(load_item(axes, to)) : given.count - 1 - to;
        if (seen >> from & 1) plain_fault(FAULT_AXES);
        seen |= 1 << from;
        made.axes[to] = (Axis){given.axes[from].length, given.axes[from].stride};
    }
    made.count = given.count, made.first = given.first;
    give(low, new_view(B, true));
}

ALWAYS_INLINE void give_parts(uint32_t low, uint32_t high, uint32_t item)
{
    read_layout(&made, B);
    made.first = 2 * made.first + FIELD_C;
    for (uint32_t i = 0; i < made.count; i++) made.axes[i].stride *= 2;
    Block *floats = allocate_view(B, 0);
    floats->item = item;
    heap_scratch = reference(floats);
    Value parts = new_view(&heap_scratch, true);
    heap_scratch.tag = TAG_UNBOUND;
    give(low, parts);
}

HANDLER(view_parts) { give_parts(low, high, TAG_FLOAT); }
HANDLER(view_wide_parts) { give_parts(low, high, ITEM_DOUBLE); }

/* Finds strides for the lengths in `made`, if the elements lie so that there are any. */
static NEVER_INLINE bool restride(void)
{
    const Axis *from = given.axes + given.count;
    int32_t left = 1, stride = 1; /* of the run of evenly spaced elements that is being shared out */
    for (Axis *to = made.axes + made.count; to-- > made.axes;) {
        while (uint_divmod(left, to->length) >> 32) {
            if ((--from)->length == 1) continue;
            if (left == 1) stride = from->stride;
            else if (from->stride != int_multiply(stride, left)) return false;
            left = int_multiply(left, from->length);
        }
        to->stride = stride;
        stride = int_multiply(stride, to->length);
        left = uint_divmod(left, to->length);
    }
    made.first = given.first;
    return true;
}

HANDLER(reshape)
{
    read_layout(&made, B);
    uint32_t size = make_contiguous(&made);
    read_layout(&given, B);
    const uint16_t *lengths = listed_operands(2, FIELD_C);
    const Block *listed = FIELD_C == 1 && is_sequence(operand(lengths, 0)->tag) ? block_of(operand(lengths, 0)) : 0;
    Axis *unknown = 0;
    made.count = listed ? listed->length : FIELD_C;
    for (uint32_t i = 0; i < made.count; i++) {
        int32_t length = as_index(listed ? load_item(listed, i) : *operand(lengths, i));
        if (length < 0 && unknown) plain_fault(FAULT_NEGATIVE_DIMENSION);
        if (length < 0) unknown = made.axes + i;
        made.axes[i].length = length < 0 ? 1 : length;
    }
    uint32_t known = make_contiguous(&made);
    if (unknown && known) unknown->length = uint_divmod(size, known);
    if (make_contiguous(&made) != size || (unknown && !known)) fault(FAULT_RESHAPE, B->bits, known);
    bool strided = B->tag == TAG_VIEW;
    give(low, !strided || !size || restride() ? new_view(B, strided) : value(0, TAG_NONE));
}

HANDLER(is_contiguous)
{
    read_layout(&given, B);
    read_layout(&made, B);
    bool is_empty = !make_contiguous(&made), matches = true;
    for (uint32_t i = 0; i < made.count; i++)
        matches &= made.axes[i].length == 1 || made.axes[i].stride == given.axes[i].stride;
    give(low, value(matches || is_empty, TAG_BOOL));
}

/* Broadcasting. Shapes are compared from their last axes on. */

HANDLER(stretch)
{
    read_layout(&given, B);
    read_layout(&made, C);
    const Axis *from = given.axes + given.count;
    Axis *to = made.axes + made.count;
    while (to > made.axes || from > given.axes) {
        bool is_single = from == given.axes || (--from)->length == 1;
        if (!is_single && (to == made.axes || to[-1].length != from->length)) fault(FAULT_STRETCH, B->bits, C->bits);
        if (to > made.axes) (--to)->stride = is_single ? 0 : from->stride;
    }
    made.first = given.first;
    give(low, new_view(B, true));
}

static NEVER_INLINE Value repeated(const Value *single, uint32_t count)
{
    Block *all = allocate(make_form(TAG_ARRAY, block_of(single)->item), count, 0);
    while (count--) store_item(all, count, load_item(block_of(single), 0));
    return reference(all);
}

static NEVER_INLINE void stretch_slowly(uint32_t low, uint32_t high)
{
    uint32_t wanted = C->tag == TAG_VIEW ? (uint32_t)strides_of(block_of(C))->axes[0].length : block_of(C)->length;
    if (LIKELY(block_of(B)->length == wanted)) return give(low, *B);
    if (block_of(B)->length != 1) return fault_by_jump(FAULT_STRETCH, B->bits, C->bits);
    give(low, repeated(B, wanted));
}

HANDLER(stretch_vector)
{
    if (UNLIKELY(C->tag == TAG_VIEW || block_of(B)->length != block_of(C)->length)) return stretch_slowly(low, high);
    give(low, *B);
}

static NEVER_INLINE void find_common_shape(const uint16_t *arrays, uint32_t count)
{
    /* Until the lengths are settled, each stride notes which array gave one. */
    for (uint32_t i = 0; i < made.count; i++) made.axes[i].length = 1;
    for (uint32_t n = 0; n < count; n++) {
        const Value *array = operand(arrays, n);
        read_layout(&given, array);
        Axis *to = made.axes + made.count - given.count;
        for (const Axis *from = given.axes; from < given.axes + given.count; from++, to++) {
            if (to->length == 1) *to = (Axis){from->length, array->bits};
            else if (from->length != 1 && from->length != to->length) fault(FAULT_BROADCAST, to->stride, array->bits);
        }
    }
}

HANDLER(new_broadcast)
{
    uint32_t count = *pc;
    made.count = FIELD_C;
    find_common_shape(listed_operands(3, count), count);
    give(low, new_array_as_made(B->bits, 0));
}

HANDLER(common_shape)
{
    const uint16_t *arrays = listed_operands(2, FIELD_C);
    made.count = FIELD_B;
    find_common_shape(arrays, FIELD_C);
    made.first = 0;
    for (uint32_t i = 0; i < made.count; i++) made.axes[i].stride = 0;
    give(low, new_view(operand(arrays, 0), true));
}

/* Assignments whose sides overlap */

ALWAYS_INLINE bool may_share(const Block *a, const Block *b) { return a->owner == b->owner || a->far; }

/* How far its elements reach from the lowest one's column, in a table that is `pitch` items wide. */
static NEVER_INLINE uint32_t columns_after_first(const Layout *layout, uint32_t pitch)
{
    uint32_t reach = 0;
    for (const Axis *axis = layout->axes; axis < layout->axes + layout->count; axis++)
        if (magnitude(axis->stride) != pitch) reach += int_multiply(magnitude(axis->stride), axis->length - 1);
    return reach;
}

/* Whether they are in different columns of a table, as a matrix's column is beside a block of it. */
static NEVER_INLINE bool lie_side_by_side(const Block *target, const Block *other)
{
    uint32_t pitch = magnitude(made.axes[0].stride), shift = item_shift(target->item);
    if (!pitch || target->item != other->item) return false;
    uint32_t apart = uint_divmod(magnitude(other->data - target->data) >> shift, pitch) >> 32;
    if (other->data < target->data) apart = pitch - apart;
    return columns_after_first(&made, pitch) < apart && apart + columns_after_first(&given, pitch) < pitch;
}

/* Whether writing the array's elements one by one could change what is still to be read from the source.
   If so, `made` is its layout. */
static NEVER_INLINE bool disturbs(const Value *array, const Value *source)
{
    const Block *target = block_of(array), *other = block_of(source);
    if (target->data >= other->data + items_bytes(other) || other->data >= target->data + items_bytes(target))
        return false;
    read_layout(&made, array);
    read_layout(&given, source);
    bool differs = target->data != other->data || made.first != given.first || made.count != given.count;
    for (uint32_t i = 0; i < made.count; i++)
        differs |= made.axes[i].length > 1 && (made.axes[i].stride != given.axes[i].stride || given.axes[i].length == 1);
    return differs && !lie_side_by_side(target, other);
}

static NEVER_INLINE Value new_buffer(const Value *like)
{
    heap_scratch = new_array_as_made(block_of(like)->item, 0);
    Value buffer = like->tag == TAG_VIEW ? new_view(&heap_scratch, true) : heap_scratch;
    heap_scratch.tag = TAG_UNBOUND;
    return buffer;
}

static NEVER_INLINE void buffer_if_disturbed(uint32_t low, uint32_t high)
{
    const uint16_t *sources = listed_operands(2, FIELD_C);
    for (uint32_t i = 0; i < FIELD_C; i++)
        if (may_share(block_of(B), block_of(operand(sources, i))) && disturbs(B, operand(sources, i)))
            return give(low, new_buffer(B));
    give(low, *B);
}

HANDLER(unshared)
{
    for (const uint16_t *source = pc, *end = pc + FIELD_C; source < end; source++)
        if (UNLIKELY(may_share(block_of(B), block_of(operand(source, 0))))) return buffer_if_disturbed(low, high);
    listed_operands(2, FIELD_C);
    give(low, *B);
}

static NEVER_INLINE void copy_row(Block *to, int32_t at, const Block *from, int32_t start)
{
    Axis row = made.axes[made.count - 1];
    if (to->far || from->far || item_shift(to->item) != 2) {
        for (; row.length--; at += row.stride) store_item(to, at, load_item(from, start++));
        return;
    }
    const uint32_t *source = (uint32_t *)from->data + start, *end = source + row.length;
    for (uint32_t *target = (uint32_t *)to->data + at; source < end; target += row.stride) *target = *source++;
}

static NEVER_INLINE void copy_buffer(uint32_t low, uint32_t high)
{
    read_layout(&made, A);
    uint32_t row_items = made.axes[made.count - 1].length, size = item_count(block_of(B));
    for (uint32_t i = 0; i < made.count; i++) given.axes[i].length = 0; /* the index on each axis */
    for (uint32_t done = 0; done < size; done += row_items) {
        copy_row(block_of(A), made.first, block_of(B), done);
        for (uint32_t i = made.count - 1; i--;) {
            made.first += made.axes[i].stride;
            if (++given.axes[i].length < made.axes[i].length) break;
            made.first -= int_multiply(given.axes[i].length, made.axes[i].stride);
            given.axes[i].length = 0;
        }
    }
    next_instruction();
}

HANDLER(copy_back) { UNLIKELY(A->bits != B->bits) ? copy_buffer(low, high) : next_instruction(); }
