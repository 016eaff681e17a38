/* The rules about objects and commands, by the file that holds them. None of them knows an API. */
#ifndef TRACER_CHECKS_CHECKS_H
#define TRACER_CHECKS_CHECKS_H
#include "tracer/model/command.h"

struct argument;
struct host_span;
struct image_layout;
struct inspection;
struct kernel;
struct sample;

/* calls.c */
void check_use_after_fork(struct call *call);
void check_may_block(struct call *call);
void report_api_error(struct call *call, int status);
void note_unknown_entry_point(struct api *api, const char *function, const void *caller, bool may_create_or_wait);

/* From now on the API's commands go unchecked. `why` follows the name of the command's function. */
void give_up_ordering(const struct origin *origin, const char *why);

/* coverage.c */
void check_coverage(void);

/* leaks.c */
void check_leaks(void);

/* lifetime.c. The first is for an object that the program holds no reference to, and says whether it is usable.
 * `stored` is where a handle was put for later, or nowhere. They may refuse the call. */
bool check_unreferenced_use(struct call *call, struct object *object, const char *parameter, struct place stored);
void report_forgotten_use(struct call *call, const char *parameter, struct place stored, int refusal);
void report_orphan_use(struct call *call, struct object *object, const char *parameter);
void report_double_release(struct call *call, struct object *object);
void check_wrapped_memory_exists(struct call *call, struct object *object, const char *parameter);

/* Whether `type`'s deallocator may free this pointer. `block` is the allocation that it is in, or NULL. */
bool check_deallocator(struct call *call, const struct object_type *type, struct object *block, const void *pointer);

/* context.c */
void report_cross_context(struct call *call, struct object *object, const char *parameter, struct place stored);

/* bounds.c: true if it fits. */
bool check_bounds(struct call *call, struct object *object, const struct region *region, const char *parameter);
bool check_image_bounds(struct call *call, struct object *image, const uint64_t origin[3], const uint64_t size[3],
                        const char *parameter);

/* kernel_sharing.c, under the kernel's lock. */
void note_argument_replaced(struct kernel *kernel, struct argument *argument, struct thread *thread, uint64_t value);
void check_own_argument(struct call *call, struct object *kernel, uint32_t index);
void check_kernel_is_protected(struct call *call, struct object *kernel, bool launches); /* with --deep */

/* deadlock.c. `ending` is a thread that will do nothing more, or NULL. Hold no lock. */
void check_deadlock(const struct thread *ending);
void endless_wait_begin(struct thread *thread, const struct endless_wait *wait);
void endless_wait_end(struct thread *thread);

/* host_memory.c. The first two are called under the domain's lock. */
void check_source_unchanged(const struct access *access);
void check_not_in_use(struct call *call, struct storage *storage, struct run run, const char *what);
void take_source_checksum(struct access *access);
void check_sources_before_write(const struct region *addresses); /* by a command, which would hide the host's */
void check_host_free(struct call *call, struct run run, bool may_stay);
bool host_checksum(const struct region *region, uint64_t *sum); /* false if it cannot be read */

/* stray_writes.c. `context` is a live handle if the driver may be asked for the names of arguments, or else NULL. */
bool find_stray_write(struct sample *sample);
void report_stray_writes(const struct inspection *inspection, const void *context);

/* The rest is called under the domain's lock. */

/* in_use.c. `how` is "destroyed" or "reset". A list that is reset `is_destroyed` too, as its commands are. */
void check_unused(struct call *call, struct object *object, const char *how, bool is_destroyed);

/* races.c */
void check_races(const struct access *access);

/* mapping.c */
void check_not_mapped(const struct access *access);
void report_unmap_of_unmapped(struct call *call, struct object *object, const void *pointer);

/* uninitialized.c */
void note_written(const struct access *access);
void check_written(const struct access *access);

/* flush.c */
void check_flushed(struct call *call, const struct command *awaited, const char *how);

#endif
