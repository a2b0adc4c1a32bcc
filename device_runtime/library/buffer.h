/* The buffer through which a core reads and writes shared arrays: a few lines, each for an aligned piece of DRAM.

   A line reads more than was asked for, but writes back exactly the bytes that were stored. So cores whose
   items share a line, or even a word, cannot undo each other. */
#pragma once

#include "transfers.h"

typedef struct {
    uint32_t base;    /* in DRAM, or 0 if the line is free */
    uint32_t to_copy; /* from an address in DRAM to that of its copy here */
    uint32_t readable_from, readable_bytes;
    uint32_t written_from, written_to; /* the run of bytes that DRAM has yet to get */
    uint32_t last_use;                 /* as a count of searches */
    uint32_t hold;                     /* added to that, it keeps the line from being taken */
} Line;

#define LINE_IN_TRANSFER 8    /* all of it, either way, until something waits for that */
#define LINE_PINNED (1 << 27) /* for each of machine code's pointers into it */

#define FOR_EACH_LINE(line) for (Line *line = buffer_lines; line < buffer_lines + BUFFER_LINES; line++)

extern Line buffer_lines[BUFFER_LINES];
extern uint32_t buffer_searches;

/* Each gives the address of the copy, and notes its line in the array's header. */
uint32_t find_to_read(Block *array, uint32_t address);
uint32_t find_to_write(Block *array, uint32_t address, uint32_t bytes);
/* When this returns, no transfer is running, the core's writes are in DRAM, and its next reads come from there. */
void empty_buffer(void);
/* Of the lines that hold any of those bytes. */
void write_back_lines_in(uint32_t from, uint32_t to);
void drop_lines_in(uint32_t from, uint32_t to);

/* The steps of `find_to_read` and `find_to_write`. */
Line *line_for(uint32_t address);
Line *find_line(uint32_t base);
Line *oldest_line(void);
void take_line(Line *line, uint32_t base);
void make_readable(Line *line, uint32_t address);
void start_fetch(Line *line);
void start_line_transfer(Line *line, uint32_t target, uint32_t source, uint32_t mode);
void await_line(Line *line);
void note_written(Line *line, uint32_t from, uint32_t to);

/* Only a guess, since another array may have taken the line. */
ALWAYS_INLINE Line *latest_line(const Block *array) { return (Line *)((uint32_t)buffer_lines + array->variable); }
ALWAYS_INLINE bool can_read(const Line *line, uint32_t address)
{
    return address - line->readable_from < line->readable_bytes;
}

ALWAYS_INLINE uint32_t copy_in(Line *line, uint32_t address)
{
    line->last_use = buffer_searches;
    return address + line->to_copy;
}
