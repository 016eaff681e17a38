/* An executable as a device runs it: the kernel calls of each step, and the constants in device memory. One thread
 * builds it; after that any thread may read it. */
#ifndef RUNTIME_DEVICE_PROGRAM_H
#define RUNTIME_DEVICE_PROGRAM_H
#include "kernels/device/parameters.h"
#include "runtime/core/objects.h"
#include "runtime/device/device.h"

/* A place is counted from the start of one of the plan's buffers, or from one of these. */
enum { AREA_CONSTANTS = -1, AREA_WORKSPACE = -2, AREA_STAGING = -3 };
/* The workspace starts with the execution's struct fault. */
enum { FAULT_BYTES = MEMORY_ALIGNMENT };

struct place {
    int area;
    int64_t offset; /* in bytes */
};

struct call {
    const struct kernel *kernel; /* NULL: the whole step runs on the CPU */
    int step;
    uint32_t groups;
    int pointer_count;
    struct place pointers[LAUNCH_POINTERS];
    const void *parameters;
    size_t parameter_bytes;
};

/* What has to be put into the constants: bytes from the host, or one of the plan's constants. With a `packing` call,
 * that constant goes to the staging area, and the call rearranges it. */
struct upload {
    size_t offset, bytes;
    const void *data;
    int buffer;
    struct call packing;
    struct view packed; /* what the call reads */
};

struct program {
    struct call *calls;
    int call_count;
    char *constants;
    bool may_fault, uses_cpu;
};

/* The state of compiling. */
struct translation {
    xgraph_executable *executable;
    struct device *device;
    struct program *program;
    const struct step *step;
    size_t constant_bytes, staging_bytes;
    size_t *offsets_plus_one; /* of the plan's constants, by buffer */
    struct upload *uploads;
    int upload_count;
    bool out_of_memory;
};

/* program.c */
bool program_supports(const xgraph_context *context, const struct step *step);
xgraph_status program_compile(xgraph_executable *executable);
void program_discard(xgraph_executable *executable);
/* Where an operand's first element is. For one that is absent, gives some place that can be read. */
struct place place_of(struct translation *translation, const struct view *view);
struct place add_constant(struct translation *translation, struct upload upload);
/* Room that lasts until the step ends. */
struct place use_workspace(struct translation *translation, size_t bytes);
int step_number(const struct translation *translation);
/* Finds the kernel, and keeps a copy of the parameters. */
xgraph_status complete_call(struct translation *translation, const struct module_name *name, const char *entry,
                            uint32_t items, struct call *call);
xgraph_status add_call(struct translation *translation, const struct call *call);

#define POINTERS(...) \
    .pointer_count = sizeof((struct place[]){__VA_ARGS__}) / sizeof(struct place), .pointers = {__VA_ARGS__}
#define PARAMETERS(value) .parameters = &(value), .parameter_bytes = sizeof(value)

#define FAULT_PLACE ((struct place){AREA_WORKSPACE, 0})

/* Each of these adds the calls of translation->step. */
typedef xgraph_status translator(struct translation *translation);

/* translate_maps.c */
translator translate_elementwise, translate_concat, translate_rotary;

/* The result comes first. The views have one shape, and their first elements are at the places. */
struct map_operands {
    enum function function;
    struct activation activation;
    int count;
    struct view views[MAP_OPERANDS];
    struct place places[MAP_OPERANDS];
};

/* The first input stands in for those that are absent. */
struct map_parameters describe_operands(const struct translation *translation, const struct view *views, int count);
xgraph_status make_map(struct translation *translation, struct map_operands map, struct call *call);
xgraph_status make_copy(struct translation *translation, const struct view *to, struct place destination,
                        const struct view *from, struct place source, struct call *call);
xgraph_status add_copy(struct translation *translation, const struct view *to, const struct view *from);
/* Whether the view starts at a quad, and every stride but the innermost keeps it at one. */
bool rows_are_aligned(const struct view *view);

/* translate_elements.c */
translator translate_gather, translate_gather_elements, translate_scatter, translate_resample, translate_max_pool;
xgraph_status convolve_narrow_groups(struct translation *translation, struct place weights, int weight_stride);
struct geometry window_geometry(const struct step *step);

/* translate_rows.c */
translator translate_rows, translate_group_norm, translate_lines;

/* translate_products.c. The tile is NULL if none fits the device. */
const struct product_tile *product_tile_for(const struct device *device, const struct step *step);
const struct attention_tile *attention_tile_for(const struct device *device, const struct step *step);
translator translate_matmul, translate_conv, translate_attention;
/* Whether it is a convolution whose groups have too few filters for a tile. */
bool has_narrow_groups(const struct step *step);
struct ending ending_of(const struct step *step);

#endif
