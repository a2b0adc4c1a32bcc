/* What the core does for each of the host's commands. */
#include "heap.h"
#include "host.h"

Block *launch_inputs;
uint32_t current_page;
volatile MeshRecord mesh;
volatile PostRecord post;
volatile WaitRecord waiting;
bool mesh_used;
uint32_t rounds_planned;
uint32_t random_state[4];

NEVER_INLINE void call_hook(void (*hook)(void))
{
    if (hook) hook();
    __asm__ volatile("" ::: "r4", "r5", "r6", "r7");
}

/* The value that refers to the variable, or the one that ends the chain. */
static Value *find_variable(uint32_t id)
{
    Value *link = &resident_variables;
    while (is_reference(link->tag) && block_of(link)->variable != id) link = variable_part(link, VARIABLE_NEXT);
    return link;
}

Value *variable_value(uint32_t id)
{
    Value *link = find_variable(id);
    if (!is_reference(link->tag)) plain_fault(FAULT_NO_VARIABLE);
    return variable_part(link, VARIABLE_VALUE);
}

static void change_variable(void)
{
    Value *link = find_variable(command.variable);
    Value rest = is_reference(link->tag) ? *variable_part(link, VARIABLE_NEXT) : *link;
    require_room(command.image_bytes, command.far_bytes, link, rest);
    if (command.kind == COMMAND_CHECK) return;
    *link = rest;
    if (command.kind == COMMAND_FREE) return;
    uint32_t id = command.variable;
    Value variable = value((uint32_t)import_from_host(), TAG_INTERNAL);
    block_of(&variable)->variable = id;
    *variable_part(&variable, VARIABLE_NEXT) = resident_variables;
    resident_variables = variable;
}

static void restart_timer(void)
{
    __asm__ volatile("movts ctimer0, %0" : : "r"(TIMER_PERIOD));
    timer_periods = 0;
}

static void load_machine_code(void)
{
    uint32_t start = launch.upper_tier;
    for (uint32_t end = launch.machine_code_end; end > launch.machine_code; end = start, start = launch.machine_code) {
        if (heap.top > start) collect();
        uint32_t to = heap.top > start ? NO_ROOM : start;
        read_together(to, launch.program + CORE_BYTES - launch.code + start - launch.machine_code, end - start);
        if (to != NO_ROOM) call_hook((void (*)(void))to);
    }
}

static void start_launch(void)
{
    if (launch.program) drop_machine_code();
    heap.stack = heap.roots_end = launch.slots;
    heap.end = launch.inputs_end;
    reserve(command.image_bytes, command.far_bytes, 0);
    if (launch.program) read_together(launch.code, launch.program, CORE_BYTES - launch.code);
    for (Value *slot = (Value *)launch.slots; slot < (Value *)launch.code; slot++) *slot = value(0, TAG_UNBOUND);
    heap.roots_end = launch.code;
    if (launch.program) load_machine_code(); /* first, as the inputs are no root yet */
    if (command.kind == COMMAND_LOAD) return;
    if (command.image_bytes) launch_inputs = import_from_host();
    heap.end = launch.heap_end;
    rounds_planned = false;
    pc = (const uint16_t *)launch.entry;
    /* In this order, a stop is noticed whenever it comes. */
    __asm__ volatile("mov %0, %1" : "=r"(handler_mask) : "r"(low_half) : "memory");
    if (doorbell.stop == launch.number) handler_mask = 0;
    restart_timer();
    next_instruction();
}

static void end_launch(void)
{
    for (Value *link = &resident_variables; is_reference(link->tag); link = variable_part(link, VARIABLE_NEXT)) {
        Value *own = variable_part(link, VARIABLE_VALUE);
        if (own->tag != TAG_UNBOUND || !own->bits) continue;
        *own = *(Value *)own->bits;
        if (own->tag == TAG_UNBOUND) own->bits = 0;
    }
    heap.stack = heap.roots_end = CORE_BYTES;
    heap.end = HEAP_END;
    heap_scratch.tag = TAG_UNBOUND;
    if (is_reference(resident_variables.tag)) call_hook(last_resort);
    last_resort = 0;
    call_hook(at_end);
    waiting.pc = 0;
    /* Nothing of this launch may still be crossing the mesh when a peer begins its next one. */
    if (mesh_used) settle_mesh_writes();
    mesh_used = false;
}

void finish(const uint16_t *slots, uint32_t count)
{
    uint32_t timer, periods;
    __asm__ volatile("gid\n\tmovfs %0, ctimer0\n\tmov %1, r39\n\tgie" : "=r"(timer), "=r"(periods));
    uint32_t bytes = count ? export_to_host(slots, count) : 0;
    end_launch();
    reply(REPLY_DONE, TIMER_PERIOD - timer, periods, bytes);
    serve_anew();
}

void serve(void)
{
    pc = 0;
    current_page = 0;
    await_message();
    restart_timer();
    static uint16_t fetched; /* not on the stack, which must be empty for the launch */
    if (command.kind <= COMMAND_LAUNCH) start_launch();
    else if (command.kind == COMMAND_FETCH) fetched = (uint32_t)variable_value(command.variable);
    else if (command.kind == COMMAND_COLLECT) collect();
    else change_variable();
    finish(&fetched, command.kind == COMMAND_FETCH);
}
