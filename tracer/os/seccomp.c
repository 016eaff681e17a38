#include "tracer/os/seccomp.h"

#include "tracer/os/arena.h"
#include "tracer/os/system.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

struct filter {
    const struct filter *older;
    unsigned length;
    struct sock_filter code[];
};

const struct filter *seccomp_filters;

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static bool compare(unsigned operation, uint32_t a, uint32_t b)
{
    return operation == BPF_JEQ ? a == b : operation == BPF_JGT ? a > b : operation == BPF_JGE ? a >= b : a & b;
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *call, const uint32_t *memory)
{
    uint32_t word = BPF_MODE(step.code) == BPF_LEN ? sizeof *call : step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof word)
        memcpy(&word, (const char *)call + step.k, sizeof word);
    return BPF_MODE(step.code) == BPF_MEM ? memory[step.k % BPF_MEMWORDS] : word;
}

static uint32_t verdict_on(const struct seccomp_data *call, const struct filter *filter)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < filter->length; at++) {
        struct sock_filter step = filter->code[at];
        unsigned class = BPF_CLASS(step.code), operation = BPF_OP(step.code);
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        if (class == BPF_RET)
            return BPF_RVAL(step.code) == BPF_A ? a : step.k;
        if (class == BPF_LD || class == BPF_LDX)
            *(class == BPF_LD ? &a : &x) = load(step, call, memory);
        else if (class == BPF_ST || class == BPF_STX)
            memory[step.k % BPF_MEMWORDS] = class == BPF_ST ? a : x;
        else if (class == BPF_ALU)
            a = calculate(operation, a, operand);
        else if (class == BPF_JMP)
            at += operation == BPF_JA ? step.k : compare(operation, a, operand) ? step.jt : step.jf;
        else if (BPF_MISCOP(step.code) == BPF_TAX)
            x = a;
        else
            a = x;
    }
    return SECCOMP_RET_KILL;
}

static bool allows(const struct filter *filter, struct seccomp_data call)
{
    call.arch = OWN_AUDIT_ARCH;
    uint32_t action = verdict_on(&call, filter) & ~SECCOMP_RET_DATA;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

struct filter *seccomp_copy(const struct sock_fprog *program)
{
    if (!program)
        return arena_alloc(sizeof(struct filter));
    if (!system_can_read(program, sizeof *program) ||
        !system_can_read(program->filter, program->len * sizeof *program->filter))
        return NULL;
    struct filter *filter = arena_alloc(sizeof *filter + program->len * sizeof *filter->code);
    filter->length = program->len;
    memcpy(filter->code, program->filter, filter->length * sizeof *filter->code);
    return filter;
}

void seccomp_obey(struct filter *filter)
{
    filter->older = LOAD(seccomp_filters);
    while (!__atomic_compare_exchange_n(&seccomp_filters, &filter->older, filter, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        continue;
}

/* libunwind makes some of these too. */
bool seccomp_allows_checks(const struct filter *filter)
{
    static const struct seccomp_data needed[] = {
        {SYS_mmap, .args = {0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
        {SYS_rt_sigprocmask, .args = {SIG_SETMASK}},
        {SYS_rt_sigprocmask, .args = {-1}},
        {.nr = SYS_getpid},
        {.nr = SYS_gettid},
    };
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!allows(filter, needed[i]))
            return false;
    return true;
}

long seccomp_call_if_allowed(long number, long a, long b, long c, long d, long e, long f)
{
    for (const struct filter *filter = LOAD(seccomp_filters); filter; filter = filter->older)
        if (!allows(filter, (struct seccomp_data){.nr = (int)number, .args = {a, b, c, d, e, f}}))
            return -EPERM;
    return system_call(number, a, b, c, d, e, f);
}
