/* glibc puts two words in front of each block, and the second is its size. The program's data can look the same, so a
 * block counts only if all sizes from the start of its heap to the end add up. Other threads change the heap meanwhile,
 * so the kernel does the reading, and two searches must agree. */
#include "tracer/deep/heap_blocks.h"

#include "tracer/checks/describe.h"
#include "tracer/deep/allowance.h"
#include "tracer/limits.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/uio.h>

enum { IS_AFTER_USED = 1, IS_MAPPED = 2, FLAGS = 7, HEADER_BYTES = 16, SMALLEST_ROOM_BYTES = 24 };
enum { SMALLEST_MAPPED_BYTES = 128 << 10 };
enum { THREAD_HEAP_BYTES = 64 << 20, NEARBY_STACK_BYTES = 1 << 20, WINDOW_BYTES = 2 * PAGE_BYTES };

struct header {
    uint64_t in_front, size; /* the first is the padding of a block that has a mapping of its own */
};

struct block {
    struct run room; /* empty if none was found */
    bool is_sure;
};

struct window {
    struct run run;
    char bytes[WINDOW_BYTES];
};

/* For an emulator. A page that another thread unmaps meanwhile would be fatal, so it is not the usual way. */
static size_t read_after_trying(char *into, uintptr_t address, size_t bytes)
{
    size_t done = 0;
    while (done < bytes && system_can_read((void *)(address + done), 1)) {
        size_t part = smaller(bytes - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        memcpy(into + done, (void *)(address + done), part);
        done += part;
    }
    return done;
}

static size_t read_safely(void *into, uintptr_t address, size_t bytes)
{
    struct iovec to = {into, bytes}, from = {(void *)address, bytes};
    long count = SYSTEM(process_vm_readv, process.pid, &to, 1, &from, 1, 0);
    return count == -ENOSYS ? read_after_trying(into, address, bytes) : count > 0 ? (size_t)count : 0;
}

static bool can_read_safely(void)
{
    static bool has_worked;
    if (!LOAD(has_worked) && !LOAD(process.is_sandboxed))
        STORE(has_worked, read_safely(&(bool){0}, (uintptr_t)&has_worked, sizeof has_worked) != 0);
    return LOAD(has_worked) && !LOAD(process.is_sandboxed);
}

static struct header header_at(uintptr_t chunk)
{
    struct header header = {0};
    return read_safely(&header, chunk, sizeof header) == sizeof header ? header : (struct header){0};
}

static uint64_t size_through(struct window *window, uintptr_t chunk)
{
    struct header header = {0};
    if (chunk < window->run.begin || chunk + sizeof header > window->run.end)
        window->run = (struct run){chunk, chunk + read_safely(window->bytes, chunk, sizeof window->bytes)};
    if (chunk + sizeof header <= window->run.end)
        memcpy(&header, window->bytes + (chunk - window->run.begin), sizeof header);
    return header.size;
}

/* A block may use the first word of the next one's header. A heap that is full ends in a header with no size. */
static struct run walk(struct run heap, uintptr_t address)
{
    struct window *window = arena_alloc(sizeof *window);
    struct run room = {0};
    uintptr_t chunk = heap.begin;
    while (chunk + HEADER_BYTES < heap.end) {
        uint64_t word = size_through(window, chunk), size = word & ~(uint64_t)FLAGS;
        if (!size || size % HEADER_BYTES || size > heap.end - chunk || word & IS_MAPPED)
            break;
        struct run own = {chunk + HEADER_BYTES, chunk + size + sizeof word};
        chunk += size;
        if (address >= own.begin && address < own.end && chunk < heap.end &&
            size_through(window, chunk) & IS_AFTER_USED)
            room = own;
    }
    arena_free(window, sizeof *window);
    return chunk + HEADER_BYTES >= heap.end ? room : (struct run){0};
}

static uintptr_t main_heap_start(void)
{
    enum { NAME_FIELD = 2, START_FIELD = 47 };
    static uintptr_t known;
    if (LOAD(known))
        return known;
    char text[1024];
    system_read_file("/proc/self/stat", text, sizeof text);
    const char *at = strrchr(text, ')');
    uintptr_t start = 0;
    for (int field = NAME_FIELD; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    while (at && *++at >= '0' && *at <= '9')
        start = start * 10 + (uintptr_t)(*at - '0');
    struct dl_find_object program; /* or its last segment, which has the dynamic section */
    /* qemu-user does not say, and leaves no gap. A walk from a wrong start finds nothing. */
    if (!start && _dl_find_object(_r_debug.r_map->l_ld, &program) == 0)
        start = round_up((uintptr_t)program.dlfo_map_end, system_page_bytes());
    STORE(known, start ? round_up(start, HEADER_BYTES) : UINTPTR_MAX);
    return known;
}

/* Such a heap is aligned to its largest size. Its first may hold the arena too, whose size depends on the version. */
static struct run search_thread_heap(uintptr_t address)
{
    enum { SMALLEST_ARENA_BYTES = 2048, LARGEST_ARENA_BYTES = 2560, SHORT_HEAD_BYTES = 32, LONG_HEAD_BYTES = 48 };
    struct {
        uintptr_t arena, previous, bytes, usable_bytes;
    } head = {0};
    uintptr_t base = address & -(uintptr_t)THREAD_HEAP_BYTES;
    struct run room = {0};
    if (read_safely(&head, base, sizeof head) != sizeof head || address - base >= head.bytes ||
        head.bytes > head.usable_bytes || head.usable_bytes > THREAD_HEAP_BYTES ||
        head.arena % THREAD_HEAP_BYTES - SHORT_HEAD_BYTES > LONG_HEAD_BYTES - SHORT_HEAD_BYTES)
        return room;
    uintptr_t first = base + head.arena % THREAD_HEAP_BYTES;
    if (head.arena != first)
        return walk((struct run){first, base + head.bytes}, address);
    for (uintptr_t at = first + SMALLEST_ARENA_BYTES; !room.end && at < first + LARGEST_ARENA_BYTES; at += HEADER_BYTES)
        room = walk((struct run){at, base + head.bytes}, address);
    return room;
}

/* The test that free makes. By default glibc maps no small block, and small numbers are common in data. */
static struct run mapped_room(uintptr_t chunk, struct header header)
{
    uint64_t size = header.size & ~(uint64_t)FLAGS;
    bool is_mapped = (header.size & FLAGS) == IS_MAPPED && size >= SMALLEST_MAPPED_BYTES && size < UINT64_C(1) << 46 &&
                     header.in_front <= chunk && ((chunk - header.in_front) | (chunk + size)) % PAGE_BYTES == 0;
    return is_mapped ? (struct run){chunk + HEADER_BYTES, chunk + size} : (struct run){0};
}

/* Nothing links such blocks. Of the headers at the starts of pages, the outermost is the least likely to be data. */
static struct block search_mappings(uintptr_t address)
{
    struct run room = mapped_room(address - HEADER_BYTES, header_at(address - HEADER_BYTES));
    if (room.end)
        return (struct block){room, true};
    struct header header = {0};
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    for (unsigned left = SEARCHED_HEAP_PAGES; left-- && read_safely(&header, page, sizeof header); page -= PAGE_BYTES) {
        struct run own = header.in_front ? (struct run){0} : mapped_room(page, header);
        if (own.end && own.end <= address)
            break;
        if (own.end && system_can_read((const void *)(own.end - 1), 1))
            room = own;
    }
    return (struct block){room, false};
}

static struct block search(uintptr_t address)
{
    const struct run main_heap = {main_heap_start(), SYSTEM(brk, 0)};
    if (address >= main_heap.begin && address < main_heap.end)
        return (struct block){walk(main_heap, address), true};
    struct run room = search_thread_heap(address);
    return room.end ? (struct block){room, true} : search_mappings(address);
}

/* Where the block would end if the address were its first, or 0. */
static uintptr_t apparent_end(uintptr_t address)
{
    uint64_t word = address % HEADER_BYTES ? 0 : header_at(address - HEADER_BYTES).size, size = word & ~(uint64_t)FLAGS;
    uintptr_t end = capped_sum(address, size) - (word & IS_MAPPED ? HEADER_BYTES : sizeof word);
    return size > HEADER_BYTES && size % HEADER_BYTES == 0 && system_can_read((const void *)(end - 1), 1) ? end : 0;
}

static bool is_on_stack_or_static(uintptr_t address)
{
    struct dl_find_object module;
    return address - (uintptr_t)__builtin_frame_address(0) < NEARBY_STACK_BYTES ||
           _dl_find_object((void *)address, &module) == 0;
}

/* Most pointers are to the start of a block that is large enough, and need no search. */
static bool is_worth_a_search(struct call *call, struct run run)
{
    static const char check[] = "a pointer into the middle of host memory is held against its heap block";
    uintptr_t end = apparent_end(run.begin);
    if (run.end <= end || (!end && (run.end - run.begin <= SMALLEST_ROOM_BYTES || is_on_stack_or_static(run.begin))))
        return false;
    return allowance_take(call_place(call), check, end != 0, ALLOWANCE_BYTES / HEAP_SEARCHES_FOR_A_PLACE) &&
           (end || allowance_take(NOWHERE, check, 0, ALLOWANCE_BYTES / HEAP_SEARCHES));
}

void check_heap_block(struct call *call, struct run run, const char *parameter, struct object *holder)
{
    if (!kind_is_enabled(KIND_OUT_OF_BOUNDS) || tools_track_the_heap())
        return;
    if (!other_tools.heap_is_glibcs || !can_read_safely()) {
        note_unchecked(NOWHERE, NOWHERE, "host memory is not held against its heap block, as %s",
                       other_tools.heap_is_glibcs ? "process_vm_readv is not allowed here"
                                                  : "the allocator is not glibc's");
        return;
    }
    struct block block = is_worth_a_search(call, run) ? search(run.begin) : (struct block){0};
    if (!block.room.end || run.end <= block.room.end || search(run.begin).room.end != block.room.end)
        return;
    struct finding *finding =
        finding_at_call(call, KIND_OUT_OF_BOUNDS, block.is_sure ? SEVERITY_ERROR : SEVERITY_WARNING,
                        holder ? place_of_stack(holder->site->stack) : NOWHERE, "used");
    if (!finding)
        return;
    finding_rule(finding, "past-heap-block", FACT("parameter", parameter), FACT("bytes", run.end - run.begin),
                 FACT("address", (void *)block.room.begin), FACT("offset", run.begin - block.room.begin),
                 FACT("room", block.room.end - block.room.begin));
    finding_add_creation(finding, holder);
    finding_end(finding);
}
