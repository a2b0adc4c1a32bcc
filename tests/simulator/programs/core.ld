SECTIONS
{
  .vectors 0 : { *(.vectors) }
  .text 0x100 : { *(.text*) *(.rodata*) }
  .data ALIGN(8) : { *(.data*) *(.bss*) *(COMMON) }
}
