/* Messages between the host and this core. */
#include "dma.h"
#include "heap.h"
#include "host.h"

#define WORTH_A_TURN 512 /* bytes */
static uint32_t link_turn;
#define LINK_TURN ((volatile uint32_t *)(FIRST_CORE_ADDRESS + unmerged((uint32_t)&link_turn)))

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
    if (command.kind != COMMAND_RESUME) finish(0, 0);
}

void fault(uint32_t code, uint32_t a, uint32_t b)
{
    outbox->fault = code;
    consult_host(REPLY_FAULT, a, b, 0);
    finish(0, 0);
}

static void await_turn(void)
{
    for (;;) {
        uint32_t is_taken = 1;
        __asm__ volatile("testset %0, [%1, %2]" : "+r"(is_taken) : "r"(LINK_TURN), "r"(0) : "memory");
        if (!is_taken) return;
        for (uint32_t pause = 64; pause; pause--) __asm__ volatile(""); /* each try takes a cycle from core 0 */
    }
}

uint32_t export_to_host(const uint16_t *slots, uint32_t count)
{
    uint32_t bytes = export_image(slots, count, 0, false);
    if (bytes > MAX_IMAGE_BYTES) fault(FAULT_REPLY_SIZE, bytes, MAX_IMAGE_BYTES);
    /* Nothing can fault or be stopped during a turn, so each comes to an end. */
    if (bytes >= WORTH_A_TURN) await_turn();
    export_image(slots, count, (uint32_t)(outbox + 1), false);
    if (bytes >= WORTH_A_TURN) *LINK_TURN = 0;
    return bytes;
}

void read_dram(uint32_t to, uint32_t from, uint32_t bytes)
{
    static uint32_t descriptor[6] __attribute__((aligned(8))) = {
        DMA_ENABLE | DMA_MASTER | DMA_DOUBLE_WORDS | DMA_MESSAGE_MODE, 8 << 16 | 8, 0, 8 << 16 | 8};
    if (!bytes) return; /* an empty transfer would hang the channel */
    descriptor[2] = 1 << 16 | bytes >> 3;
    descriptor[4] = from;
    descriptor[5] = to;
    __asm__ volatile("movts dma0config, %0" : : "r"((uint32_t)descriptor << 16 | DMA_START) : "memory");
    uint32_t status;
    do __asm__ volatile("movfs %0, dma0status" : "=r"(status) : : "memory");
    while (status << 28);
}

Block *import_from_host(void)
{
    uint32_t bytes = command.image_bytes, far_bytes = command.far_bytes, common = command.common_bytes;
    uint32_t root = command.root;
    reserve(bytes, far_bytes, 0);
    read_dram(heap.top + common, command.image, bytes - common);
    if (common) read_together(heap.top, command.common, common);
    if (far_bytes) consult_host(REPLY_FILL_FAR, heap.far_top, 0, 0);
    return (Block *)((uint32_t)import_image(bytes, far_bytes) + root);
}
