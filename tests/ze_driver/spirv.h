/* Reads from a SPIR-V module what OpenCL does not reliably tell, such as how each kernel argument is passed.
 * Needs no lock. */
#ifndef ZE_DRIVER_SPIRV_H
#define ZE_DRIVER_SPIRV_H
#include <level_zero/ze_api.h>
#include <stdbool.h>

enum { MAX_ARGUMENTS = 255 }; /* a limit of SPIR-V */
enum passing { PASS_VALUE, PASS_POINTER, PASS_LOCAL };

struct spirv {
    uint32_t *words;
    size_t count;
};

struct signature {
    const char *name;       /* points into the module */
    uint32_t group_size[3]; /* zero unless the kernel requires one */
    uint32_t argument_count;
    struct parameter {
        enum passing passing;
        uint32_t size; /* 0 for a structure or local memory */
    } parameters[MAX_ARGUMENTS];
};

/* Whether it has the header and consists of whole instructions. The functions below rely on that. */
bool spirv_well_formed(struct spirv module);
/* Makes the given values the defaults of their specialization constants. */
void spirv_specialize(struct spirv module, const ze_module_constants_t *constants);
/* Returns how many kernels there are, and writes at most `room` names, which point into the module. */
uint32_t spirv_kernel_names(struct spirv module, const char **names, uint32_t room);
/* False if there is no such kernel. */
bool spirv_signature(struct spirv module, const char *name, struct signature *out);
#endif
