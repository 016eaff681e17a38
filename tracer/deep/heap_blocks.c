/* glibc puts two words in front of each block, and the second is its size. The program's data can look the same, so a
 * block counts only if all sizes from the start of its heap to the end add up. Other threads change the heap meanwhile,
 * so the kernel does the reading, and two searches must agree. */
#include "tracer/deep/heap_blocks.h"

#include "tracer/checks/describe.h"
#include "tracer/deep/allowance.h"
#include "tracer/limits.h"
#include "tracer/os/mappings.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/uio.h>

enum { IS_AFTER_USED = 1, IS_MAPPED = 2, FLAGS = 7, HEADER_BYTES = 16, SMALLEST_ROOM_BYTES = 24 };
enum { THREAD_HEAP_BYTES = 64 << 20, NEARBY_STACK_BYTES = 1 << 20, WINDOW_BYTES = 2 * PAGE_BYTES };

struct header {
    uint64_t in_front, size; /* the first is the padding of a block that has a mapping of its own */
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

/* The test that free makes. */
static struct run mapped_room(uintptr_t chunk, struct header header)
{
    uint64_t size = header.size & ~(uint64_t)FLAGS;
    bool is_mapped = (header.size & FLAGS) == IS_MAPPED && size && size < UINT64_C(1) << 46 &&
                     header.in_front <= chunk && ((chunk - header.in_front) | (chunk + size)) % PAGE_BYTES == 0;
    return is_mapped ? (struct run){chunk + HEADER_BYTES, chunk + size} : (struct run){0};
}

/* Whether the nearest header of that kind in front of the bytes ends among them. */
static bool seems_to_leave_mapped_block(struct run run)
{
    struct header header = header_at(run.begin - HEADER_BYTES);
    struct run room = mapped_room(run.begin - HEADER_BYTES, header);
    uintptr_t page = run.begin & -(uintptr_t)PAGE_BYTES;
    for (unsigned left = SEARCHED_HEAP_PAGES; !room.end && left-- && read_safely(&header, page, sizeof header);
         page -= PAGE_BYTES)
        room = header.in_front ? room : mapped_room(page, header);
    return room.end > run.begin && room.end < run.end;
}

struct census {
    uintptr_t address, next; /* what is looked for, and where the last block ends */
    struct run room;
    unsigned blocks, bytes; /* they wrap around, as glibc's do */
};

/* A page that is not in memory has no header, and reading it would bring it in. */
static void count_blocks(struct census *census, struct run mapping)
{
    enum { BATCH_PAGES = 1024 };
    const size_t page_bytes = system_page_bytes();
    unsigned char is_resident[BATCH_PAGES] = {0};
    for (uintptr_t first; (first = larger(census->next, mapping.begin)) < mapping.end;) {
        mapping.begin = smaller(mapping.end, first + BATCH_PAGES * page_bytes);
        if (SYSTEM(mincore, first, mapping.begin - first, is_resident) != 0)
            return;
        for (uintptr_t page = first; page < mapping.begin; page = larger(page + page_bytes, census->next)) {
            struct header header = is_resident[(page - first) / page_bytes] & 1 ? header_at(page) : (struct header){0};
            struct run room = header.in_front ? (struct run){0} : mapped_room(page, header);
            if (!room.end)
                continue;
            census->blocks++;
            census->bytes += room.end - page;
            census->next = round_up(room.end, page_bytes);
            if (census->address >= room.begin && census->address < room.end)
                census->room = room;
        }
    }
}

/* Its successor is missing before glibc 2.33. */
struct mallinfo old_mallinfo(void) __asm__("mallinfo");

/* Nothing links the blocks that have a mapping of their own, but glibc knows their number and their total size. */
static struct run search_mappings(struct call *call, struct run run)
{
    if (!seems_to_leave_mapped_block(run))
        return (struct run){0};
    struct census census = {.address = run.begin};
    system_mapping_list mappings = system_mappings();
    ARRAY_EACH (mapping, mappings)
        if (mapping->is_writable && !mapping->has_name)
            count_blocks(&census, (struct run){mapping->begin, mapping->end});
    ARRAY_FREE(mappings);
    struct mallinfo known = old_mallinfo();
    if (census.blocks != (unsigned)known.hblks || census.bytes != (unsigned)known.hblkhd) {
        note_unchecked(call_place(call), NOWHERE,
                       "host memory was not held against what looks like its heap block, as the sizes of glibc's large "
                       "blocks do not add up");
        return (struct run){0};
    }
    /* An aligned block has a second header, in front of its first byte. */
    bool is_aligned = mapped_room(run.begin - HEADER_BYTES, header_at(run.begin - HEADER_BYTES)).end == census.room.end;
    return is_aligned && census.room.end ? (struct run){run.begin, census.room.end} : census.room;
}

/* Empty if no block was found. */
static struct run search(struct call *call, struct run run)
{
    const struct run main_heap = {main_heap_start(), SYSTEM(brk, 0)};
    if (run.begin >= main_heap.begin && run.begin < main_heap.end)
        return walk(main_heap, run.begin);
    struct run room = search_thread_heap(run.begin);
    return room.end ? room : search_mappings(call, run);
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
    struct run room = is_worth_a_search(call, run) ? search(call, run) : (struct run){0};
    if (!room.end || run.end <= room.end || search(call, run).end != room.end)
        return;
    struct finding *finding = finding_at_call(call, KIND_OUT_OF_BOUNDS, SEVERITY_ERROR,
                                              holder ? place_of_stack(holder->site->stack) : NOWHERE, "used");
    if (!finding)
        return;
    finding_rule(finding, "past-heap-block", FACT("parameter", parameter), FACT("bytes", run.end - run.begin),
                 FACT("address", (void *)room.begin), FACT("offset", run.begin - room.begin),
                 FACT("room", room.end - room.begin));
    finding_add_creation(finding, holder);
    finding_end(finding);
}
