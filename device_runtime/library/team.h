/* How the cores share the work of a call under @epy.jit.

   The first core leads: it runs the program, and forks a task to the others for each statement or loop that is spread.
   Large arrays lie in DRAM. Those that a loop uses again and again are held in the other cores' memories meanwhile, in
   equal parts, and keep their addresses: only code that goes through `find_window` may touch one while it is held. */
#pragma once

#include "views.h"

extern struct Team {
    uint32_t rank, size; /* in the task in hand. One that has not been forked has a team of 1 */
    uint32_t depth;      /* of tasks within tasks */
    uint32_t forked_at;  /* the depth of the one that all the cores run, or 0 */
    uint32_t landing;    /* from here up to `ceiling`, memory is free in every core that serves */
    uint32_t ceiling;
    uint32_t needed;   /* by the next task's bands, beside what is held */
    uint32_t is_ahead; /* the leader has left a task that the others may still be at */
    volatile uint32_t task; /* that has arrived, above the size of its image */
} team;

void meet(void);
void catch_up(void);
uint32_t largest_of_all(uint32_t own);
/* Of the memory above the heap that is free until something is allocated. */
uint32_t end_of_room(void);

/* workspace.c makes arrays as the host has planned. */
extern CallPlan call_plan;
void read_call_plan(void);
/* If it is an array in the leader's memory. */
void move_to_dram(const Value *array);
ALWAYS_INLINE bool lies_in_workspace(uint32_t address)
{
    return address - call_plan.workspace < call_plan.workspace_end - call_plan.workspace;
}
/* An array there has whole lines of the buffer to itself. */
ALWAYS_INLINE uint32_t in_lines(uint32_t bytes) { return unmerged((bytes + BUFFER_LINE_BYTES - 1) / BUFFER_LINE_BYTES) * BUFFER_LINE_BYTES; }

/* holding.c has the twins NAME_holding of these functions. */
#define MOST_HELD 6

typedef struct {
    uint32_t from, bytes; /* in DRAM */
    uint16_t local, part; /* where each core has its part, and how many bytes that is */
    uint32_t is_changed;
} Held;

extern struct __attribute__((aligned(8))) Holdings {
    uint32_t count, lowest; /* the heap of a core that serves ends there */
    Held arrays[MOST_HELD];
} held;

/* A stretch of addresses that are all the same distance from where their bytes are now. */
typedef struct {
    uint32_t from, bytes, shift;
} Window;

void find_window(Window *window, uint32_t address);
void start_afresh(void);
/* It may decline. `why` is one of Fork. */
void hold(const Value *array, uint32_t why);
/* Lets go of what is held, unless every core has that many bytes besides for the next task. */
void keep_room_to_work(uint32_t bytes);
bool is_held(const Block *array);
/* Of a held array: how many of its rows begin in the cores before that one. */
int32_t rows_held_before(const Block *array, uint32_t rank);
uint32_t row_bytes(const Block *array);
/* The array is about to be written. */
void note_change(const Block *array);
/* Forgets the held arrays in the workspace that are gone. The heap has just been collected. */
void forget_dead_arrays(void);

/* runs.c: between this core's memory and any address of an array. Strides are in bytes. */
/* These three take addresses that a window has shifted. A read has ended only after `await_reads`. */
void start_read(uint32_t to, uint32_t from, int32_t stride, uint32_t count, uint32_t shift);
void await_reads(void);
void write_run(uint32_t to, int32_t stride, uint32_t from, uint32_t count, uint32_t shift);
/* How many of `count` items from the address on lie in its window. */
uint32_t count_within(const Window *window, uint32_t address, int32_t stride, uint32_t count);
