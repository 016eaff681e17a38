/* With --deep: the part of shared memory that a pending kernel has to itself.
 *
 * The host may work on one part of a block while a kernel works on another, and nothing declares the parts. So the
 * evidence is that the kernel has changed the bytes, or that it has a work-item for each element of the block.
 * For fences.c, under its lock. */
#ifndef TRACER_DEEP_CLAIMS_H
#define TRACER_DEEP_CLAIMS_H
#include "tracer/deep/page_trap.h"
#include "tracer/model/order/command.h"

/* Whether the launch may pass flags to and from the host while it runs. It claims nothing then. */
bool kernel_may_talk_to_host(const struct command *command);

/* Before the launch, while no other command runs. May give NULL. It must be freed before the access ends. */
struct claim *claim_new(const struct access *access, struct run block, uint64_t work_items);
void claim_free(struct claim *claim);
bool claim_is_of(const struct claim *claim, const struct access *access);

/* Once the kernel has really ended: the pages to shut, which may be none. */
struct run claim_pages(struct claim *claim, bool *may_read);

/* The pages are open again. */
void claim_judge(const struct claim *claim, const struct fault *fault, struct place here);

#endif
