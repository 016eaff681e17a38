/* The entry points that entry.c, symbols.c and described/ cannot write in C. */
#include "interpose/thunks.h"
#include "tracer/os/arch.h"

    .text
    define_thunks thunks, THUNK_COUNT, THUNK_BYTES, bindings, BINDING_BYTES, entered_through
    define_detour pass_unknown_through, note_unknown_call
    define_call_through described_thunks, DESCRIBED_THUNK_COUNT, THUNK_BYTES, described_enter, described_leave, \
        described_unwind

/* The real dlsym finds the scope of RTLD_NEXT and RTLD_DEFAULT from its return address, which must stay the caller's. */
    define_answer_or_jump dlsym, answer_dlsym

    .section .note.GNU-stack, "", @progbits
