#include "interpose/python/code.h"

#include "interpose/python/objects.h"
#include "tracer/events/stacks.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { LONGEST_FUNCTION = 512 };

uintptr_t code_epoch;
static FORK_RESET struct lock lock;
static FORK_RESET struct map known_code; /* to a map of its own for each, from offsets to the ids of source lines */
static void (*free_code)(void *code);

static uintptr_t type_of(const struct python_layout *layout, uintptr_t object)
{
    return FIELD(uintptr_t, object, layout->object_bytes - sizeof(void *));
}

bool is_code_object(const struct python_layout *layout, uintptr_t object)
{
    if (!system_can_read((void *)object, layout->object_bytes))
        return false;
    const char **name = &FIELD(const char *, type_of(layout, object), layout->object_bytes + TYPE_NAME);
    return system_can_read(name, sizeof *name) && system_can_read(*name, sizeof "code") && !strcmp(*name, "code");
}

/* The interpreter calls this in place of its own function. */
static void forget_and_free_code(void *code)
{
    lock_take(&lock);
    struct map *lines = map_find(&known_code, (uintptr_t)code);
    if (lines) {
        map_remove(&known_code, (uintptr_t)code, lines);
        map_clear(lines);
        arena_free(lines, sizeof *lines);
        ADD(code_epoch, 1);
    }
    lock_drop(&lock);
    free_code(code);
}

/* Nothing in a code object tells it from an earlier one at its address, short of comparing all of its text each time.
 * So we have ourselves told when one is freed. */
static void hook_frees(const struct python_layout *layout, uintptr_t code)
{
    static uintptr_t hooked_type;
    uintptr_t type = type_of(layout, code);
    void (**slot)(void *) = &FIELD(__typeof__(free_code), type, layout->object_bytes + TYPE_DEALLOC);
    /* Another tool may have put itself in front of us since. A library that is loaded anew has its own function. */
    if (type == hooked_type && *slot != free_code)
        return;
    hooked_type = type;
    free_code = *slot;
    STORE(*slot, forget_and_free_code);
}

/* A program may generate code for ever, under ever new names. What has no file gets a smaller share, so that it does
 * not crowd out what has one. */
static struct record_frame frame_within_limits(const struct source_line *line)
{
    static unsigned in_files, generated;
    struct record_frame frame = source_frame(line, false);
    if (frame.module)
        return frame;
    bool has_file = SYSTEM(faccessat, AT_FDCWD, line->file, 0) == 0;
    if (has_file ? in_files < MOST_PYTHON_LINES : generated < MOST_GENERATED_PYTHON_LINES) {
        ++*(has_file ? &in_files : &generated);
        return source_frame(line, true);
    }
    stacks_note("Python code made calls from so many different lines that later ones are shown as " UNNAMED_CODE);
    return source_frame(&(struct source_line){LANGUAGE_PYTHON, 0, "?", UNNAMED_CODE}, true);
}

static struct record_frame read_frame(const struct python_layout *layout, uintptr_t code, intptr_t offset)
{
    static char file[PATH_MAX], function[LONGEST_FUNCTION]; /* guarded by the lock */
    int line = python_line_at(layout, code, offset);
    if (line <= 0 && !FIELD(int, code, layout->code_first_line))
        return (struct record_frame){0};
    python_copy_text(layout, FIELD(uintptr_t, code, layout->code_file), file, sizeof file);
    python_copy_text(layout, FIELD(uintptr_t, code, layout->code_name), function, sizeof function);
    return frame_within_limits(&(struct source_line){LANGUAGE_PYTHON, line > 0 ? line : 0, function, file});
}

struct record_frame code_frame(const struct python_layout *layout, uintptr_t code, intptr_t offset)
{
    lock_take(&lock);
    struct map *lines = map_find(&known_code, code);
    if (!lines) {
        hook_frees(layout, code);
        map_add(&known_code, code, lines = arena_alloc(sizeof *lines));
    }
    struct record_frame frame = {(uintptr_t)map_find(lines, offset), SOURCE_LINE_MODULE};
    if (!frame.offset && (frame = read_frame(layout, code, offset)).offset)
        map_add(lines, offset, (void *)(uintptr_t)frame.offset);
    lock_drop(&lock);
    return frame;
}
