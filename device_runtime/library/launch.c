/* A kernel's dealings with the host: its inputs, resident variables, requests and result. */
#include "library.h"

HANDLER(take_inputs)
{
    const uint16_t *slots = listed_operands(0, FIELD_A);
    for (uint32_t i = 0; i < FIELD_A; i++) *operand(slots, i) = ((Value *)launch_inputs->data)[i];
    next_instruction();
}

HANDLER(bind_variable)
{
    Value *own = variable_value(A->bits), current = *own;
    *own = value(FIELD_A, TAG_UNBOUND);
    give(low, current);
}

HANDLER(ask_host)
{
    uint32_t count = FIELD_B;
    consult_host(REPLY_REQUEST, 0, 0, export_to_host(listed_operands(1, count), count));
    give(low, command.image_bytes ? *(Value *)import_from_host()->data : value(0, TAG_NONE));
}

HANDLER(finish) { finish(pc - 2, FIELD_A); }
HANDLER(core_id) { give(low, value(launch.rank, TAG_INT)); }
HANDLER(core_count) { give(low, value(launch.count, TAG_INT)); }
HANDLER(physical_core_id) { give(low, value(command.core, TAG_INT)); }
