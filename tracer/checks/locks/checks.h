/* The rules about threads that share kernels or wait for each other, by the file that holds them. */
#ifndef TRACER_CHECKS_LOCKS_CHECKS_H
#define TRACER_CHECKS_LOCKS_CHECKS_H
#include "tracer/model/order/command.h"
#include "tracer/model/threads/thread_model.h"

struct argument;

/* kernel_sharing.c, under the kernel's lock. */
void note_argument_replaced(struct call *call, struct object *kernel, struct argument *argument, uint64_t value);
void note_shared_launch(struct call *call, struct object *kernel);
void check_own_argument(struct call *call, struct object *kernel, uint32_t index);
void check_kernel_is_protected(struct call *call, struct object *kernel, bool launches); /* with --deep */

/* For a transfer's access to `buffer_left_out`, which a thread meant for a launch that got another's. Hold no lock. */
extern const struct object *buffer_left_out __attribute__((visibility("hidden")));
void check_result_was_made(struct call *call, struct object *buffer, enum access_mode mode);
void check_failure_by_mix_up(void); /* at an exit with a failing status */

/* deadlock.c. `ending` is a thread that will do nothing more, or NULL. Hold no lock. */
void check_deadlock(const struct thread *ending);
void endless_wait_begin(struct thread *thread, const struct endless_wait *wait);
void endless_wait_end(struct thread *thread);

#endif
