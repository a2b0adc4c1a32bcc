#include "e-hal.h"

#include <elf.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#define EPIPHANY_MACHINE 0x1223
#define CONFIG_BLOCKS 0x28

static union {
    Elf32_Ehdr header;
    uint8_t bytes[1 << 20];
} file;

static void load_core(e_epiphany_t *dev, unsigned row, unsigned col)
{
    static const uint64_t zeros[SRAM_BYTES / 8];
    if (RELEASE >= 201611) {
        uint32_t clock_gating = 0x400000, all_but_sync = ~1u;
        e_write(dev, row, col, CONFIG, &clock_gating, 4);
        e_write(dev, row, col, IMASK, &all_but_sync, 4);
    }
    if (RELEASE >= 201603) e_write(dev, row, col, 0, zeros, SRAM_BYTES);
    /* Every segment, whatever its type, and only the bytes that are in the file. */
    const Elf32_Phdr *segments = (Elf32_Phdr *)(file.bytes + file.header.e_phoff);
    for (const Elf32_Phdr *segment = segments; segment < segments + file.header.e_phnum; segment++)
        if (segment->p_memsz)
            e_write(dev, row, col, segment->p_vaddr, file.bytes + segment->p_offset, segment->p_filesz);
    if (RELEASE == 201501) {
        uint32_t blocks[] = {E_GROUP, 0, 0x808, dev->row, dev->col, dev->rows, dev->cols, row, col, 0xDEADBEEF,
                             E_DRAM, 0x8E000000};
        e_write(dev, row, col, CONFIG_BLOCKS, blocks, sizeof blocks);
    }
}

int e_load_group(const char *path, e_epiphany_t *dev, unsigned row, unsigned col, unsigned rows, unsigned cols,
                 int start)
{
    if (!e_platform.initialized) return stand_in_complain("e_load_group before e_init");
    /* From 2016.11 the loader tries to reset each core, but that fails if one is stuck in a read. */
    if (!stand_in_is_reset) return stand_in_complain("e_load_group without e_reset_system");
    FILE *stream = fopen(path, "rb");
    size_t size = stream ? fread(file.bytes, 1, sizeof file.bytes, stream) : 0;
    if (stream) fclose(stream);
    if (size < sizeof file.header || memcmp(file.header.e_ident, ELFMAG, SELFMAG) ||
        file.header.e_machine != EPIPHANY_MACHINE || file.header.e_type != ET_EXEC) {
        warnx("e_load_group(): not an Epiphany executable");
        return E_ERR;
    }
    if (RELEASE >= 201603) warnx("e_load_group(): WARNING: workgroup_cfg section not in binary.");
    for (unsigned r = row; r < row + rows; r++)
        for (unsigned c = col; c < col + cols; c++) load_core(dev, r, c);
    return start ? e_start_group(dev) : E_OK;
}
