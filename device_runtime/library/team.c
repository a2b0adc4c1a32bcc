/* Forking a task to all the cores, and joining them again. */
#include "collectives.h"
#include "team.h"

#define LEFT_TO_WORK 1024

struct Team team;
struct Holdings held;

NEVER_INLINE void meet(void) { combine_all(value(0, TAG_UNBOUND), COLLECTIVE_SYNC, 0); }

NEVER_INLINE void catch_up(void)
{
    if (team.is_ahead) team.is_ahead = false, meet();
}

/* A core that only serves keeps nothing from one task to the next. */
static NEVER_INLINE void clear_slots(void)
{
    for (Value *slot = (Value *)launch.slots; slot < (Value *)launch.code; slot++) slot->tag = TAG_UNBOUND;
}

static uint32_t own_base, own_far_base;

uint32_t end_of_room(void) { return smaller(heap_end(), heap.machine_code - 1) >> 3 << 3; }

static Value larger_value(Value a, Value b, __attribute__((unused)) uint32_t collective) { return a.bits > b.bits ? a : b; }

NEVER_INLINE uint32_t largest_of_all(uint32_t own)
{
    return combine_all(value(own, TAG_UINT), COLLECTIVE_MAX, larger_value).bits;
}

static NEVER_INLINE void begin_team(uint32_t may_hold)
{
    team.rank = team.depth = team.forked_at = team.task = team.is_ahead = team.needed = held.count = 0, team.size = 1;
    read_call_plan();
    if (!may_hold || launch.count == 1) call_plan.leaders_code = 0;
    if (launch.rank) clear_slots(), collect();
    own_base = heap.top, own_far_base = heap.far_top;
    team.landing = largest_of_all(launch.rank ? heap.top : (uint32_t)heap_start);
    team.ceiling = held.lowest = ~largest_of_all(~end_of_room());
    start_afresh();
}

HANDLER(begin_team)
{
    begin_team(FIELD_B);
    give(low, value(launch.rank == 0, TAG_BOOL));
}

/* These stand in for their twins in holding.c, in a program that holds nothing. */
#define UNUSED __attribute__((unused))
__attribute__((noipa)) void start_afresh(void) {}
__attribute__((noipa)) void hold(UNUSED const Value *array, UNUSED uint32_t why) {}
__attribute__((noipa)) void keep_room_to_work(UNUSED uint32_t bytes) {}
void note_change(UNUSED const Block *array) {}
void forget_dead_arrays(void) {}
void find_window(Window *window, UNUSED uint32_t address) { window->from = window->shift = 0, window->bytes = UINT32_MAX; }
HANDLER(release) { next_instruction(); }

/* A task is its operands' image, followed by `held`. It goes down a tree, to the same free place in every core. */
static NEVER_INLINE void pass_on(uint32_t parcel, uint32_t image_bytes, uint32_t task)
{
    uint32_t bytes = image_bytes + 8 + (held.count << 4);
    for (uint32_t distance = (launch.rank ? launch.rank & -launch.rank : CORES) >> 1; distance; distance >>= 1) {
        if (launch.rank + distance >= launch.count) continue;
        uint32_t base = launch.members[launch.rank + distance];
        move_bytes(base + team.landing, parcel, bytes);
        *(volatile uint32_t *)(base + (uint32_t)&team.task) = task << 16 | image_bytes;
    }
    team.rank = launch.rank, team.size = launch.count, team.forked_at = team.depth;
}
_Static_assert(sizeof(Held) == 16, "pass_on");

/* Whether an image of that size would leave some core too little to work in. */
static NEVER_INLINE bool crowds(int32_t bytes)
{
    bytes += LEFT_TO_WORK;
    if (bytes <= LEFT_FOR_HEAP) return false;
    if (bytes > (int32_t)(end_of_room() - heap.top)) collect();
    return bytes > (int32_t)(end_of_room() - heap.top) || bytes > (int32_t)(held.lowest - team.landing - team.needed);
}

static NEVER_INLINE void send_task(uint32_t task, const uint16_t *operands, uint32_t count)
{
    uint32_t bytes;
    /* Its arrays give way first. Lists cannot, so then what is held does. */
    for (uint32_t i = 0; crowds(bytes = export_image(operands, count, 0, false)) && i <= count; i++) {
        catch_up();
        if (i < count) move_to_dram(operand(operands, i));
        else keep_room_to_work(team.needed + bytes);
    }
    team.needed = 0;
    uint32_t room = held.lowest - team.landing;
    if (bytes + sizeof(held) > room) fault(FAULT_MEMORY, bytes + sizeof(held), room);
    reserve(bytes + sizeof(held), 0, 0);
    export_image(operands, count, heap.top, false);
    move_bytes(heap.top + bytes, (uint32_t)&held, 8 + (held.count << 4));
    catch_up();
    pass_on(heap.top, bytes, task);
}

static NEVER_INLINE bool is_large(const Value *work)
{
    if (work->tag < TAG_ARRAY) return work->bits;
    read_layout(&made, work);
    uint32_t bytes = 1 << item_shift(block_of(work)->item);
    for (uint32_t axis = 0; axis < made.count; axis++) bytes = saturating_product(bytes, made.axes[axis].length);
    return bytes > LARGEST_LOCAL_ARRAY;
}

HANDLER(fork)
{
    uint32_t count = FIELD_C;
    const uint16_t *operands = listed_operands(2, count);
    team.depth++, team.rank = 0, team.size = 1;
    if (team.forked_at || launch.count == 1 || !is_large(operand(operands, 0))) {
        catch_up(), team.needed = 0;
        return next_instruction();
    }
    for (uint32_t i = 0, may = FIELD_B; team.depth == 1 && i < count && (may & FORK_HOLDS || may >= FORK_COPIES); i++) {
        if (operand(operands, i)->tag < TAG_ARRAY) continue;
        hold(operand(operands, i), may >= FORK_COPIES ? FORK_COPIES : may & FORK_FILLS ?: FORK_HOLDS);
        may = may >= FORK_COPIES ? may - FORK_COPIES : FORK_HOLDS;
    }
    send_task(FIELD_A, operands, count);
    next_instruction();
}

static NEVER_INLINE void leave_task(void)
{
    if (team.depth-- == team.forked_at) settle_far_writes(), team.is_ahead = true, team.forked_at = 0;
    bool is_in_fork = team.forked_at && team.depth == team.forked_at;
    team.rank = is_in_fork ? launch.rank : 0, team.size = is_in_fork ? launch.count : 1;
}

HANDLER(join)
{
    leave_task();
    /* Once it has joined, the next task may land on its heap, even if it has been stopped meanwhile. */
    if (launch.rank && !team.depth) clear_slots(), heap.top = own_base, heap.far_top = own_far_base;
    catch_up();
    next_instruction();
}

HANDLER(join_later)
{
    leave_task();
    next_instruction();
}

HANDLER(catch_up)
{
    catch_up();
    next_instruction();
}

HANDLER(dismiss)
{
    if (launch.count > 1) send_task(0, 0, 0);
    next_instruction();
}

static NEVER_INLINE uint32_t await_task(void)
{
    begin_wait(1 << (launch.rank & (launch.rank - 1)));
    while (!team.task) allow_stop();
    end_wait();
    uint32_t task = team.task >> 16, bytes = team.task & low_half, after = team.landing + bytes;
    team.task = 0, team.depth = 1;
    move_bytes((uint32_t)&held, after, 8 + (*(uint32_t *)after << 4));
    pass_on(team.landing, bytes, task);
    heap.end = held.lowest;
    move_bytes(heap.top, team.landing, bytes);
    launch_inputs = import_image(bytes, 0);
    return task;
}

HANDLER(await_task) { give(low, value(await_task(), TAG_INT)); }
HANDLER(task_operand) { give(low, ((Value *)launch_inputs->data)[FIELD_B]); }
HANDLER(team_rank) { give(low, value(team.rank, TAG_INT)); }
HANDLER(team_size) { give(low, value(team.size, TAG_INT)); }
