#include "e-hal.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define DRAM 0x8E000000u
#define DRAM_BYTES 0x2000000
#define SHM_OFFSET 0x1000000
#define SHM_BYTES 0x400000

e_platform_t e_platform;
int stand_in_is_reset;
static int chip = -1, open_objects, is_running;

/* The letters are the requests of Request in stand_in.py. */
static void tell(char request, uint32_t address, const void *data, uint32_t size)
{
    uint32_t header[] = {request, address, size};
    struct iovec parts[] = {{header, sizeof header}, {(void *)data, data ? size : 0}};
    if (sendmsg(chip, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0) err(1, "stand-in");
}

static void hear(void *data, size_t size)
{
    if (size && recv(chip, data, size, MSG_WAITALL) != (ssize_t)size) errx(1, "the stand-in's chip has gone");
}

/* 0, or an errno. */
static int ask(char request, uint32_t address, uint32_t size)
{
    int32_t status;
    tell(request, address, NULL, size);
    hear(&status, sizeof status);
    return status;
}

int stand_in_complain(const char *format, ...)
{
    char text[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    warnx("stand-in: %s", text);
    if (chip < 0) abort();
    tell('C', 0, text, strlen(text));
    return E_ERR;
}

/* The real calls each open the device node. Only errno says why that failed. */
static int open_node(const char *caller)
{
    if (!e_platform.initialized) return stand_in_complain("%s before e_init", caller);
    int status = ask('N', 0, 0);
    if (!status) return E_OK;
    warnx("%s(): cannot open the device node", caller);
    errno = status;
    return E_ERR;
}

int e_init(char *hdf)
{
    if (!hdf) hdf = getenv("EPIPHANY_HDF");
    if (!hdf) raise(SIGSEGV);
    const char *name = strrchr(hdf, '/'), *suffix = strrchr(hdf, '.');
    if (!name || !suffix || strcmp(suffix, ".hdf") || access(hdf, R_OK)) {
        warnx("e_init(): cannot use the platform file");
        return E_ERR;
    }
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    snprintf(place.sun_path, sizeof place.sun_path, "%.*s/chip", (int)(name - hdf), hdf);
    chip = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(chip, (struct sockaddr *)&place, sizeof place)) err(1, "stand-in");
    e_platform = (e_platform_t){.objtype = E_PLATFORM, .version = "PARALLELLA1601", .initialized = 1,
                                .num_chips = 1, .row = 32, .col = 8, .rows = SIDE, .cols = SIDE, .num_emems = 1};
    puts("e-hal may print on stdout");
    fflush(stdout);
#if RELEASE <= 201603
    if (open_node("e_init")) return E_ERR;
    if (ask('Z', DRAM + SHM_OFFSET, SHM_BYTES)) raise(SIGBUS);
#endif
    return E_OK;
}

int e_finalize(void)
{
    if (!e_platform.initialized) return stand_in_complain("e_finalize before e_init");
    if (open_objects) stand_in_complain("e_finalize with %d groups or buffers still open", open_objects);
    e_platform.initialized = 0;
    ask('F', 0, 0);
    return E_OK;
}

int e_get_platform_info(e_platform_t *platform)
{
    if (!e_platform.initialized) return stand_in_complain("e_get_platform_info before e_init");
    *platform = e_platform;
    return E_OK;
}

int e_reset_system(void)
{
    if (open_node("e_reset_system")) return E_ERR;
    if ((errno = ask('X', 0, 0))) return E_ERR;
    stand_in_is_reset = 1;
    is_running = 0;
    return E_OK;
}

int e_open(e_epiphany_t *dev, unsigned row, unsigned col, unsigned rows, unsigned cols)
{
    if (open_node("e_open")) return E_ERR;
    if (row + rows > SIDE || col + cols > SIDE) return stand_in_complain("e_open of cores beyond the chip");
    *dev = (e_epiphany_t){.objtype = E_GROUP, .num_cores = rows * cols, .row = e_platform.row + row,
                          .col = e_platform.col + col, .rows = rows, .cols = cols};
    open_objects++;
    return E_OK;
}

int e_alloc(e_mem_t *mbuf, off_t offset, size_t size)
{
    if (open_node("e_alloc")) return E_ERR;
    if (offset < 0 || offset + size > DRAM_BYTES) return stand_in_complain("e_alloc beyond the shared DRAM");
    *mbuf = (e_mem_t){.objtype = E_DRAM, .phy_base = (RELEASE == 201501 ? 0x3E000000 : DRAM) + offset,
                      .map_size = size, .ephy_base = DRAM + offset, .emap_size = size};
    open_objects++;
    return E_OK;
}

static int release(int *objtype, int expected)
{
    if (*objtype != expected) return stand_in_complain("releasing something that is not open");
    *objtype = 0;
    open_objects--;
    return E_OK;
}

int e_close(e_epiphany_t *dev) { return release(&dev->objtype, E_GROUP); }
int e_free(e_mem_t *mbuf) { return release(&mbuf->objtype, E_DRAM); }

/* The global address, or 0 after a complaint. */
static uint32_t locate(void *dev, unsigned row, unsigned col, off_t offset, const void *buf, size_t size)
{
    const e_epiphany_t *group = dev;
    const e_mem_t *dram = dev;
    const char *fault = NULL;
    uint32_t address = 0;
    if ((offset | size | (uintptr_t)buf) & 3) fault = "is misaligned";
    else if (dram->objtype == E_DRAM) {
        address = dram->ephy_base + offset;
        if (offset < 0 || offset + size > dram->map_size) fault = "is beyond its buffer";
        if (address < DRAM + SHM_OFFSET + SHM_BYTES && address + size > DRAM + SHM_OFFSET)
            fault = "is in the DRAM that e_init wipes";
    } else if (group->objtype != E_GROUP) fault = "is to something that is not open";
    else {
        address = (group->row + row) << 26 | (group->col + col) << 20 | offset;
        if (row >= group->rows || col >= group->cols) fault = "is to a core outside the group";
        else if (offset < SRAM_BYTES) fault = offset < 0 || offset + size > SRAM_BYTES ? "is beyond a core's memory" : NULL;
        else if (offset < REGISTERS || offset >= REGISTERS + 0x800 || size != 4) fault = "is not to one register";
        else if (offset < CONFIG && is_running) fault = "is to R0-R63 of a running core";
    }
    if (!fault) return address;
    stand_in_complain("an access of %zu bytes at %#lx %s", size, (long)offset, fault);
    return 0;
}

/* The real calls claim success for anything that they take for a register. */
static ssize_t refused(void *dev, off_t offset) { return *(int *)dev == E_GROUP && offset >= SRAM_BYTES ? 4 : E_ERR; }

ssize_t e_read(void *dev, unsigned row, unsigned col, off_t from, void *buf, size_t size)
{
    uint32_t address = locate(dev, row, col, from, buf, size);
    if (!address) return refused(dev, from);
    if (ask('R', address, size)) raise(SIGBUS);
    hear(buf, size);
    return size;
}

ssize_t e_write(void *dev, unsigned row, unsigned col, off_t to, const void *buf, size_t size)
{
    uint32_t address = locate(dev, row, col, to, buf, size);
    if (!address) return refused(dev, to);
    tell('W', address, buf, size);
    return size;
}

int e_start_group(e_epiphany_t *dev)
{
    const char *debugger = getenv("EHAL_GDBSERVER");
    uint32_t one = 1;
    for (unsigned core = 0; core < dev->num_cores; core++) {
        if (RELEASE >= 201611 && debugger && *debugger)
            e_write(dev, core / dev->cols, core % dev->cols, DEBUGCMD, &one, 4);
        e_write(dev, core / dev->cols, core % dev->cols, ILATST, &one, 4);
    }
    stand_in_is_reset = 0;
    is_running = 1;
    return E_OK;
}
