/* The oneDNN adapter's rows. It needs no header of oneDNN, as it serves versions 2 and 3, which differ.
 *
 * A row gives the role of each parameter but the floats, which travel in registers of their own. A bare type is a
 * handle that the call uses, and _ is anything else. tests/test_onednn.py holds the rows against the headers. */
#ifndef INTERPOSE_ONEDNN_ONEDNN_H
#define INTERPOSE_ONEDNN_ONEDNN_H
#include "interpose/table.h"
#include "tracer/os/map.h"

#include <stdarg.h>

enum onednn_type {
    _,
    ENGINE,
    STREAM,
    MEMORY,
    MD,
    PD,
    ITERATOR,
    PRIMITIVE,
    ATTR,
    POST_OPS,
    ALLOCATOR,
    TENSOR,
    OP,
    GRAPH,
    PARTITION,
    COMPILED,
    UKERNEL_PARAMS,
    BRGEMM,
    TRANSFORM,
    ONEDNN_TYPES,
};

enum onednn_action {
    ACTION_USES,
    ACTION_USES_EACH,
    ACTION_MAKES,
    ACTION_MAKES_EACH,
    ACTION_GIVES,
    ACTION_DESTROYS,
    ACTION_EXECUTES,
    ACTION_REBINDS,
    ACTION_ARGUMENTS,
    ACTION_ANSWER,
};

#define ROLE(action, type) (ACTION_##action << 8 | (type))
#define EACH(type) ROLE(USES_EACH, type)        /* an array, after its count */
#define MAKES(type) ROLE(MAKES, type)           /* where a new handle is put */
#define MAKES_EACH(type) ROLE(MAKES_EACH, type) /* an array, after its count */
#define GIVES(type) ROLE(GIVES, type)           /* where a handle is put that stays the library's */
#define DESTROYS(type) ROLE(DESTROYS, type)
#define EXECUTES(type) ROLE(EXECUTES, type)
#define REBINDS(type) ROLE(REBINDS, type) /* to the pointer that follows */
#define ARGUMENTS ROLE(ARGUMENTS, MEMORY) /* dnnl_exec_arg_t, after their count */
#define ANSWER ROLE(ANSWER, _)            /* of dnnl_primitive_desc_query */

enum { ONEDNN_NAMED_WORDS = 6, ONEDNN_MOST_WORDS = 30, RETURNS_STATUS = 0xffff };

struct onednn_row {
    struct entry *entry;
    const uint16_t *roles, *roles_in_2;
    uint16_t count, result;
    struct map targets; /* by the module that calls it */
};

enum { ENGINE_CPU = 1, RUNTIME_SYCL = 512 };

/* For extents.c and scratchpads.c. Any may be NULL. */
struct onednn_extent_functions {
    int (*desc_of)(const void *memory, const void **desc);
    int (*engine_of)(const void *memory, const void **engine);
    int (*kind_of)(const void *engine, int *kind);
    int (*query)(const void *desc, int what, void *answer);
    size_t (*bytes)(const void *desc);
    size_t (*type_bytes)(int data_type);
};

/* Which real function a row stands for. A process may hold several copies of oneDNN, each with its own callers. */
struct onednn_target {
    void *real;
    const void *library;
    int major, minor;
    unsigned cpu_runtime;
    struct onednn_extent_functions extents;
    int (*get_primitive_desc)(const void *primitive, const void **desc);
    int (*query)(const void *desc, int what, int index, void *answer);
    int (*get_data_handle)(const void *memory, void **pointer);
};

/* library.c */
extern struct api onednn;
extern struct object_type onednn_types[ONEDNN_TYPES];

/* The module at an address, or NULL. */
const void *onednn_module_at(const void *address);

/* What the row's symbol would be bound to without us, in the module at `user`. */
const struct onednn_target *onednn_target_for(struct onednn_row *row, const void *user);

/* extents.c, for an argument of an execution. `memory` may be NULL. */
void onednn_check_extent(struct call *call, const struct onednn_target *target, struct object *memory);

/* scratchpads.c. The second is for a primitive that has the first. The third gives the data of `memory` if an execution
 * works in that until its call returns, and else NULL. */
bool onednn_has_library_scratchpad(const struct onednn_target *target, const void *primitive);
bool onednn_has_global_scratchpad(const struct onednn_target *target, const void *primitive);
const void *onednn_user_scratchpad(const struct onednn_target *target, const void *primitive, const void *memory);

/* calls.c */
typedef uintptr_t word;
word onednn_call(struct onednn_row *row, const void *caller, const word *named, va_list rest, const double *floats);

#define UNPACKED(...) __VA_ARGS__
#define DNNL_ROW(name, result, list_in_2, list)                                                             \
    static const uint16_t roles_in_2_##name[] = {UNPACKED list_in_2}, roles_##name[] = {UNPACKED list};     \
    _Static_assert(sizeof roles_##name == sizeof roles_in_2_##name, "pad the shorter list");                \
    _Static_assert(COUNT_OF(roles_##name) <= ONEDNN_MOST_WORDS, "too many parameters");                     \
    WRAPPER(onednn, EXPORT, word, name,                                                                     \
            ((word)a, (word)b, (word)c, (word)d, (word)e, (word)f, (double)x, (double)y, (double)z, (...))) \
    {                                                                                                       \
        static struct onednn_row row = {&entry_##name,          roles_##name, roles_in_2_##name,            \
                                        COUNT_OF(roles_##name), result,       {0}};                         \
        va_list rest;                                                                                       \
        va_start(rest, z);                                                                                  \
        word answer = onednn_call(&row, CALLER, (word[]){a, b, c, d, e, f}, rest, (double[]){x, y, z});     \
        va_end(rest);                                                                                       \
        return answer;                                                                                      \
    }

#define DNNL(name, ...) DNNL_ROW(name, RETURNS_STATUS, (__VA_ARGS__), (__VA_ARGS__))
#define DNNL_RETURNING(result, name, ...) DNNL_ROW(name, result, (__VA_ARGS__), (__VA_ARGS__))
#define DNNL_CHANGED(name, list_in_2, list) DNNL_ROW(name, RETURNS_STATUS, list_in_2, list)

#endif
