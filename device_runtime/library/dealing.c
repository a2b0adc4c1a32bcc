/* Dealing out the iterations of a prange loop. */
#include "team.h"

#define BLOCKS_FOR_EACH 16 /* so that uneven iterations even out */

__attribute__((noipa)) bool is_held(__attribute__((unused)) const Block *array) { return false; }
__attribute__((noipa)) int32_t rows_held_before(__attribute__((unused)) const Block *array, uint32_t rank) { return rank; }

static NEVER_INLINE int32_t block_edge(uint32_t edge, int32_t start, int32_t stop, int32_t step, const Value *lead, int32_t offset)
{
    uint32_t turn = edge >> 1, is_end = edge & 1;
    if (lead->tag == TAG_ARRAY && team.size > 1 && is_held(block_of(lead))) {
        uint32_t rank = team.rank + is_end;
        if (turn || rank == team.size) return stop;
        int32_t first = rank > 1 ? rows_held_before(block_of(lead), rank) - offset : start;
        return first < start ? start : first < stop ? first : stop;
    }
    uint32_t last = uint_divmod((step > 0 ? stop - start : start - stop) - 1, magnitude(step));
    uint32_t length = (uint32_t)uint_divmod(last, team.size) + 1;
    if (lead->tag == TAG_NONE && team.size > 1) length = larger(length / BLOCKS_FOR_EACH, 1);
    /* Each turn deals a block to every core: to and fro for work that grows, and rotating for work that recurs. */
    uint32_t place = uint_divmod(team.rank + (turn >> 1), team.size) >> 32;
    uint32_t block = int_multiply(turn, team.size) + (turn & 1 ? team.size - 1 - place : place) + is_end;
    return block > (uint32_t)uint_divmod(last, length) ? stop : start + int_multiply(int_multiply(block, length), step);
}

HANDLER(block_edge)
{
    const uint16_t *more = more_operands();
    int32_t stop = operand(more, 0)->bits, step = operand(more, 1)->bits;
    give(low, value(block_edge(B->bits, C->bits, stop, step, operand(more, 2), operand(more, 3)->bits), TAG_INT));
}
