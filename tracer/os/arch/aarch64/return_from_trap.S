/* Where a signal handler of ours returns to. Unwinders know a signal's frame by these two instructions. */
    .text
    .balign 4
    .hidden return_from_trap
    .globl return_from_trap
    nop
return_from_trap:
    mov x8, #139 /* rt_sigreturn */
    svc #0

    .section .note.GNU-stack, "", %progbits
