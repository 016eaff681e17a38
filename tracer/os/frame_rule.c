#include "tracer/os/frame_rule.h"

#include "tracer/os/lock.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libunwind.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)

/* A symbolic value is an address that cannot exist: its top bits say what it was computed from. */
#define SYMBOLIC (1ULL << 63)
#define LOADED (1ULL << 62)
enum { BASE_SHIFT = 56 };
#define ZERO_OFFSET (1ULL << 40)

static struct {
    __typeof__(unw_init_remote) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
    unw_addr_space_t space;
    unw_cursor_t cursor; /* too large for a small thread stack */
    struct lock lock;
    const char *missing;
} unwinder = {.missing = "xpusan had not started"};

static FORK_RESET int forks_under_way;

static unw_word_t symbolic(enum rule_base base)
{
    return SYMBOLIC | (unw_word_t)base << BASE_SHIFT | ZERO_OFFSET;
}

static struct rule_value decode(unw_word_t value)
{
    enum rule_base base = (value >> BASE_SHIFT) & 3;
    int64_t offset = (int64_t)((value & ~LOADED) - symbolic(base));
    if (offset != (int32_t)offset || !(value & SYMBOLIC))
        return (struct rule_value){0};
    return (struct rule_value){.offset = (int32_t)offset, .base = base, .load = (value & LOADED) != 0};
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write, void *ip)
{
    (void)space, (void)ip;
    if (write)
        return -UNW_EINVAL;
    if (address & SYMBOLIC)
        *value = address & LOADED ? symbolic(BASE_UNKNOWN) : address | LOADED;
    else
        *value = *(const unw_word_t *)address; /* the unwind tables themselves */
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write, void *ip)
{
    (void)space;
    if (write)
        return -UNW_EINVAL;
    if (number == UNWINDER_IP)
        *value = (unw_word_t)ip;
    else if (number == UNWINDER_LINK)
        *value = symbolic(BASE_LINK);
    else
        *value = symbolic(number == UNWINDER_SP ? BASE_SP : number == UNWINDER_BP ? BASE_BP : BASE_UNKNOWN);
    return 0;
}

/* .eh_frame_hdr as every linker writes it: a sorted table of where the functions start, relative to itself. */
struct function_table {
    uint8_t version, frames_encoding, count_encoding, row_encoding;
    uint32_t frames, count;
    struct {
        int32_t start, description;
    } rows[];
};

static const struct function_table *function_table_at(uintptr_t address)
{
    enum { FOUR_BYTES = 0x03, SIZE_MASK = 0x07, FOUR_BYTES_FROM_TABLE = 0x3b };
    struct dl_find_object found;
    const struct function_table *table = _dl_find_object((void *)address, &found) == 0 ? found.dlfo_eh_frame : NULL;
    bool is_usual = table && table->version == 1 && (table->frames_encoding & SIZE_MASK) == FOUR_BYTES &&
                    table->count_encoding == FOUR_BYTES && table->row_encoding == FOUR_BYTES_FROM_TABLE;
    return is_usual ? table : NULL;
}

uintptr_t function_start(uintptr_t return_address)
{
    const struct function_table *table = function_table_at(return_address - 1);
    uint32_t low = 0, high = table ? table->count : 0;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((uintptr_t)table + table->rows[middle].start < return_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uintptr_t)table + table->rows[low - 1].start : 0;
}

/* Never answers UNW_ENOINFO, on which libunwind would guess. */
static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info, int need_rules, void *ip)
{
    const struct function_table *functions = function_table_at(address);
    if (!functions)
        return -UNW_EINVAL;
    unw_dyn_info_t table = {
        .start_ip = address,
        .end_ip = address + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = (unw_word_t)functions,
                  .table_len = functions->count,
                  .table_data = (unw_word_t)functions->rows},
    };
    return unwinder.search_table(space, address, &table, info, need_rules, ip) < 0 ? -UNW_EINVAL : 0;
}

static void forget_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *ip)
{
    (void)space, (void)info, (void)ip;
}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *ip)
{
    (void)space, (void)list, (void)ip;
    return -UNW_ENOINFO;
}

/* Its first use makes libunwind open a pipe, which only its local stack walk needs. */
static void initialize_without_pipe(void)
{
    int next_free[2] = {-1, -1};
    if (SYSTEM(pipe2, next_free, O_CLOEXEC) == 0) {
        SYSTEM(close, next_free[0]);
        SYSTEM(close, next_free[1]);
    }
    unwinder.init(&unwinder.cursor, unwinder.space, NULL);
    struct stat ends[2] = {0};
    if (SYSTEM(fstat, next_free[0], &ends[0]) == 0 && SYSTEM(fstat, next_free[1], &ends[1]) == 0 &&
        S_ISFIFO(ends[0].st_mode) && ends[0].st_ino == ends[1].st_ino) {
        SYSTEM(close, next_free[0]);
        SYSTEM(close, next_free[1]);
    }
}

void frame_rules_start(void)
{
    static unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                        .put_unwind_info = forget_procedure,
                                        .get_dyn_info_list_addr = find_generated_code,
                                        .access_mem = access_memory,
                                        .access_reg = access_register};
    /* In a namespace of its own, its _Unwind_* do not replace libgcc's, its liblzma does not stand in for the
     * version that the program brings, and its mutexes do not pass our hooks. */
    void *library = dlmopen(LM_ID_NEWLM, UNWINDER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    unwinder.missing = UNWINDER_LIBRARY " could not be loaded (Debian's libunwind8)";
    if (!library) {
        dlerror();
        return;
    }
    __typeof__(unw_create_addr_space) *create_space = dlsym(library, SYMBOL(unw_create_addr_space));
    unwinder.init = dlsym(library, SYMBOL(unw_init_remote));
    unwinder.step = dlsym(library, SYMBOL(unw_step));
    unwinder.get_register = dlsym(library, SYMBOL(unw_get_reg));
    unwinder.search_table = dlsym(library, SYMBOL(UNW_OBJ(dwarf_search_unwind_table)));
    if (!create_space || !unwinder.init || !unwinder.step || !unwinder.get_register || !unwinder.search_table ||
        !(unwinder.space = create_space(&accessors, 0)))
        return;
    initialize_without_pipe();
    STORE(unwinder.missing, NULL);
}

/* The lock cannot be kept: a later fork handler may want a mutex whose holder is taking a stack. */
void frame_rules_before_fork(void)
{
    ADD(forks_under_way, 1);
    if (interrupts_own_work())
        return;
    lock_take(&unwinder.lock);
    lock_drop(&unwinder.lock);
}

void frame_rules_after_fork(bool in_child)
{
    if (!in_child)
        ADD(forks_under_way, -1);
    else if (unwinder.lock.held)
        unwinder.missing = "the process forked while another thread was inside libunwind";
}

static void lock_between_forks(void)
{
    enum { MOST_NAPS = 20, NAP_NANOSECONDS = 1000000 };
    lock_take(&unwinder.lock);
    for (unsigned naps = 0; LOAD(forks_under_way) && naps < MOST_NAPS; naps++) {
        lock_drop(&unwinder.lock);
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
        lock_take(&unwinder.lock);
    }
}

const char *frame_rules_missing(void)
{
    return LOAD(unwinder.missing);
}

static struct rule_value register_after_step(unw_regnum_t number)
{
    unw_word_t value;
    return unwinder.get_register(&unwinder.cursor, number, &value) == 0 ? decode(value) : (struct rule_value){0};
}

struct frame_rule frame_rule_for(uintptr_t return_address)
{
    struct frame_rule rule = {0};
    if (frame_rules_missing())
        return rule;
    lock_between_forks();
    tell_valgrind(TOOL_BE_QUIET, NULL, 0); /* Helgrind sees neither our lock nor libunwind's */
    void *inside_call = (void *)(return_address - 1);
    if (unwinder.init(&unwinder.cursor, unwinder.space, inside_call) == 0 && unwinder.step(&unwinder.cursor) > 0) {
        rule.sp = register_after_step(UNWINDER_SP);
        rule.bp = register_after_step(UNWINDER_BP);
        rule.ip = register_after_step(UNW_REG_IP);
    }
    tell_valgrind(TOOL_SPEAK, NULL, 0);
    lock_drop(&unwinder.lock);
    return rule;
}
