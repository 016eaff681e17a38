/* Hooks on the calls that give host memory back. Until an API lends or allocates some, they cost one test. */
#include "interpose/system/heap.h"

#include "interpose/symbols.h"
#include "tracer/os/module.h"
#include "tracer/os/other_tools.h"

#include <gnu/libc-version.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

static void free_at_first(void *block);
static void *realloc_at_first(void *block, size_t bytes);

static void (*next_free)(void *) = free_at_first;
static void *(*next_realloc)(void *, size_t) = realloc_at_first;
static size_t (*usable_bytes)(void *);
static bool program_reaches_us, reallocarray_bypasses_realloc;
static THREAD_LOCAL const void *checked_already; /* the allocator may pass a block on to another of our hooks */

/* glibc's debugging allocator has its functions under a version alone, which the program finds and dlsym does not. */
static void *next_allocator_function(const char *name)
{
    void *function = next_definition(name);
    if (module_file_name(function) != module_file_name(gnu_get_libc_version))
        return function;
    struct error_state saved = errors_set_aside();
    function = dlvsym(RTLD_NEXT, name, OLDEST_GLIBC_VERSION);
    errors_put_back(saved);
    return function;
}

static void *realloc_at_first(void *block, size_t bytes)
{
    STORE(next_realloc, next_allocator_function("realloc"));
    return next_realloc(block, bytes);
}

/* dlsym may free an old error message. That one block is then lost. */
static void free_at_first(void *block)
{
    static THREAD_LOCAL bool resolving;
    if (resolving || !block)
        return;
    resolving = true;
    void *found = next_allocator_function("free"), *measure = next_allocator_function("malloc_usable_size");
    resolving = false;
    if (module_file_name(found) == module_file_name(measure)) /* another allocator's would misread the block */
        STORE(usable_bytes, measure);
    STORE(next_free, found);
    next_free(block);
}

static bool keeps_for_driver(void *block)
{
    struct thread *thread = current_thread;
    if (thread->being_freed != block)
        return address_may_be_known(block) && !interrupts_own_work() && allocation_keep_for_command(block, next_free);
    thread->being_freed = NULL;
    return thread->in_driver && next_free != free_at_first && allocation_keep(block, next_free);
}

/* malloc_usable_size would also read the next block's header, which costs a cache miss. A pointer with a tag in its top
 * byte cannot read its own. */
ALWAYS_INLINE struct run block_run(void *block)
{
    enum { IS_MAPPED = 2, FLAGS = 7, TAG_SHIFT = 56 };
    if (likely(other_tools.heap_is_glibcs && !tools_track_the_heap() && !((uintptr_t)block >> TAG_SHIFT))) {
        size_t header = ((const size_t *)block)[-1];
        size_t bytes = (header & ~(size_t)FLAGS) - (header & IS_MAPPED ? 2 : 1) * sizeof header;
        return (struct run){(uintptr_t)block, (uintptr_t)block + bytes};
    }
    return (struct run){(uintptr_t)block, (uintptr_t)block + (likely(usable_bytes) ? usable_bytes(block) : 1)};
}

/* Whether the real function may have the block. Only a block of the allocator's can be measured. */
static __attribute__((noinline)) bool check_block(const char *function, const void *caller, void *block, bool may_stay)
{
    bool is_drivers = current_thread && current_thread->in_driver;
    if (!block || (block == checked_already && !is_drivers))
        return true;
    if (!is_drivers && address_may_be_known(block) && !on_host_free_pointer(function, caller, block))
        return false;
    struct run run = block_run(block);
    if (locks_may_be_freed())
        on_lock_memory_freed(run.begin, run.end);
    if (is_drivers)
        return may_stay || !keeps_for_driver(block);
    if (addresses_may_be_known(run))
        on_host_free_range(function, caller, run, may_stay);
    return true;
}

bool heap_free_begins(const char *function, const void *caller, void *block, bool may_stay)
{
    if (!check_block(function, caller, block, may_stay))
        return false;
    checked_already = block;
    return true;
}

void heap_free_ends(void)
{
    checked_already = NULL;
}

static __attribute__((noinline)) void free_with_checks(void *block, const void *caller)
{
    if (!heap_free_begins("free", caller, block, false))
        return;
    LOAD(next_free)(block);
    heap_free_ends();
}

/* The block does not begin in anything that is known. Most hold nothing of the kind further on either. */
static __attribute__((noinline)) void free_after_measuring(void *block, const void *caller)
{
    struct run run = block_run(block);
    if (unlikely(lock_memory_may_matter(run.begin, run.end) || (host_memory_is_lent() && addresses_may_be_known(run))))
        free_with_checks(block, caller);
    else
        LOAD(next_free)(block);
}

/* A sanitizer's operator delete passes our hook by, and so does its free if it is linked into the program. */
static void freed_through_sanitizer(const void *block)
{
    size_t bytes = free_may_matter(block) && block != checked_already ? tools_heap_block_bytes(block) : 0;
    uintptr_t address = (uintptr_t)block;
    if (locks_may_be_freed())
        on_lock_memory_freed(address, address + bytes);
    if (!bytes || (current_thread && current_thread->in_driver))
        return;
    if (addresses_may_be_known((struct run){address, address + bytes}) &&
        on_host_free_pointer("free", CALLER, (void *)block))
        on_host_free_range("free", CALLER, (struct run){address, address + bytes}, false);
}

void heap_free_as_program(void *block)
{
    static void (*programs_free)(void *);
    if (!LOAD(programs_free))
        STORE(programs_free, first_definition("free"));
    programs_free(block);
}

bool heap_is_behind(const void *function)
{
    return program_reaches_us && usable_bytes && module_file_name(function) == module_file_name(usable_bytes);
}

/* The free that the program uses need not lead to ours. */
void heap_start(void)
{
    STORE(next_realloc, next_allocator_function("realloc"));
    heap_free_as_program(malloc(1));
    program_reaches_us = LOAD(next_free) != free_at_first;
    other_tools.hide_frees = !tools_hook_frees(freed_through_sanitizer) && !program_reaches_us;
    other_tools.heap_is_glibcs = heap_is_behind(gnu_get_libc_version);
    const void *real = NEXT(reallocarray);
    reallocarray_bypasses_realloc =
        heap_is_behind(real) && module_file_name(real) != module_file_name(gnu_get_libc_version);
}

/* Such a block holds no lock of the program's, and nothing that the program has lent. */
ALWAYS_INLINE bool is_freed_in_driver_call(void)
{
    const struct thread *thread = current_thread;
    return thread && thread->in_driver && thread->forwarded;
}

EXPORTED void free(void *block)
{
    bool is_anything_known = LOAD(address_filter_ranges) | LOAD(known_locks.freeable);
    if (is_anything_known && unlikely(address_may_be_known(block)))
        free_with_checks(block, CALLER);
    else if (is_anything_known && unlikely(block_sizes_matter()) && block && !is_freed_in_driver_call())
        free_after_measuring(block, CALLER);
    else
        LOAD(next_free)(block);
}

void heap_free_by_driver(void *block)
{
    if (LOAD(address_filter_ranges) && unlikely(address_may_be_known(block)))
        free_with_checks(block, CALLER);
    else
        LOAD(next_free)(block);
}

EXPORTED void *realloc(void *block, size_t bytes)
{
    if (unlikely(free_may_matter(block)) && !check_block("realloc", CALLER, block, true))
        return NULL;
    return LOAD(next_realloc)(block, bytes);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t item_bytes)
{
    if (likely(!free_may_matter(block)) || !reallocarray_bypasses_realloc)
        return NEXT(reallocarray)(block, count, item_bytes);
    if (!heap_free_begins("reallocarray", CALLER, block, true))
        return NULL;
    void *moved = NEXT(reallocarray)(block, count, item_bytes);
    heap_free_ends();
    return moved;
}

EXPORTED int munmap(void *memory, size_t bytes)
{
    struct run run = {(uintptr_t)memory, capped_sum((uintptr_t)memory, bytes)};
    if (unlikely(host_memory_is_lent()) && addresses_may_be_known(run))
        on_host_free_range("munmap", CALLER, run, false);
    if (locks_may_be_freed())
        on_lock_memory_freed(run.begin, run.end);
    return NEXT(munmap)(memory, bytes);
}
