/* In a kernel that is given a shared array, the host links each NAME_sharing here in place of NAME.
   Other kernels pay nothing for them. Only NAME_sharing itself can still call NAME. */
#include "buffer.h"

#define SHARING(name) \
    Handler op_##name##_sharing; \
    HANDLER(name##_sharing)

typeof(load_item) load_item_sharing;
typeof(store_item) store_item_sharing;
typeof(copy_items) copy_items_sharing;

ALWAYS_INLINE bool is_shared(const Block *block) { return block->far == SPACE_SHARED; }
ALWAYS_INLINE uint32_t item_of(const Block *array) { return low_bits(*form_of(array), 8); }

/* In a shared array, every item but a uint8 takes a word. */
ALWAYS_INLINE uint32_t address_of(const Block *array, uint32_t item, uint32_t index)
{
    return array->data + (item == ITEM_BYTE ? index : index << 2);
}

ALWAYS_INLINE Value read_copy(uint32_t copy, uint32_t item)
{
    if (LIKELY(item < TAG_OBJECT)) return value(*(uint32_t *)copy, item);
    uint32_t bits = item == ITEM_BYTE ? *(uint8_t *)copy : *(uint32_t *)copy;
    return (int32_t)bits < 0 ? fault_for_value(FAULT_OVERFLOW) : value(bits, TAG_INT);
}

ALWAYS_INLINE void write_copy(uint32_t copy, uint32_t item, uint32_t bits)
{
    if (UNLIKELY(item == ITEM_BYTE)) *(uint8_t *)copy = bits;
    else *(uint32_t *)copy = bits;
}

NEVER_INLINE Value load_item_sharing(const Block *block, uint32_t index)
{
    if (!is_shared(block)) return load_item(block, index);
    uint32_t item = item_of(block);
    return read_copy(find_to_read((Block *)block, address_of(block, item, index)), item);
}

NEVER_INLINE void store_item_sharing(Block *block, uint32_t index, Value stored)
{
    if (!is_shared(block)) return store_item(block, index, stored);
    uint32_t item = item_of(block);
    write_copy(find_to_write(block, address_of(block, item, index), item == ITEM_BYTE ? 1 : 4), item, stored.bits);
}

/* A shared array is only ever copied into a new array of its dtype. */
void copy_items_sharing(Block *to, uint32_t at, const Block *from, uint32_t start, uint32_t count)
{
    if (!is_shared(from)) return copy_items(to, at, from, start, count);
    uint32_t item = item_of(from), target = address_of(to, item, at), source = address_of(from, item, start);
    for (uint32_t end = address_of(from, item, start + count), bytes; source < end; source += bytes, target += bytes) {
        uint32_t copy = find_to_read((Block *)from, source);
        const Line *line = latest_line(from);
        bytes = smaller(end, can_read(line, source) ? line->readable_from + line->readable_bytes : line->written_to);
        bytes -= source;
        move_bytes(target, copy, bytes);
        far_writes_pending |= to->far;
    }
}

/* The quick ways, for an index in range and a number of the array's own type. */

ALWAYS_INLINE bool is_shared_array(const Value *given, uint32_t dimensions)
{
    return given->tag == TAG_ARRAY &&
           unmerged(*form_of(block_of(given)) << 8) >> 16 == (SPACE_SHARED << 8 | (dimensions - 1));
}

ALWAYS_INLINE bool is_within(const Value *index, uint32_t length) { return index->tag == TAG_INT && index->bits < length; }

ALWAYS_INLINE bool suits(const Value *number, const Block *array)
{
    return number->tag == item_of(array) || (item_of(array) == ITEM_BYTE && is_within(number, 256));
}

static NEVER_INLINE void give_after_search(uint32_t low, Block *array, uint32_t address)
{
    give(low, read_copy(find_to_read(array, address), item_of(array)));
}

ALWAYS_INLINE void give_item(uint32_t low, Block *array, uint32_t index)
{
    uint32_t item = item_of(array), address = address_of(array, item, index);
    Line *line = latest_line(array);
    if (UNLIKELY(!can_read(line, address))) return give_after_search(low, array, address);
    uint32_t copy = copy_in(line, address);
    if (LIKELY(item < TAG_OBJECT)) return give(low, value(*(uint32_t *)copy, item));
    if (item != ITEM_BYTE) return give_after_search(low, array, address); /* it may fault, which takes a frame */
    give(low, value(*(uint8_t *)copy, TAG_INT));
}

static NEVER_INLINE void take_after_search(uint32_t low, Block *array, uint32_t index)
{
    store_item_sharing(array, index, *A);
    next_instruction();
}

ALWAYS_INLINE void take_item(uint32_t low, Block *array, uint32_t index)
{
    uint32_t item = item_of(array), address = address_of(array, item, index);
    Line *line = latest_line(array);
    if (UNLIKELY(address != line->written_to || address - line->base >= BUFFER_LINE_BYTES))
        return take_after_search(low, array, index);
    line->written_to = address_of(array, item, index + 1);
    write_copy(copy_in(line, address), item, A->bits);
    next_instruction();
}

ALWAYS_INLINE void get_or(Handler *otherwise, uint32_t low, uint32_t high)
{
    if (UNLIKELY(!is_shared_array(B, 1) || !is_within(C, block_of(B)->length))) return otherwise(low, high);
    give_item(low, block_of(B), C->bits);
}

SHARING(get_item) { get_or(op_get_item, low, high); }
SHARING(get_any) { get_or(op_get_any, low, high); }

SHARING(set_any)
{
    if (UNLIKELY(!is_shared_array(B, 1) || !is_within(C, block_of(B)->length) || !suits(A, block_of(B))))
        return op_set_any(low, high);
    more_operands();
    take_item(low, block_of(B), C->bits);
}

SHARING(next_item)
{
    Value *position = operand(pc, 0);
    if (UNLIKELY(!is_shared_array(C, 1) || position->bits >= block_of(C)->length)) return op_next_item(low, high);
    pc = (const uint16_t *)FIELD_A;
    give_item(high << 16, block_of(C), position->bits++);
}

/* `listed` is an instruction's count of indexes, and then those. */
ALWAYS_INLINE bool is_in_matrix(const Value *given, const uint16_t *listed)
{
    return is_shared_array(given, 2) && listed[0] == 2 && is_within(operand(listed, 1), block_of(given)->length) &&
           is_within(operand(listed, 2), shape_of(block_of(given))[1]);
}

ALWAYS_INLINE uint32_t index_in_matrix(const Block *matrix, const uint16_t *indexes)
{
    return int_multiply(operand(indexes, 0)->bits, shape_of(matrix)[1]) + operand(indexes, 1)->bits;
}

SHARING(get_at)
{
    if (UNLIKELY(!is_in_matrix(B, pc))) return op_get_at(low, high);
    give_item(low, block_of(B), index_in_matrix(block_of(B), listed_operands(3, 2)));
}

SHARING(set_at)
{
    if (UNLIKELY(!is_in_matrix(B, pc + 2) || !suits(A, block_of(B)))) return op_set_at(low, high);
    take_item(low, block_of(B), index_in_matrix(block_of(B), listed_operands(5, 2)));
}

SHARING(fourier)
{
    if (!is_shared(block_of(C))) return op_fourier(low, high);
    more_operands();
    give(low, value(false, TAG_BOOL));
}

/* Where writes become visible. The host's other dealings with a core go through `before_reply`. */
#define AFTER_EMPTYING(name) \
    SHARING(name) \
    { \
        empty_buffer(); \
        op_##name(low, high); \
    }

AFTER_EMPTYING(send)
AFTER_EMPTYING(receive)
AFTER_EMPTYING(exchange)
AFTER_EMPTYING(send_scalar)
AFTER_EMPTYING(receive_scalar)
AFTER_EMPTYING(exchange_scalars)
AFTER_EMPTYING(probe)
AFTER_EMPTYING(await_any)
AFTER_EMPTYING(lock)
AFTER_EMPTYING(lock_atomics)
AFTER_EMPTYING(unlock)
AFTER_EMPTYING(broadcast)
AFTER_EMPTYING(broadcast_scalar)
AFTER_EMPTYING(broadcast_array)
AFTER_EMPTYING(reduce_array)
AFTER_EMPTYING(reduce_list)
AFTER_EMPTYING(match_length)
AFTER_EMPTYING(gather_arrays)
AFTER_EMPTYING(gather_scalars)
AFTER_EMPTYING(sync)
AFTER_EMPTYING(reduce)
AFTER_EMPTYING(finish)
