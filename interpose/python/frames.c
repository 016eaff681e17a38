/* Puts the calling thread's Python frames among its native ones.
 *
 * Only a thread itself changes its frames, and they keep their code alive, so it may read them with or without the
 * GIL. A capture hashes the instruction of each, and finds the whole stack by that in the thread's cache.
 * Names, lines and places among the native frames are worked out only when that fails. */
#include "interpose/python/code.h"
#include "interpose/python/interpreter.h"
#include "tracer/events/stacks.h"
#include "tracer/os/frame_rule.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

/* The frames from `frame` up to `end`, and the cframe of the first. */
struct frame_list {
    uintptr_t frame, end, cframe;
};

/* The thread that finalizes Python frees the other threads' states. It has the GIL, except in calls that drop it. */
static bool may_have_lost_state(const struct interpreter *python, const struct thread *thread, const void *state)
{
    return unlikely(python->is_finalizing()) && thread->system_id != process.pid &&
           python->running_thread_state() != state;
}

ALWAYS_INLINE struct frame_list own_frames(const struct interpreter *python, const struct thread *thread)
{
    const struct python_layout *layout = &python->layout;
    const void *state = python->own_thread_state();
    if (!state || may_have_lost_state(python, thread, state))
        return (struct frame_list){0};
    struct frame_list list = {layout->thread_frame ? FIELD(uintptr_t, state, layout->thread_frame) : 0,
                              layout->thread_base ? FIELD(uintptr_t, state, layout->thread_base) : 0,
                              layout->thread_cframe ? FIELD(uintptr_t, state, layout->thread_cframe) : 0};
    /* Frames and code outlive the state, so these pointers are good if it was still there when they were read. */
    if (may_have_lost_state(python, thread, state))
        return (struct frame_list){0};
    if (!layout->thread_frame && list.cframe)
        list.frame = FIELD(uintptr_t, list.cframe, layout->cframe_frame);
    return list;
}

/* Less work than hash_word, as this is most of what a Python frame costs. */
ALWAYS_INLINE uint64_t stir(uint64_t hash, uint64_t word)
{
    hash = (hash + word) * 0x9e3779b97f4a7c15U;
    return hash << 32 | hash >> 32;
}

/* A position that points into a code object also says which one it is. */
ALWAYS_INLINE uint64_t hash_frames(const struct python_layout *layout, uintptr_t frame, uint64_t hash)
{
    size_t previous = layout->frame_previous, position = layout->frame_position;
    unsigned left = MOST_SOURCE_FRAMES;
    if (likely(layout->code_instructions && !layout->code_copies)) {
#pragma GCC unroll 4
        for (; left && frame; left--, frame = FIELD(uintptr_t, frame, previous))
            hash = stir(hash, FIELD(uintptr_t, frame, position));
        return hash;
    }
    uint64_t mask = layout->code_instructions ? UINT64_MAX : UINT32_MAX;
    for (; left && frame; left--, frame = FIELD(uintptr_t, frame, previous))
        hash = stir(stir(hash, FIELD(uintptr_t, frame, layout->frame_code)), FIELD(uint64_t, frame, position) & mask);
    return hash;
}

static uintptr_t code_of(const struct python_layout *layout, uintptr_t frame)
{
    return FIELD(uintptr_t, frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAG_BITS;
}

static bool has_code(const struct python_layout *layout, uintptr_t frame)
{
    return !layout->frame_owner || FIELD(char, frame, layout->frame_owner) < OWNED_BY_EVALUATOR;
}

/* Another thread may replace the list of copies by a longer one, and free the old. */
static uintptr_t own_copy_of_instructions(const struct python_layout *layout, uintptr_t code, int index)
{
    uintptr_t *copies, copy;
    do {
        copies = LOAD(FIELD(uintptr_t *, code, layout->code_copies));
        copy = LOAD(copies[1 + index]);
    } while (copies != LOAD(FIELD(uintptr_t *, code, layout->code_copies)));
    return copy;
}

static intptr_t offset_in_code(const struct python_layout *layout, uintptr_t frame)
{
    if (!layout->code_instructions)
        return (intptr_t)FIELD(int, frame, layout->frame_position) * (layout->minor == 9 ? 1 : INSTRUCTION_BYTES);
    uintptr_t code = code_of(layout, frame);
    int copy = layout->code_copies ? FIELD(int, frame, layout->frame_copy) : 0;
    uintptr_t first = copy ? own_copy_of_instructions(layout, code, copy) : code + layout->code_instructions;
    return (intptr_t)(FIELD(uintptr_t, frame, layout->frame_position) - first);
}

/* Too large for a small thread stack. */
struct mixture {
    struct python_frame {
        struct record_frame frame;
        uintptr_t anchor; /* a variable of the evaluator's call that runs it, or 0 */
    } python[MOST_SOURCE_FRAMES];
    struct frame_extent native[STACK_DEPTH];
    struct record_frame mixed[STACK_DEPTH + MOST_SOURCE_FRAMES];
};

static unsigned read_frames(const struct python_layout *layout, struct frame_list list, struct python_frame *frames)
{
    unsigned count = 0, anchored = 0;
    for (unsigned left = MOST_SOURCE_FRAMES; left && list.frame && list.frame != list.end; left--) {
        uintptr_t frame = list.frame;
        list.frame = FIELD(uintptr_t, frame, layout->frame_previous);
        if (!has_code(layout, frame)) {
            while (anchored < count)
                frames[anchored++].anchor = frame;
            continue;
        }
        frames[count] = (struct python_frame){code_frame(layout, code_of(layout, frame), offset_in_code(layout, frame)),
                                              list.cframe};
        count += frames[count].frame.module != 0;
        bool is_entry = !layout->frame_owner && (!layout->frame_is_entry || FIELD(bool, frame, layout->frame_is_entry));
        if (is_entry && list.cframe)
            list.cframe = FIELD(uintptr_t, list.cframe, layout->cframe_previous);
    }
    return count;
}

/* A Python frame goes just inside the evaluator's call that runs it. That is known by an address where it can be, as a
 * compiler splits the evaluator into several functions. Frames whose call the native stack does not reach go last. */
static RARELY_CALLED struct stack *mix(const struct interpreter *python, struct frame_list list, struct stack *native)
{
    struct mixture *work = arena_alloc(sizeof *work);
    const struct python_frame *next = work->python, *end = next + read_frames(&python->layout, list, work->python);
    unsigned extents = unwind_extents(work->native, native->depth), depth = 0;
    for (unsigned i = 0; i < native->depth; i++) {
        const struct frame_extent *call = &work->native[i];
        while (i < extents && next < end && call->low <= next->anchor && next->anchor < call->high)
            work->mixed[depth++] = next++->frame;
        if (i < extents && next < end && !next->anchor && function_start(call->ip) == python->evaluator)
            work->mixed[depth++] = next++->frame;
        work->mixed[depth++] = native->frames[i];
    }
    while (next < end)
        work->mixed[depth++] = next++->frame;
    struct stack *stack = stack_mix(native, work->mixed, depth, python->module);
    arena_free(work, sizeof *work);
    return stack;
}

/* A build may differ from the release whose number it has. Until one frame has proved right, nothing is read untried. */
static RARELY_CALLED bool try_layout(struct interpreter *python, const struct thread *thread)
{
    const struct python_layout *layout = &python->layout;
    const void *state = python->own_thread_state();
    if (!state || may_have_lost_state(python, thread, state))
        return false;
    bool is_right =
        layout->thread_frame || system_can_read(FIELD(void *, state, layout->thread_cframe), sizeof(void *));
    struct frame_list list = is_right ? own_frames(python, thread) : (struct frame_list){0};
    if (is_right && (!list.frame || list.frame == list.end))
        return false;
    is_right = is_right && system_can_read((void *)list.frame, layout->frame_position);
    if (is_right && !has_code(layout, list.frame))
        return false;
    if (is_right && is_code_object(layout, code_of(layout, list.frame)))
        STORE(python->has_been_tried, true);
    else
        interpreter_give_up("this build of Python is not laid out as its version is");
    return python->has_been_tried;
}

static RARELY_CALLED void empty_cache(struct thread *thread, uintptr_t epoch)
{
    static uintptr_t checked_in;
    uintptr_t modules = LOAD(unwind_epoch);
    if (LOAD(checked_in) != modules)
        interpreter_forget_if_unloaded();
    STORE(checked_in, modules);
    map_clear(&thread->mixed_stacks);
    thread->mixed_epoch = epoch;
}

static struct stack *add_python_frames(struct stack *native)
{
    struct thread *thread = current_thread;
    uintptr_t epoch = LOAD(code_epoch) + LOAD(unwind_epoch) + process.generation; /* each only grows */
    if (unlikely(thread->mixed_epoch != epoch || thread->mixed_stacks.count == THREAD_CACHED_PYTHON_STACKS))
        empty_cache(thread, epoch);
    struct interpreter *python = LOAD(interpreter);
    if (unlikely(!python) || (unlikely(!LOAD(python->has_been_tried)) && !try_layout(python, thread)))
        return native;
    struct frame_list list = own_frames(python, thread);
    if (!list.frame || list.frame == list.end)
        return native;
    uint64_t hash = hash_frames(&python->layout, list.frame, stir(0, (uintptr_t)native));
    struct stack *stack = map_find(&thread->mixed_stacks, hash);
    if (unlikely(!stack))
        map_add(&thread->mixed_stacks, hash, stack = mix(python, list, native));
    return stack;
}

/* For a program that loads Python as a library, later on. */
static void look_in_new_code(uintptr_t address)
{
    if (interpreter_look_in(address))
        stacks_mix_with(add_python_frames);
}

__attribute__((constructor)) static void look_for_python(void)
{
    unwind_observer = look_in_new_code;
    if (interpreter_look_everywhere())
        stacks_mix_with(add_python_frames);
}
