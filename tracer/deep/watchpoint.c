#include "tracer/deep/watchpoint.h"

#include "tracer/limits.h"
#include "tracer/os/interruptions.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>

enum { DEBUG_REGISTERS = 4, WORD_BYTES = 8, STACK_COPY_BYTES = 3840 };

/* The ring has room for one of these, so it keeps the first write. */
struct write_record {
    struct perf_event_header header;
    uint64_t abi, registers[SAMPLED_REGISTERS];
    uint64_t stack_capacity;
    char stack[STACK_COPY_BYTES];
    uint64_t stack_bytes;
};

/* It has a page to itself, and the next holds the records. */
struct ring {
    struct perf_event_mmap_page control;
};

struct watchpoints {
    const char *memory;
    unsigned count;
    struct watchpoint {
        struct ring *ring;
        size_t offset, bytes;
        int thread;
    } items[MOST_WATCHPOINT_THREADS * DEBUG_REGISTERS];
};

struct target {
    int system_id, number;
};

/* The mapping keeps the event alive without its descriptor. Returns a negated errno value on failure. */
static long open_ring(uintptr_t address, size_t bytes, int system_id)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof event,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = bytes,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = sampled_registers,
        .sample_stack_user = STACK_COPY_BYTES,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    long file = SYSTEM(perf_event_open, &event, system_id, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return file;
    long ring = SYSTEM(mmap, 0, 2 * system_page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    SYSTEM(close, file);
    return ring;
}

/* A debug register takes an aligned 1, 2, 4 or 8 bytes. The neighbours that this adds are never more than needed. */
static long watch_word(struct watchpoints *watchpoints, uintptr_t begin, uintptr_t end, struct target target)
{
    size_t bytes = 1;
    while (begin / bytes != (end - 1) / bytes)
        bytes *= 2;
    long ring = open_ring(begin / bytes * bytes, bytes, target.system_id);
    if (ring < 0)
        return ring;
    watchpoints->items[watchpoints->count++] =
        (struct watchpoint){(struct ring *)ring, begin - (uintptr_t)watchpoints->memory, end - begin, target.number};
    return 0;
}

static long watch_thread(struct watchpoints *watchpoints, size_t bytes, struct target target)
{
    uintptr_t begin = (uintptr_t)watchpoints->memory, end = begin + bytes;
    size_t first = begin / WORD_BYTES, words = (end - 1) / WORD_BYTES - first + 1;
    long error = 0;
    for (size_t i = 0; i < words && i < DEBUG_REGISTERS && !error; i++) {
        size_t skipped = i >= DEBUG_REGISTERS / 2 && words > DEBUG_REGISTERS ? words - DEBUG_REGISTERS : 0;
        uintptr_t word = (first + i + skipped) * WORD_BYTES;
        error = watch_word(watchpoints, larger(word, begin), smaller(word + WORD_BYTES, end), target);
    }
    return error;
}

static unsigned choose_targets(struct target *targets)
{
    const struct thread *self = thread_self();
    unsigned count = 0;
    targets[count++] = (struct target){self->system_id, self->number};
    lock_take(&thread_list.lock);
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        if (count < MOST_WATCHPOINT_THREADS && thread != self && !thread->born_in_driver && LOAD(thread->system_id))
            targets[count++] = (struct target){thread->system_id, thread->number};
    lock_drop(&thread_list.lock);
    return count;
}

static const char *refusal_text(long error)
{
    if (error == -ENOSPC)
        return "other borrows or a debugger had taken the processor's four watchpoints";
    if (error == -EACCES || error == -EPERM)
        return "the system refused a hardware watchpoint. It needs kernel.perf_event_paranoid at 2 or less, and a "
               "container that allows perf_event_open";
    return "the system refused a hardware watchpoint, which perf_event_open does not offer on this machine";
}

struct watchpoints *watchpoints_set(const void *memory, size_t bytes, const char **why)
{
    struct target targets[MOST_WATCHPOINT_THREADS];
    unsigned target_count = choose_targets(targets);
    struct watchpoints *watchpoints = arena_alloc(sizeof *watchpoints);
    watchpoints->memory = memory;
    long error = watch_thread(watchpoints, bytes, targets[0]);
    if (!watchpoints->count) {
        *why = refusal_text(error);
        watchpoints_remove(watchpoints);
        return NULL;
    }
    for (unsigned i = 1; i < target_count; i++)
        watch_thread(watchpoints, bytes, targets[i]);
    return watchpoints;
}

void watchpoints_remove(struct watchpoints *watchpoints)
{
    if (!watchpoints)
        return;
    for (unsigned i = 0; i < watchpoints->count; i++)
        SYSTEM(munmap, watchpoints->items[i].ring, 2 * system_page_bytes());
    arena_free(watchpoints, sizeof *watchpoints);
}

void watchpoints_clear(struct watchpoints *watchpoints)
{
    for (unsigned i = 0; watchpoints && i < watchpoints->count; i++) {
        struct perf_event_mmap_page *control = &watchpoints->items[i].ring->control;
        STORE(control->data_tail, LOAD(control->data_head));
    }
}

static void read_ring(const struct ring *ring, uint64_t at, void *destination, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        ((char *)destination)[i] = ((const char *)ring)[system_page_bytes() + (at + i) % system_page_bytes()];
}

static struct stack *first_writer(const struct ring *ring)
{
    struct perf_event_header header;
    for (uint64_t at = ring->control.data_tail; at < LOAD(ring->control.data_head); at += header.size) {
        read_ring(ring, at, &header, sizeof header);
        if (header.size == 0)
            break;
        if (header.type != PERF_RECORD_SAMPLE || header.size != sizeof(struct write_record))
            continue;
        struct write_record *sample = arena_alloc(sizeof *sample);
        read_ring(ring, at, sample, sizeof *sample);
        struct stack_copy copy = copy_of_sample(sample->registers);
        copy.bytes = sample->stack;
        copy.size = smaller(sample->stack_bytes, STACK_COPY_BYTES);
        struct stack *stack = stack_of_copy(&copy);
        arena_free(sample, sizeof *sample);
        return stack;
    }
    return NULL;
}

struct stack *watchpoints_writer(struct watchpoints *watchpoints, const void *old, size_t bytes, int *thread)
{
    for (unsigned i = 0; watchpoints && i < watchpoints->count; i++) {
        const struct watchpoint *item = &watchpoints->items[i];
        if (item->offset >= bytes || memcmp((const char *)old + item->offset, watchpoints->memory + item->offset,
                                            smaller(item->bytes, bytes - item->offset)) == 0)
            continue;
        struct stack *stack = first_writer(item->ring);
        if (stack) {
            *thread = item->thread;
            return stack;
        }
    }
    return NULL;
}
