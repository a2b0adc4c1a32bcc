/* The core's side of the protocol in epy/machine/protocol.py. */
#pragma once

#include "vm.h"

/* The host writes these while the core sleeps. */
extern CommandRecord command;
extern LaunchRecord launch;
extern volatile DoorbellRecord doorbell;
extern volatile ReplyRecord *outbox; /* once, before the core starts */

/* start.S */
_Noreturn void serve_anew(void); /* serve(), on an empty stack */
void sleep_while_doorbell_is(uint32_t message);

/* mailbox.c */
void await_message(void);
/* Set while the buffer for shared arrays holds anything or DMA may be running, so that even a fault loses no write.
   The collector calls it too, since it moves what DMA may be using. */
extern void (*before_reply)(void);
void reply(uint32_t kind, uint32_t a, uint32_t b, uint32_t image_bytes);
/* Replies, and returns when the host says to go on. */
void consult_host(uint32_t kind, uint32_t a, uint32_t b, uint32_t image_bytes);
/* Writes the values to the outbox, and returns their image's size. */
uint32_t export_to_host(const uint16_t *slots, uint32_t count);
/* Takes in the image that came with the host's message, and returns its root. */
Block *import_from_host(void);

/* link.c */
/* Timer 1 wakes the core, unless another interrupt does. */
void nap(uint32_t cycles);
void read_dram(uint32_t to, uint32_t from, uint32_t bytes);
/* Small transfers need no turn, and get 0. Nothing may fault or wait for another core's kernel during one. */
typedef volatile uint32_t Turn;
#define TURN_TO_WRITE 0
#define TURN_TO_READ 1
Turn *await_turn(uint32_t which, uint32_t bytes);
ALWAYS_INLINE void end_turn(Turn *turn)
{
    if (turn) *turn = 0;
}

/* group.c */
/* As read_dram, for bytes that every core of the launch record reads now. One that does not want them gives NO_ROOM. */
#define NO_ROOM 1
void read_together(uint32_t to, uint32_t from, uint32_t bytes);
/* Once this returns, all that this core has written to the others has landed. */
void settle_mesh_writes(void);

/* commands.c */
_Noreturn void serve(void);
/* Ends the command, and sends the host the values at those addresses. */
_Noreturn void finish(const uint16_t *slots, uint32_t count);

/* A resident variable is a block of two values: its own, and the next variable. */
#define VARIABLE_VALUE 0
#define VARIABLE_NEXT 1
ALWAYS_INLINE Value *variable_part(const Value *variable, uint32_t part)
{
    return (Value *)block_of(variable)->data + part;
}
/* Its value, or a fault. While a launch holds that in a slot, this is the slot's address with no tag. */
Value *variable_value(uint32_t id);

extern Block *launch_inputs;
extern uint32_t current_page; /* of bytecode, in the page frame */

/* These are resident because a peer may write before this core has loaded the program. */
extern volatile MeshRecord mesh;
extern volatile PostRecord post;
extern volatile WaitRecord waiting;
extern volatile uint32_t lock_word;
extern void (*at_end)(void); /* of the launch, unless 0 */
extern bool mesh_used;
extern uint32_t rounds_planned;
extern uint32_t random_state[4]; /* outlives each launch */
