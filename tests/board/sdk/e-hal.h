/* A stand-in for the SDK's two host libraries, with their signatures. RELEASE is 201501, 201603, 201611 or
   201901. The chip is simulated by ../stand_in.py, at the other end of a socket. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { E_OK = 0, E_ERR = -1 };
enum { E_PLATFORM = 1, E_GROUP = 3, E_DRAM = 5 };

#define SIDE 4
#define SRAM_BYTES 0x8000
#define REGISTERS 0xF0000
#define CONFIG 0xF0400
#define IMASK 0xF0424
#define ILATST 0xF042C
#define DEBUGCMD 0xF0448

typedef struct {
    int objtype, type;
    char version[32];
    unsigned hal_ver;
    int initialized;
#if RELEASE == 201501
    unsigned regs_base;
#endif
    int num_chips;
    void *chip;
    unsigned row, col, rows, cols;
    int num_emems;
    void *emem;
#if RELEASE >= 201611
    void *target_ops;
#endif
#if RELEASE >= 201603
    void *priv;
#endif
} e_platform_t;

typedef struct {
    int objtype, type;
    unsigned num_cores, base_coreid, row, col, rows, cols;
    void *core;
    int memfd;
#if RELEASE >= 201603
    void *priv;
#endif
} e_epiphany_t;

typedef struct {
    int objtype;
    off_t phy_base, page_base, page_offset;
    size_t map_size;
    off_t ephy_base;
    size_t emap_size;
    void *mapped_base, *base;
    int memfd;
#if RELEASE >= 201603
    void *priv;
#endif
} e_mem_t;

int e_init(char *hdf);
int e_finalize(void);
int e_get_platform_info(e_platform_t *platform);
int e_reset_system(void);
int e_open(e_epiphany_t *dev, unsigned row, unsigned col, unsigned rows, unsigned cols);
int e_close(e_epiphany_t *dev);
int e_alloc(e_mem_t *mbuf, off_t offset, size_t size);
int e_free(e_mem_t *mbuf);
ssize_t e_read(void *dev, unsigned row, unsigned col, off_t from, void *buf, size_t size);
ssize_t e_write(void *dev, unsigned row, unsigned col, off_t to, const void *buf, size_t size);
int e_start_group(e_epiphany_t *dev);
int e_load_group(const char *path, e_epiphany_t *dev, unsigned row, unsigned col, unsigned rows, unsigned cols,
                 int start);

/* The loader takes variables from libe-hal, as the real one does, so it cannot be loaded first. */
extern e_platform_t e_platform;
extern int stand_in_is_reset;
/* Reports what would break on a board, and returns E_ERR. */
int stand_in_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
