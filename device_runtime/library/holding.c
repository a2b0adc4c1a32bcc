/* Arrays that lie for a while in the memories of the cores that serve. The leader alone moves them, between tasks. */
#include "chunks.h"

#define FOR_EACH_HELD(own) for (Held *own = held.arrays; own < held.arrays + held.count; own++)

typeof(find_window) find_window_holding;
typeof(note_change) note_change_holding;
typeof(forget_dead_arrays) forget_dead_arrays_holding;
typeof(start_afresh) start_afresh_holding;
typeof(hold) hold_holding;
typeof(share_from) share_from_holding;
typeof(keep_room_to_work) keep_room_to_work_holding;
typeof(is_held) is_held_holding;
typeof(rows_held_before) rows_held_before_holding;
Handler op_release_holding;

/* An array that the leader needs back soon is not worth holding, so each time it waits for more tasks first. */
static uint32_t tasks_to_wait, patience;

static NEVER_INLINE const Held *holder_of(uint32_t address)
{
    FOR_EACH_HELD(own)
        if (address - own->from < own->bytes) return own;
    return 0;
}

void note_change_holding(const Block *array)
{
    FOR_EACH_HELD(own) own->is_changed |= own->from < array->data + items_bytes(array) && array->data < own->from + own->bytes;
}

NEVER_INLINE void find_window_holding(Window *window, uint32_t address)
{
    uint32_t from = 0, to = UINT32_MAX;
    window->shift = 0;
    FOR_EACH_HELD(own) {
        uint32_t end = own->from + own->bytes;
        if (address < own->from) {
            to = smaller(to, own->from);
        } else if (address >= end) {
            from = larger(from, end);
        } else {
            uint64_t place = uint_divmod(address - own->from, own->part);
            from = address - (place >> 32), to = smaller(from + own->part, end);
            uint32_t rank = (uint32_t)place + 1;
            window->shift = (rank == launch.rank ? 0 : launch.members[rank]) + own->local - from;
            break;
        }
    }
    window->from = from, window->bytes = to - from;
}

static NEVER_INLINE void move_array(const Held *own, bool is_inward)
{
    static Window window;
    static uint64_t spare[8]; /* for a leader that has next to no room */
    uint32_t room = end_of_room() - heap.top, through = room > sizeof(spare) ? heap.top : (uint32_t)spare;
    settle_far_writes();
    for (uint32_t at = own->from, count; at < own->from + own->bytes; at += count << 3) {
        find_window_holding(&window, at);
        count = smaller(window.from + window.bytes - at, larger(room, sizeof(spare))) >> 3;
        start_read(through, at + (is_inward ? 0 : window.shift), 8, count, 3);
        await_reads();
        write_run(at + (is_inward ? window.shift : 0), 8, through, count, 3);
    }
}

static NEVER_INLINE void forget(Held *own)
{
    move_bytes((uint32_t)own, (uint32_t)&held.arrays[--held.count], sizeof(Held));
    held.lowest = team.ceiling;
    FOR_EACH_HELD(other) held.lowest = smaller(held.lowest, other->local);
}

static NEVER_INLINE void release(uint32_t from, uint32_t to)
{
    if (team.forked_at) return;
    for (Held *own = held.arrays + held.count; own-- > held.arrays;) {
        if (own->from >= to || own->from + own->bytes <= from) continue;
        if (own->is_changed) move_array(own, false);
        forget(own);
        tasks_to_wait = patience = 2 * patience + 1;
    }
}

NEVER_INLINE void forget_dead_arrays_holding(void)
{
    for (Held *own = held.arrays + held.count; own-- > held.arrays;) {
        bool is_dead = lies_in_workspace(own->from);
        FOR_EACH_BLOCK(block) is_dead &= block->far != SPACE_SHARED || block->data != own->from;
        if (is_dead) forget(own);
    }
}

HANDLER(release_holding)
{
    if (A->tag == TAG_ARRAY || A->tag == TAG_VIEW) {
        if (held.count) release(block_of(A)->data, block_of(A)->data + items_bytes(block_of(A)));
    } else if (held.count) {
        if (!team.forked_at) collect(), forget_dead_arrays_holding();
        release(0, UINT32_MAX);
    }
    next_instruction();
}

ALWAYS_INLINE bool leaves_room(int32_t lowest) { return lowest >= (int32_t)(team.landing + LEFT_FOR_HEAP + team.needed); }

void keep_room_to_work_holding(uint32_t bytes)
{
    team.needed = bytes;
    if (!leaves_room(held.lowest)) release(0, UINT32_MAX);
}

void start_afresh_holding(void) { tasks_to_wait = patience = 0; }

/* The highest place below `end` where that many bytes are free of other held arrays. */
static NEVER_INLINE int32_t place_below(int32_t end, int32_t part)
{
    int32_t local = end - part;
    for (uint32_t i = 0; i < held.count; i++)
        FOR_EACH_HELD(own)
            if (local < own->local + own->part && local + part > own->local) local = own->local - part;
    return local;
}

static NEVER_INLINE uint32_t free_place(int32_t part)
{
    int32_t local = place_below(CORE_BYTES, part);
    if (local >= (int32_t)call_plan.leaders_code) return local;
    local = place_below(team.ceiling, part);
    return leaves_room(local) ? local : 0;
}

static NEVER_INLINE uint32_t part_for(uint32_t bytes, uint32_t unit)
{
    return round_up(int_multiply_amid_floats(uint_divmod(bytes - 1, int_multiply(unit, launch.count - 1)) + 1, unit));
}

void hold_holding(const Value *array, uint32_t why)
{
    const Block *owner = owner_of(block_of(array));
    uint32_t from = owner->data, bytes = round_up(items_bytes(owner));
    if (owner->far != SPACE_SHARED || from << 29 || !bytes || held.count == MOST_HELD || !call_plan.leaders_code) return;
    if (!leaves_room(held.lowest)) return;
    FOR_EACH_HELD(own)
        if (own->from < from + bytes && from < own->from + own->bytes) return;
    uint32_t part = part_for(bytes, 8);
    if (why != FORK_COPIES) {
        if (tasks_to_wait && tasks_to_wait--) return;
        read_in_bytes(&made, array); /* parts of whole rows need fewer chunks */
        uint32_t in_rows = part_for(bytes, larger(magnitude(made.axes[0].stride), 1));
        if (in_rows <= part + (part >> 3) && free_place(in_rows)) part = in_rows;
    }
    uint32_t local = free_place(part);
    if (!local) return;
    catch_up();
    bool is_new = why == FORK_FILLS && items_bytes(block_of(array)) == items_bytes(owner);
    Held *own = held.arrays + held.count++;
    own->from = from, own->bytes = bytes, own->local = local, own->part = part, own->is_changed = is_new;
    held.lowest = smaller(held.lowest, local);
    if (!is_new) move_array(own, true);
}

bool is_held_holding(const Block *array) { return holder_of(array->data) && row_bytes(array); }

int32_t rows_held_before_holding(const Block *array, uint32_t rank)
{
    const Held *home = holder_of(array->data);
    int32_t offset = home->from + int_multiply(home->part, rank - 1) - array->data;
    return offset > 0 ? (uint32_t)uint_divmod(offset - 1, row_bytes(array)) + 1 : 0;
}

/* A core takes the elements of the first operand that it holds. */
uint32_t share_from_holding(uint32_t rank, uint32_t size)
{
    const Operand *lead = walk.operands[0];
    const Held *home = holder_of(lead->at);
    for (uint32_t axis = 0; axis < walk.dimensions; axis++)
        if (lead->strides[axis] <= (axis ? lead->strides[axis - 1] : 0)) home = 0;
    if (!home) return share_from(rank, size);
    int32_t offset = home->from + int_multiply(home->part, rank - 1) - lead->at;
    uint32_t count = 0;
    for (uint32_t axis = walk.dimensions; offset > 0 && axis--;) {
        uint32_t stride = lead->strides[axis], length = walk.lengths[axis];
        uint32_t index = smaller(uint_divmod(offset - 1, stride), length - 1);
        count = int_multiply_amid_floats(count, length) + index + !axis;
        offset -= int_multiply(index, stride);
    }
    return count;
}
