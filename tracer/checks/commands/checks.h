/* The rules about commands and their memory, by the file that holds them. None of them knows an API. */
#ifndef TRACER_CHECKS_COMMANDS_CHECKS_H
#define TRACER_CHECKS_COMMANDS_CHECKS_H
#include "tracer/model/order/command.h"

struct image_layout;

/* bounds.c: true if it fits. */
bool check_bounds(struct call *call, struct object *object, const struct region *region, const char *parameter);
bool check_image_bounds(struct call *call, struct object *image, const uint64_t origin[3], const uint64_t size[3],
                        const char *parameter);

/* frees.c. `waits` is for a call that itself waits for the commands. `may_stay` is for realloc. */
void check_allocation_free(struct call *call, struct object *block, bool waits);
void check_part_freed(struct call *call, struct object *block, struct run run);
void check_host_free(struct call *call, struct run run, bool may_stay);

/* Drivers may lay allocations back to back, so a pointer to the start of one may be meant as the end of another, and
 * only be compared. That is no excuse for a block that is freed between setting and launch: Intel's driver crashes.
 * `block` may be NULL. Hold no lock. */
bool argument_may_be_an_end(struct signature *signature, uint32_t index, const struct object *block, uint64_t offset);

/* sources.c. The first two are called under the domain's lock. */
void check_source_unchanged(const struct access *access);
void check_sources_before_write(const struct access *writer); /* whose change would hide the host's */
void check_copy_by_call(struct call *call, struct run run, const char *parameter);
void take_source_checksums(struct command *command);
bool host_checksum(const struct region *region, bool is_whole, uint64_t *sum); /* false if it cannot be read */

/* in_use.c: what only some drivers accept. `holder` is the live event that has the index already. */
void check_not_executing(struct call *call, struct object *list);
void report_shared_slot(struct call *call, struct object *holder, uint32_t index);

/* mapping.c: for plain host memory that a transfer is given. */
void check_view_exists(struct call *call, struct run run, const char *parameter);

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
void runs_add(run_list *runs, struct run run);
bool runs_find_gap(const run_list *runs, struct run run, struct run *unwritten); /* the first within `run` */

/* flush.c */
void check_flushed(struct call *call, const struct command *awaited, const char *how);

#endif
