/* One frame of a stack, as the unwinder finds it and as the log stores it. */
#ifndef TRACER_OS_FRAME_H
#define TRACER_OS_FRAME_H
#include <stdint.h>

enum { SOURCE_LINE_MODULE = UINT16_MAX };

/* A return address, as a virtual address in the module's ELF file: look up offset - 1.
 * In SOURCE_LINE_MODULE it is a frame of another language, and the offset is the id of a record_source_line. */
struct record_frame {
    uint64_t offset : 48;
    uint64_t module : 16;
};

#endif
