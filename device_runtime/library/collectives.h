/* The rounds of a collective, in each of which a core meets one partner: recursive doubling.

   Where the cores are more than a power of two, the first ranks pair up beforehand. The even one of such a pair
   stands for both, and hands its twin the outcome. So values are always combined in order of rank. */
#pragma once

#include "mesh.h"

typedef struct {
    uint32_t slot, other_slot; /* in `mesh.rounds`. They take turns, as the partner may be one meeting ahead */
    uint32_t base;             /* the partner's global address */
    uint32_t awaited;          /* the partner, as a wait names it */
} __attribute__((aligned(8))) Round;
_Static_assert(sizeof(Round) == ROUND_BYTES, "rounds.S walks along them");

/* The first collective of a launch fills this in, by calling plan_rounds. */
extern struct Rounds {
    Round *end;
    Round *twin; /* the first, if that is with a twin, or else 0 */
    Round all[COLLECTIVE_ROUNDS];
} rounds;
Value plan_rounds(Value kept);
#define FOR_EACH_ROUND(round) for (Round *round = rounds.all; round < rounds.end; round++)

ALWAYS_INLINE bool is_lower(const Round *round) { return round->awaited >> 17 >> launch.rank; }
ALWAYS_INLINE bool stands_for_twin(void) { return !(launch.rank << 31); }

/* rounds.S. These two are for cores that have agreed on their collective. */
/* Gives the partner a word and takes one from it. */
uint32_t trade(uint32_t word, Round *round);
/* Each partner says where it wants the other's bytes, or 0 for nowhere. It then writes its own from `base + from` to
   `base + to`, with the other's address in place of `base`. Returns how many came. */
uint32_t swap(Round *round, uint32_t wanted_at, uint32_t base, uint32_t from, uint32_t to);

/* Cores that disagree on the collective wait for ever, and the host says where each one is. Without a
   `combine`, the outcome is the one value that is not unbound. */
Value combine_all(Value own, uint32_t collective, Combiner *combine);
/* Every core gets the root's scalar, or the outline of its array, which is then `incoming`. Other values come
   as their tags. */
Value announce(const Value *own, uint32_t root, uint32_t collective);
