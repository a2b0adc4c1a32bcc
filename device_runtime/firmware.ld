/* A core's memory, from the bottom: interrupt vectors, the C stack, the resident VM and the heap.
   The host puts each kernel's program at the top, with the routines of .library that it needs. */
ENTRY(vectors)

PHDRS { core PT_LOAD; }

SECTIONS
{
    .vectors 0 : { KEEP(*(.vectors)) } :core

    /* Variables are part of the file, and start-up code clears nothing: the host and other cores may write
       to them before this core has started. */
    .resident 0x28 : {
        _stack_bottom = .;
        . += 0x40; /* the loader's words, which nothing reads */
        KEEP(*(.boot)) /* over before the stack is used */
        . = _stack_bottom + 584;
        _stack_top = .;
        . += 8; /* a callee may use the 8 bytes above its stack pointer */
        */resident/*(.text .text.* .rodata .rodata.* .data .data.* .bss .bss.*)
        . = ALIGN(8);
        _heap_start = .;
    } :core

    /* Never loaded at this address. */
    .library 0x8000 (INFO) : { *(.text .text.* .rodata .rodata.* .data .data.* .bss .bss.*) } :NONE
}
