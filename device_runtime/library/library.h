/* What the instruction handlers share. The host loads each function only for kernels that can reach it. */
#pragma once

#include "numeric/numeric.h"
#include "resident/heap.h"
#include "resident/host.h"

#define INT_B ((int32_t)B->bits)
#define INT_C ((int32_t)C->bits)
#define FLOAT_B (*(float *)B)
#define FLOAT_C (*(float *)C)

ALWAYS_INLINE Value *operand(const uint16_t *operands, uint32_t i) { return (Value *)(uint32_t)operands[i]; }
ALWAYS_INLINE void *routine(const uint16_t *operands, uint32_t i) { return (void *)(uint32_t)operands[i]; }
ALWAYS_INLINE Value reference(const Block *block) { return value((uint32_t)block, block->tag); }
ALWAYS_INLINE uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }
ALWAYS_INLINE uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }
ALWAYS_INLINE uint32_t magnitude(int32_t n) { return n < 0 ? -(uint32_t)n : (uint32_t)n; }

/* numbers.c: each faults on a value of the wrong type, or out of range. */
float as_float(Value number);
int32_t as_int(Value number, bool wrap);
uint32_t as_uint(Value number, bool wrap);
int32_t as_index(Value integer);

/* compare.c: `ordering` is false for == and !=, which never fault. */
uint32_t order_scalars(Value a, Value b, bool ordering);
uint32_t order_sequences(const Value *first, const Value *second, bool ordering);

/* blocks.c */
/* Room for `count` items, which the caller fills in before it allocates again. */
Block *allocate(uint32_t form, uint32_t count, Value *replaced);
/* Likewise, but never in DRAM. */
Block *allocate_near(uint32_t form, uint32_t count, Value *replaced);
/* A block that shares the array's items, with room for a shape that the caller fills in. */
Block *allocate_view(const Value *array, uint32_t extra_dimensions);
uint32_t saturating_product(uint32_t a, uint32_t b);
Block *as_sequence(const Value *sequence);
Value load_item(const Block *block, uint32_t index);
/* The block's kind of item must be able to hold it. */
void store_item(Block *block, uint32_t index, Value item);

/* indexing.c */
uint32_t checked_index(const Block *block, const Value *index);
/* The first item that `count` indexes select in an array that has at least as many dimensions. */
typedef uint32_t Finder(const Block *array, const uint16_t *indexes, uint32_t count);
Finder item_offset, strided_offset;
Value get_element(const Value *sequence, uint32_t index);

Handler op_next_any;

/* The slow halves of set_any. In a list, the index may be the length, to append. */
typedef void Setter(const Value *sequence, uint32_t index, const Value *item);
Setter set_in_list, set_in_array;
/* For a list without references, so that it can mix types and still lie in DRAM. */
void widen_to_scalars(const Value *slot);

/* sequences.c */
typedef struct {
    int32_t start, stop, step;
} Cut;
extern Cut cut; /* the slice in hand */
int32_t clipped(const Value *bound, int32_t length, bool is_start);
uint32_t range_length(int32_t start, int32_t stop, int32_t step);
Value make_character(uint32_t code);
void copy_items(Block *to, uint32_t at, const Block *from, uint32_t start, uint32_t count);

/* arrays.c */
/* The view that is left after the first `dimensions` indexes, which lead to the item `first`. */
Value subarray(const Value *array, uint32_t dimensions, uint32_t first);
Value slice_rows(const Value *array, uint32_t start, uint32_t count);
/* Converts the number to the array's dtype; the index counts through all dimensions. */
void store_element(Block *array, uint32_t index, Value number);
void assign_array(const Value *array, const Value *source);

/* Routines that the compiler names in instructions. */
typedef Value Combiner(Value lower_rank, Value higher_rank, uint32_t collective);
Combiner combine_arithmetic, combine_extreme, combine_any;
ALWAYS_INLINE bool is_extreme(uint32_t operation)
{
    return operation - COLLECTIVE_MIN <= COLLECTIVE_MAX - COLLECTIVE_MIN;
}
typedef struct {
    uint32_t collective : 8, item : 8, is_lower : 16; /* whether this core's rank is below the other's */
} Combination;
/* Leaves the outcome in this core's own items. There is at least one. */
typedef void ItemCombiner(uint32_t own, uint32_t other, uint32_t bytes, Combination how);
ItemCombiner combine_float_sums, combine_float_products, combine_float_extremes, combine_int_sums,
    combine_int_extremes, combine_one_by_one, combine_items;
float math_copysign(float x, float y);
