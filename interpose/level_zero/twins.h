/* The roles that --kernels adds to rows. Without it each costs one test. */
#ifndef INTERPOSE_LEVEL_ZERO_TWINS_H
#define INTERPOSE_LEVEL_ZERO_TWINS_H
#include "interpose/level_zero/lists.h"
#include "tracer/events/twins.h"

/* The keys of a kernel's settings. */
enum { ZE_KEPT_GROUP_SIZE, ZE_KEPT_OFFSET, ZE_KEPT_INDIRECT_ACCESS };

/* What a module needs for its twins. The second takes NULL. */
struct ze_twins *ze_new_twins(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *desc);
void ze_end_twins(struct ze_twins *twins);
struct ze_twins *ze_twins_of(const struct signature *signature); /* modules.c */

/* Puts the twin in place of the kernel, if it has one. What the first returns goes to the second, after the call. */
struct ze_twin *ze_take_twin(struct call *call, ze_kernel_handle_t *kernel, const ze_group_count_t *groups);
void ze_return_twin(struct ze_twin *twin, ze_kernel_handle_t instance);

/* From now on the program may set arguments in ways that twins would miss. */
void ze_stop_twins(void);

#define RUNS_TWIN(groups)                                                        \
    BEFORE_CALL(IF_TWINS(scratch.twin = ze_take_twin(&call, &hKernel, groups))), \
        (phase != BEFORE && unlikely(scratch.twin) ? ze_return_twin(scratch.twin, hKernel) : (void)0)
#define KEEPS_SETTING(key, ...)      \
    ON_SUCCESS(IF_TWINS(kernel_keep( \
        scratch.subject, (struct kept){key, true, sizeof(uint32_t[]){__VA_ARGS__}, (uint32_t[]){__VA_ARGS__}, NULL})))

#endif
