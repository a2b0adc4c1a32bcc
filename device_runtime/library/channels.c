/* Channels are the host's. A core asks it for each value, unless it has a loan, which protocol.py describes. */
#include "library.h"

volatile LoanRecord loans[2]; /* by Side */

/* The DRAM for the next value, or 0 if the host must be asked. Unless it is 0, `steps` is left odd. */
static uint32_t claim(uint32_t side, const Value *channel, uint32_t bytes)
{
    volatile LoanRecord *loan = loans + side;
    uint32_t steps = loan->steps;
    call_hook(before_reply); /* writes to shared arrays become visible, as in any message */
    loan->steps = steps + 1; /* first, so that a host that recalls the loan sees this or is seen */
    if (loan->channel == channel->bits && bytes <= loan->bytes) {
        if (loan->limit == steps) loan->limit = *(volatile uint32_t *)loan->ring;
        if (loan->limit != steps) {
            uint32_t offset = loan->offset, following = offset + loan->bytes;
            loan->offset = following + loan->bytes > RING_BYTES ? RING_HEADER_BYTES : following;
            return loan->ring + offset;
        }
    }
    loan->steps = steps;
    return 0;
}

static NEVER_INLINE Block *take_lent(uint32_t from)
{
    uint32_t bytes = loans[SIDE_TAKING].bytes;
    reserve(bytes, 0, 0);
    Turn *turn = await_turn(TURN_TO_READ, bytes);
    read_dram(heap.top, from, bytes);
    end_turn(turn);
    loans[SIDE_TAKING].steps++;
    return import_image(bytes, 0);
}

HANDLER(channel_get)
{
    uint32_t count = FIELD_B;
    const uint16_t *slots = listed_operands(1, count);
    uint32_t from = claim(SIDE_TAKING, operand(slots, 0), 0);
    if (from) return give(low, *(Value *)take_lent(from)->data);
    consult_host(REPLY_REQUEST, 0, 0, export_to_host(slots, count));
    give(low, command.image_bytes ? *(Value *)import_from_host()->data : value(0, TAG_UNBOUND));
}

HANDLER(channel_put)
{
    uint32_t count = FIELD_B;
    const uint16_t *slots = listed_operands(1, count), *last = slots + count - 1;
    uint32_t bytes = export_image(last, 1, 0, true), to = claim(SIDE_GIVING, operand(slots, 0), bytes);
    if (to) {
        Turn *turn = await_turn(TURN_TO_WRITE, bytes);
        export_image(last, 1, to, true);
        end_turn(turn);
        far_writes_pending = true;
        settle_far_writes();
        loans[SIDE_GIVING].steps++;
    } else {
        consult_host(REPLY_REQUEST, 0, 0, export_to_host(slots, count));
    }
    give(low, value(0, TAG_NONE));
}
