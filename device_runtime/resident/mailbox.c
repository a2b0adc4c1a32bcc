/* Messages between the host and this core. */
#include "heap.h"
#include "host.h"

CommandRecord command;
LaunchRecord launch;
volatile DoorbellRecord doorbell;
void (*before_reply)(void);
volatile ReplyRecord *outbox;
static uint32_t latest_message;

void await_message(void)
{
    sleep_while_doorbell_is(latest_message);
    latest_message = doorbell.message;
    __asm__ volatile("" ::: "memory");
    while (((volatile uint32_t *)STAMPS)[command.core] != latest_message) {}
}

void reply(uint32_t kind, uint32_t a, uint32_t b, uint32_t image_bytes)
{
    call_hook(before_reply);
    /* Words, since the FPGA mishandles some bursts of double words. */
    volatile ReplyRecord *out = outbox;
    out->kind = kind;
    out->image_bytes = image_bytes;
    out->a = a;
    out->b = b;
    out->pc = kind == REPLY_DONE ? heap.machine_code : current_page << 16 | (uint32_t)pc;
    __asm__ volatile("" ::: "memory");
    ((volatile uint32_t *)FLAGS)[command.core] = latest_message;
}

void consult_host(uint32_t kind, uint32_t a, uint32_t b, uint32_t image_bytes)
{
    reply(kind, a, b, image_bytes);
    await_message();
    call_hook((void (*)(void))(command.variable & low_half));
    if (command.kind != COMMAND_RESUME) finish(0, 0);
}

void fault(uint32_t code, uint32_t a, uint32_t b)
{
    outbox->fault = code;
    consult_host(REPLY_FAULT, a, b, 0);
    finish(0, 0);
}

uint32_t export_to_host(const uint16_t *slots, uint32_t count)
{
    uint32_t bytes = export_image(slots, count, 0, false);
    if (bytes > MAX_IMAGE_BYTES) fault(FAULT_REPLY_SIZE, bytes, MAX_IMAGE_BYTES);
    Turn *turn = await_turn(TURN_TO_WRITE, bytes);
    export_image(slots, count, (uint32_t)(outbox + 1), false);
    end_turn(turn);
    return bytes;
}

Block *import_from_host(void)
{
    uint32_t bytes = command.image_bytes, far_bytes = command.far_bytes, common = command.common_bytes;
    uint32_t root = command.root;
    reserve(bytes, far_bytes, 0);
    if (common) read_together(heap.top, command.common, common);
    Turn *turn = await_turn(TURN_TO_READ, bytes - common);
    read_dram(heap.top + common, command.image, bytes - common);
    end_turn(turn);
    if (far_bytes) consult_host(REPLY_FILL_FAR, heap.far_top, 0, 0);
    return (Block *)((uint32_t)import_image(bytes, far_bytes) + root);
}
