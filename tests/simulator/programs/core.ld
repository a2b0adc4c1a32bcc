/* Code has the first two banks, and data the other two. Zeroed data is part of the file. */
PHDRS { code PT_LOAD; data PT_LOAD; dram PT_LOAD; }
SECTIONS
{
  .vectors 0 : { *(.vectors) } :code
  workgroup_cfg 0x28 : { *(workgroup_cfg) }
  ext_mem_cfg 0x50 : { *(ext_mem_cfg) }
  loader_cfg 0x58 : { *(loader_cfg) }
  .text 0x100 : { *(.text.start) *(.text*) *(.rodata*) }
  .data 0x4000 : { LONG(0) *(.data*) *(.bss*) *(COMMON) } :data
  .dram 0x8f000000 : { *(.dram*) } :dram
}
