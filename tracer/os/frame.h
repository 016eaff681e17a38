/* One frame of a stack, as the unwinder finds it and as the log stores it. */
#ifndef TRACER_OS_FRAME_H
#define TRACER_OS_FRAME_H
#include <stdint.h>

/* A return address, as a virtual address in the module's ELF file: look up offset - 1. */
struct record_frame {
    uint64_t offset : 48;
    uint64_t module : 16;
};

#endif
