# Builds build/firmware.elf. Use `make firmware` in the folder above, which finds the cross-compiler.
PYTHON ?= python3
CROSS ?= epiphany-elf-
BUILD ?= build

# r32-r43 belong to the VM (see resident/vm.h), and r44-r63 to machine code, across its calls.
REGISTERS := $(addprefix -ffixed-r,$(shell seq 32 63))
# Instructions on r4-r7 are short. Handlers use those without saving them, while the resident code is far smaller
# for keeping values there across calls. So it calls the library only through `call_hook`.
$(BUILD)/library/%.o $(BUILD)/numeric/%.o $(BUILD)/wide/%.o: REGISTERS += $(addprefix -fcall-used-r,4 5 6 7)
# The host places each function by itself, so nothing may lie outside a symbol or fall through to the next.
PIECES := -ffunction-sections -fdata-sections -fno-jump-tables -fno-tree-switch-conversion \
          -fno-reorder-blocks-and-partition -fno-common -msmall16 -mshort-calls
CFLAGS = -std=gnu11 -Wall -Wextra -Werror -Wmissing-prototypes -ffreestanding -fno-strict-aliasing \
          -fno-tree-loop-distribute-patterns -fno-delete-null-pointer-checks --param=min-pagesize=0 \
          -mfp-mode=round-nearest -ffp-contract=off -mprefer-short-insn-regs -fno-ident -fstack-usage \
          $(REGISTERS) $(PIECES) -I$(BUILD) -I.
OPTIMIZE := -Os

SOURCES := $(sort $(wildcard resident/*.S resident/*.c library/*.S library/*.c numeric/*.c wide/*.c))
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)
HOT := wide records chunks cells post control fourier integers floats indexing pairs scalars combining locks reductions sharing buffer streams tables
$(HOT:%=$(BUILD)/library/%.c.o) $(BUILD)/numeric/%.o: OPTIMIZE := -O2
$(patsubst %,$(BUILD)/wide/%.c.o,doubles longs checked): OPTIMIZE := -O2
$(BUILD)/wide/%.o: CFLAGS += -fno-function-cse
# Calls stay direct, so that the tests can bound the stack.
$(patsubst %,$(BUILD)/library/%.c.o,buffer streams tables copies wide): OPTIMIZE += -fno-function-cse -fno-move-loop-invariants
# Each of these makes the resident code smaller still.
$(BUILD)/resident/%.o: OPTIMIZE += -fno-move-loop-invariants -fno-tree-loop-im -fno-tree-scev-cprop \
                                   -fno-code-hoisting -fno-split-wide-types -fno-tree-sra \
                                   -fno-optimize-sibling-calls -mbranch-cost=1
# Loads stay ahead of the checks, where they fill stalls.
$(BUILD)/library/pairs.c.o $(BUILD)/library/indexing.c.o: OPTIMIZE += -fno-tree-sink

$(BUILD)/firmware.elf: $(OBJECTS) firmware.ld
	$(PYTHON) generate.py --digest > $(BUILD)/digest
	$(CROSS)ld --emit-relocs --no-warn-rwx-segments -T firmware.ld -o $(BUILD)/linked.elf $(OBJECTS)
	$(CROSS)objcopy --add-section .source_digest=$(BUILD)/digest $(BUILD)/linked.elf $@

$(BUILD)/%.o: % $(BUILD)/machine.h $(wildcard resident/*.h library/*.h numeric/*.h wide/*.h) Makefile
	@mkdir -p $(@D)
	$(CROSS)gcc $(OPTIMIZE) $(CFLAGS) -c $< -o $@

$(BUILD)/machine.h: generate.py $(wildcard ../epy/machine/*.py)
	@mkdir -p $(@D)
	$(PYTHON) generate.py > $@

.DELETE_ON_ERROR:
