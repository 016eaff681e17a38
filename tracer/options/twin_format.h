/* What the preload and the helper of --kernels tell each other. The format is private to one version of xpusan.
 *
 * The helper reads a request from standard input, and writes a reply to standard output. For each kernel the reply has
 * a twin: OpenCL C that computes the same, and checks itself. kernels/checks/report.h says how to launch it. */
#ifndef TRACER_OPTIONS_TWIN_FORMAT_H
#define TRACER_OPTIONS_TWIN_FORMAT_H
#include <stdbool.h>
#include <stdint.h>

#define TWIN_HELPER "libexec/xpusan-instrument" /* in the folder that holds bin/xpusan */
#define TWIN_ENTRY "xs_twin"

/* A request is a row of these, each followed by its bytes, with no padding. */
struct twin_field {
    uint32_t tag, bytes;
};

enum twin_tag {
    TWIN_TRAITS,  /* one byte of enum twin_trait */
    TWIN_DEVICE,  /* text that tells devices and drivers apart */
    TWIN_HEADER,  /* a name, a NUL and a text, for the next source */
    TWIN_OPTIONS, /* for the next source */
    TWIN_SOURCE,
    TWIN_SPIRV,
    TWIN_BINARY,      /* a hash of a driver's binary, in place of the fields that it was made from */
    TWIN_MADE_BINARY, /* the same, last: the fields before it are only to be remembered */
    TWIN_CONSTANTS,   /* for the next SPIR-V: pairs of an id and a value, 64 bits each */
    TWIN_BUILD, /* last: the driver's binary of the twin in the fields before it, to be kept. Empty, it asks for that */
    TWIN_ANSWER, /* comes last: the names of the kernels in the question, with ';' between them */
};

enum twin_trait { TWIN_CHECKS_ALL = 1, TWIN_IS_CPU = 2, TWIN_IS_POCL = 4, TWIN_MAKES_SPIRV = 8 };

enum twin_verdict {
    TWIN_DONE,
    TWIN_QUESTION, /* `text` is a program whose kernels tell the driver's macros. Build it with `options` */
    TWIN_FAILED,   /* `text` says why */
};

/* In a reply, texts and arrays are named by their offsets from its start. The text at offset 0 is never read. */
struct twin_reply {
    uint32_t bytes, verdict, text, options;
    uint32_t kernel_count, kernels;
    uint32_t binary, binary_bytes; /* for TWIN_BUILD */
    uint32_t has_shadows;          /* it was made with TWIN_CHECKS_ALL */
};

struct twin_kernel {
    uint32_t name;
    uint32_t refusal; /* why it has no twin, or 0 */
    uint32_t gaps;    /* what its twin does not check, or 0 */
    uint32_t source, source_bytes;
    uint32_t parameter_count, parameters;
    uint32_t site_count, sites; /* the first is the kernel's head */
    uint32_t local_words;       /* of shadow, for its own local arrays */
};

enum twin_space { TWIN_PRIVATE, TWIN_GLOBAL, TWIN_CONSTANT, TWIN_LOCAL, TWIN_GENERIC, TWIN_NO_POINTER };

struct twin_parameter {
    uint32_t name;
    uint32_t only_read; /* the site, if there is just one that reads it */
    uint8_t space;      /* enum twin_space */
    uint8_t granule;    /* a binary logarithm */
    uint8_t padded_to;  /* the alignment of what is written, as a binary logarithm */
    bool is_used, is_written, has_atomics;
    bool is_followed; /* every access to it is seen */
};

enum twin_action { TWIN_READS, TWIN_WRITES, TWIN_UPDATES, TWIN_WAITS };
enum { TWIN_NO_PARAMETER = -1 };

/* One access to one object, or a barrier. */
struct twin_site {
    uint32_t depth, frames;
    uint32_t excerpt, excerpt_line;
    uint32_t object;       /* its name, or 0 for a null pointer */
    uint32_t object_bytes; /* unless it is a parameter */
    int32_t parameter;
    uint32_t bytes; /* 0 if that varies */
    uint8_t action, space;
};

struct twin_frame {
    uint32_t function, file, line;
};

#define TWIN_AT(Type, reply, offset) ((const Type *)((const char *)(reply) + (offset)))

static inline const char *twin_text(const struct twin_reply *reply, uint32_t offset)
{
    return offset ? TWIN_AT(char, reply, offset) : "";
}

#endif
