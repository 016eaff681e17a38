/* The command streamer. Like a GPU, it shares the program's memory and is none of its threads. So it has no errno and
 * no thread-local storage, and makes its system calls itself. */
#include "tests/intel_gpu/gpu.h"
#include "tracer/os/arch.h"

#include <sched.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_COMMAND = 64, REGISTERS = 512, LAUNCH_NANOSECONDS = 2000000, STACK_BYTES = 1 << 16 };
enum { TYPE_MEMORY_INTERFACE = 0, TYPE_BLITTER = 2 };
enum { PIPELINE_SELECT = 0x6904, GPGPU_WALKER = 0x7105, PIPE_CONTROL = 0x7a00 };
enum {
    BATCH_END = 0x0a,
    FIRST_WITH_LENGTH = 0x10,
    MATH = 0x1a,
    SEMAPHORE_WAIT = 0x1c,
    STORE_DATA = 0x20,
    LOAD_REGISTER_IMMEDIATE = 0x22,
    STORE_REGISTER = 0x24,
    FLUSH = 0x26,
    LOAD_REGISTER_FROM_MEMORY = 0x29,
    LOAD_REGISTER_FROM_REGISTER = 0x2a,
    ATOMIC = 0x2f,
    BATCH_START = 0x31,
};
enum { TIMESTAMP = 0x358, CONTEXT_TIMESTAMP = 0x3a8, GENERAL_PURPOSE = 0x600 };

struct engine {
    uint64_t next, return_to, busy_until;
    union {
        uint32_t words[REGISTERS];
        uint64_t pairs[REGISTERS / 2];
    } registers;
};

static struct engine engines[RINGS];
static long owner, self;

uint64_t nanoseconds(void)
{
    struct timespec now = {0};
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0, 0, 0);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t ticks(void)
{
    return nanoseconds() / (1000000000 / TICKS_PER_SECOND);
}

void nap(void)
{
    system_call(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 200000}, 0, 0, 0, 0, 0);
}

/* Through the kernel, as a faulty program may have unmapped the memory. */
static bool transfer(long call, uint64_t address, void *data, uint64_t bytes)
{
    for (const struct buffer *buffer = &buffers[last_buffer]; buffer > buffers; buffer--) {
        uint64_t offset = GPU_ADDRESS(address) - buffer->gpu_address, size = buffer->bytes;
        if (!buffer->gpu_address || offset >= size)
            continue;
        struct iovec own = {data, smaller(bytes, size - offset)};
        struct iovec other = {(void *)(buffer->cpu_address + offset), own.iov_len};
        return system_call(call, self, (long)&own, 1, (long)&other, 1, 0) > 0;
    }
    return false;
}

static bool fetch(uint64_t address, void *data, uint64_t bytes)
{
    return transfer(SYS_process_vm_readv, address, data, bytes);
}

static void store(uint64_t address, uint64_t value, uint64_t bytes)
{
    transfer(SYS_process_vm_writev, address, &value, bytes);
}

static uint64_t pair(const uint32_t *words)
{
    return words[0] | (uint64_t)words[1] << 32;
}

static uint32_t *register_at(struct engine *engine, uint32_t offset)
{
    return &engine->registers.words[offset / 4 % REGISTERS];
}

/* The driver takes a timestamp of 1 for "not yet". */
static uint32_t read_register(struct engine *engine, uint32_t offset)
{
    offset %= 4 * REGISTERS;
    return offset == TIMESTAMP || offset == CONTEXT_TIMESTAMP ? (uint32_t)ticks() | 2 : *register_at(engine, offset);
}

static void write_after_work(uint32_t flags, uint64_t address, uint64_t value)
{
    enum { NOTHING = 0, WRITE_TIMESTAMP = 3 };
    unsigned operation = flags >> 14 & 3;
    if (operation != NOTHING)
        store(address, operation == WRITE_TIMESTAMP ? ticks() : value, sizeof value);
}

static void change_atomically(const uint32_t *command)
{
    enum { MOVE = 4, INCREMENT, DECREMENT, ADD_OPERAND };
    uint64_t value = 0, operand = command[3] | (uint64_t)command[5] << 32, bytes = command[0] >> 19 & 3 ? 8 : 4;
    unsigned operation = command[0] >> 8 & 31;
    fetch(pair(command + 1), &value, bytes);
    value += operation == ADD_OPERAND ? operand : (uint64_t)((operation == INCREMENT) - (operation == DECREMENT));
    store(pair(command + 1), operation == MOVE ? operand : value, bytes);
}

static void calculate(struct engine *engine, const uint32_t *steps, unsigned count)
{
    enum { LOAD_SOURCE = 0x80, SUM = 0x100, DIFFERENCE, BOTH, EITHER, STORE_RESULT = 0x180 };
    uint64_t sources[2] = {0}, result = 0, *general = &engine->registers.pairs[GENERAL_PURPOSE / 8];
    for (unsigned i = 0; i < count; i++) {
        unsigned operation = steps[i] >> 20, first = steps[i] >> 10 & 15, second = steps[i] & 15;
        uint64_t a = sources[0], b = sources[1];
        if (operation == LOAD_SOURCE)
            sources[first & 1] = general[second];
        else if (operation == STORE_RESULT)
            general[first] = result;
        else if (operation >= SUM && operation <= EITHER)
            result = (uint64_t[]){a + b, a - b, a & b, a | b}[operation - SUM];
    }
}

static bool semaphore_is_open(const uint32_t *command)
{
    uint32_t value = 0, wanted = command[1];
    bool polls_register = command[0] >> 16 & 1;
    if (polls_register || !fetch(pair(command + 2) & ~3ULL, &value, sizeof value))
        return true;
    bool above = value > wanted, below = value < wanted, same = value == wanted;
    return (bool[]){above, !below, below, !above, same, !same, true, true}[command[0] >> 12 & 7];
}

static void end_batch(struct engine *engine, struct ring *ring)
{
    engine->next = engine->return_to;
    engine->return_to = 0;
    ring->finished += !engine->next;
}

/* Those that neither jump nor wait. */
static void move_data(struct engine *engine, unsigned operation, const uint32_t *command, unsigned length)
{
    switch (operation) {
    case STORE_DATA:
        store(pair(command + 1) & ~3ULL, pair(command + 3), command[0] >> 21 & 1 ? 8 : 4);
        break;
    case LOAD_REGISTER_IMMEDIATE:
        for (unsigned i = 1; i + 1 < length; i += 2)
            *register_at(engine, command[i]) = command[i + 1];
        break;
    case STORE_REGISTER:
        store(pair(command + 2), read_register(engine, command[1]), 4);
        break;
    case LOAD_REGISTER_FROM_MEMORY:
        fetch(pair(command + 2), register_at(engine, command[1]), 4);
        break;
    case LOAD_REGISTER_FROM_REGISTER:
        *register_at(engine, command[2]) = read_register(engine, command[1]);
        break;
    case FLUSH:
        write_after_work(command[0], pair(command + 1) & ~7ULL, pair(command + 3));
        break;
    case ATOMIC:
        change_atomically(command);
        break;
    case MATH:
        calculate(engine, command + 1, length - 1);
        break;
    }
}

/* Carries out one command, unless the ring is empty or waits. */
static bool step(struct engine *engine, struct ring *ring)
{
    uint32_t command[LONGEST_COMMAND] = {0};
    if (ring->finished == ring->submitted || nanoseconds() < engine->busy_until)
        return false;
    if (!engine->next)
        engine->next = ring->batches[ring->finished % RING_DEPTH];
    if (!fetch(engine->next, command, sizeof command)) { /* a page fault */
        engine->return_to = 0;
        end_batch(engine, ring);
        return true;
    }
    unsigned type = command[0] >> 29, kind = command[0] >> 16, operation = command[0] >> 23;
    unsigned length = operation < FIRST_WITH_LENGTH || kind == PIPELINE_SELECT ? 1 : (command[0] & 255) + 2;
    if (operation == SEMAPHORE_WAIT && !semaphore_is_open(command))
        return false;
    engine->next += length * sizeof *command;
    if (operation == BATCH_END) {
        end_batch(engine, ring);
    } else if (operation == BATCH_START) {
        bool is_call = command[0] >> 22 & 1;
        engine->return_to = is_call ? engine->next : engine->return_to;
        engine->next = pair(command + 1);
    } else if (type == TYPE_MEMORY_INTERFACE) {
        move_data(engine, operation, command, smaller(length, LONGEST_COMMAND));
    } else if (kind == PIPE_CONTROL) {
        write_after_work(command[1], pair(command + 2) & ~3ULL, pair(command + 4));
    } else if (kind == GPGPU_WALKER || type == TYPE_BLITTER) {
        engine->busy_until = nanoseconds() + LAUNCH_NANOSECONDS;
    }
    return true;
}

static int stream(void *unused)
{
    (void)unused;
    self = system_call(SYS_getpid, 0, 0, 0, 0, 0, 0);
    system_call(SYS_close_range, 0, ~0U, 0, 0, 0, 0);
    while (system_call(SYS_getppid, 0, 0, 0, 0, 0, 0) == owner) {
        for (unsigned i = 0; i < RINGS; i++)
            while (step(&engines[i], &rings[i]))
                continue;
        nap();
    }
    return 0;
}

void streamer_start(void)
{
    static _Alignas(16) char stack[STACK_BYTES];
    owner = getpid();
    clone(stream, stack + sizeof stack, CLONE_VM, NULL);
}
