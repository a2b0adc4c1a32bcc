/* NumPy arrays, which are contiguous. As in NumPy, rows and slices are views. views.c has the strided ones. */
#include "library.h"

static uint32_t dimension(const Block *array, uint32_t axis) { return axis ? shape_of(array)[axis] : array->length; }

Value subarray(const Value *array, uint32_t dimensions, uint32_t first)
{
    uint32_t extra = block_of(array)->extra_dimensions - dimensions;
    Block *view = allocate_view(array, extra);
    const Block *whole = block_of(array);
    view->data += first << item_shift(view->item);
    view->length = dimension(whole, dimensions);
    uint32_t row_items = 1;
    for (uint32_t axis = 1; axis <= extra; axis++) {
        shape_of(view)[axis] = shape_of(whole)[dimensions + axis];
        shape_of(view)[0] = row_items = int_multiply(row_items, shape_of(view)[axis]);
    }
    return reference(view);
}

Value slice_rows(const Value *array, uint32_t start, uint32_t count)
{
    const Block *whole = block_of(array);
    uint32_t first = whole->extra_dimensions ? (uint32_t)int_multiply(start, shape_of(whole)[0]) : start;
    Value view = subarray(array, 0, first);
    block_of(&view)->length = count;
    return view;
}

HANDLER(flatten)
{
    Block *view = allocate_view(B, 0);
    view->length = item_count(block_of(B));
    give(low, reference(view));
}

static NEVER_INLINE Value as_element(Value number, uint32_t kind)
{
    if (kind == TAG_FLOAT) return float_value(as_float(number));
    if (kind == TAG_BOOL) return value(!float_is_zero(as_float(number)), TAG_BOOL);
    if (kind == TAG_UINT || unmerged(kind) == ITEM_UNSIGNED) return value(as_uint(number, false), TAG_UINT);
    if (number.tag == TAG_UINT && !has_sign(unmerged(kind))) return number; /* NumPy keeps its low bits */
    uint32_t bits = as_int(number, false);
    if (!is_narrow(kind)) return value(bits, TAG_INT);
    uint32_t lost = has_sign(kind) ? sign_extended(bits, kind) ^ bits : bits >> (kind / 4 - 8); /* by 8, or by 16 */
    if (lost) plain_fault(FAULT_ITEM_RANGE);
    return value(bits, TAG_INT);
}

void store_element(Block *array, uint32_t index, Value number)
{
    store_item(array, index, number.tag == array->item ? number : as_element(number, array->item));
}

void assign_array(const Value *array, const Value *source)
{
    Block *to = block_of(array);
    const Block *from = block_of(source);
    uint32_t count = item_count(to);
    if (!is_sequence(source->tag) || source->tag == TAG_STR) {
        Value element = as_element(*source, to->item);
        uint32_t data = to->data;
        if (to->far || to->item > ITEM_BYTE) for (uint32_t i = 0; i < count; i++) store_item(to, i, element);
        else if (to->item == ITEM_BYTE) while (count--) ((uint8_t *)data)[count] = element.bits;
        else while (count--) ((uint32_t *)data)[count] = element.bits;
        return;
    }
    if (from->extra_dimensions != to->extra_dimensions) fault(FAULT_SHAPE, item_count(from), count);
    for (uint32_t axis = 0; axis <= to->extra_dimensions; axis++)
        if (dimension(from, axis) != dimension(to, axis))
            fault(FAULT_SHAPE, dimension(from, axis), dimension(to, axis));
    /* Two views may overlap. */
    if (to->item == from->item && !to->far && !from->far) return move_bytes(to->data, from->data, items_bytes(to));
    bool backwards = to->data - from->data < items_bytes(from);
    for (uint32_t done = 0; done < count; done++) {
        uint32_t i = backwards ? count - 1 - done : done;
        store_element(to, i, load_item(from, i));
    }
}

HANDLER(assign_array)
{
    assign_array(A, B);
    next_instruction();
}

void set_in_array(const Value *array, uint32_t index, const Value *item)
{
    Block *block = block_of(array);
    if (!block->extra_dimensions) return store_element(block, index, *item);
    heap_scratch = get_element(array, index);
    assign_array(&heap_scratch, item);
    heap_scratch.tag = TAG_UNBOUND;
}

static uint32_t new_shape[MAX_DIMENSIONS];

/* The operands are the dimensions, or one sequence of them. Returns how many there are. */
static NEVER_INLINE uint32_t read_shape(void)
{
    uint32_t count = *pc;
    const uint16_t *operands = listed_operands(3, count);
    const Block *listed = count == 1 && is_sequence(operand(operands, 0)->tag) ? block_of(operand(operands, 0)) : 0;
    if (listed) count = listed->length;
    if (count - 1 >= MAX_DIMENSIONS) fault(FAULT_DIMENSIONS, count, MAX_DIMENSIONS);
    for (uint32_t axis = 0; axis < count; axis++) {
        int32_t length = as_index(listed ? load_item(listed, axis) : *operand(operands, axis));
        if (length < 0) plain_fault(FAULT_NEGATIVE_DIMENSION);
        new_shape[axis] = length;
    }
    return count;
}

HANDLER(new_array)
{
    uint32_t extra = read_shape() - 1, row_items = 1;
    uint32_t kind = B->tag >= TAG_ARRAY ? block_of(B)->item : B->bits;
    Value element = as_element(*C, kind);
    for (uint32_t axis = 1; axis <= extra; axis++) row_items = saturating_product(row_items, new_shape[axis]);
    uint32_t count = saturating_product(new_shape[0], row_items);
    Block *array = allocate(make_form(TAG_ARRAY, extra << 8 | kind), count, A);
    array->length = new_shape[0];
    new_shape[0] = row_items;
    move_bytes((uint32_t)shape_of(array), (uint32_t)new_shape, shape_bytes(extra));
    uint32_t word = element.bits;
    if (is_narrow(kind)) {
        word <<= 16;
        if (kind < ITEM_HALF) word <<= 8, word |= word >> 8;
        word |= word >> 16;
    }
    uint32_t *to = (uint32_t *)array->data, *end = (uint32_t *)(array->data + items_bytes(array));
    if (unmerged((uint32_t)to) < (uint32_t)end) /* so that the loop has one branch, at its end */
        do *to++ = word;
        while (to < end);
    if (array->far) far_writes_pending = true;
    give(low, reference(array));
}

HANDLER(shape)
{
    Block *shape = allocate_near(make_form(TAG_TUPLE, TAG_INT), block_of(B)->extra_dimensions + 1, 0);
    for (uint32_t axis = 0; axis < shape->length; axis++)
        ((uint32_t *)shape->data)[axis] = dimension(block_of(B), axis);
    give(low, reference(shape));
}

HANDLER(dimension)
{
    uint32_t dimensions = block_of(B)->extra_dimensions + 1, axis = INT_C < 0 ? INT_C + dimensions : C->bits;
    if (axis >= dimensions) return fault_by_jump(FAULT_INDEX, C->bits, dimensions);
    give(low, value(dimension(block_of(B), axis), TAG_INT));
}

HANDLER(array_size) { give(low, value(item_count(block_of(B)), TAG_INT)); }
HANDLER(array_ndim) { give(low, value(block_of(B)->extra_dimensions + 1, TAG_INT)); }
