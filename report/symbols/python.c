#include "report/symbols/python.h"

#include "report/base/files.h"
#include "report/symbols/ownership.h"
#include "report/symbols/python_scope.h"

#include <stdlib.h>
#include <string.h>

/* Python's convention for the name of what was not read from a file. */
static bool has_no_file(const struct frame *frame)
{
    return frame->language == LANGUAGE_PYTHON && *frame->file == '<';
}

static bool is_frozen(const struct frame *frame)
{
    return has_no_file(frame) && starts_with(frame->file, "<frozen ");
}

/* By the landmark that Python itself looks for. */
static bool is_standard_library(const char *folder)
{
    return is_regular_file(format("%s/os.py", folder)) && is_regular_file(format("%s/encodings/__init__.py", folder));
}

/* The few lines with which pip starts a package's command, such as bin/pytest. */
static bool is_installed_command(const char *file)
{
    enum { LARGEST_COMMAND = 1024 };
    struct bytes text;
    if (strcmp(base_name(folder_of(file)), "bin") != 0 || !is_regular_file(file) ||
        !read_file(file, LARGEST_COMMAND, &text))
        return false;
    bool is_generated = strstr(text.data, "sys.argv[0] = ") && strstr(text.data, "sys.exit(");
    free(text.data);
    return is_generated;
}

static bool belongs_to_python(const char *file)
{
    return *file == '/' && (enclosing(file, is_standard_library) || is_installed_command(file));
}

struct frame python_frame(const char *function, const char *file, int line, const char *folder)
{
    static struct table places;
    struct frame frame = {.language = LANGUAGE_PYTHON, .function = function, .file = file, .line = line};
    if (has_no_file(&frame)) {
        frame.system = true;
        return frame;
    }
    if (*file != '/' && folder && is_regular_file(format("%s/%s", folder, file)))
        frame.file = format("%s/%s", folder, file);
    struct frame *place = table_get(&places, (uintptr_t)frame.file);
    if (!place) {
        table_put(&places, (uintptr_t)frame.file, place = allocate(sizeof *place));
        *place = frame;
        classify_frame(place, false);
        place->system |= belongs_to_python(place->file);
    }
    frame.file = place->file;
    frame.system = place->system;
    frame.project_file = place->system ? NULL : place->project_file;
    frame.class_name = place->system ? NULL : python_class_of(&frame);
    return frame;
}

/* <stdin>, <python-input-3>, <ipython-input-3-4f2a>, <cell 3>, <console>, <doctest sum[0]>. */
static bool was_typed(const char *file)
{
    static const char *const signs[] = {"<stdin", "-input-", "<input", "<cell", "<console", "<doctest ", UNNAMED_CODE};
    for (size_t i = 0; i < LENGTH_OF(signs); i++)
        if (strcasestr(file, signs[i]))
            return true;
    return false;
}

static bool equal_but_for_numbers(const char *a, const char *b)
{
    do {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
    } while (*a == *b && *a && a++ && b++);
    return *a == *b;
}

/* Libraries generate functions, as pyopencl does for each kernel and dataclasses for each class. Their text has run
 * to its end before they are called, while a script's, such as that of `python -c`, is still running. */
static bool is_part_of_script(const struct frame *frame, const struct frame *end)
{
    for (const struct frame *caller = frame; caller < end; caller++) {
        if (caller->language != LANGUAGE_PYTHON)
            continue;
        if (strcmp(caller->function, "<module>") == 0 && equal_but_for_numbers(caller->file, frame->file))
            return true;
    }
    return false;
}

/* xdist and multiprocessing start their workers with `python -c`. Returns where such a script's frames begin, or `end`:
 * it has called a library, and that has called the user's file. */
static struct frame *launcher_in(struct frame *frames, struct frame *end)
{
    struct frame *launcher = NULL;
    for (struct frame *frame = end; frame-- > frames;) {
        if (frame->language != LANGUAGE_PYTHON || has_no_file(frame))
            continue;
        if (!frame->system)
            return launcher ? launcher : end;
        launcher = launcher ? launcher : frame;
    }
    return end;
}

static void classify_code_without_file(struct backtrace *trace)
{
    struct frame *frames = trace->frames.items, *end = frames + trace->frames.count;
    const struct frame *launcher = launcher_in(frames, end);
    foreach (frame, &trace->frames)
        if (has_no_file(frame) && !is_frozen(frame))
            frame->system = !was_typed(frame->file) && !(frame < launcher && is_part_of_script(frame, launcher));
    /* A script's function may run on another thread, or at exit. */
    bool has_own = own_frame(trace) != NULL;
    foreach (frame, &trace->frames)
        if (!has_own && has_no_file(frame) && strcmp(frame->file, "<string>") == 0)
            frame->system = false;
}

static bool is_cpythons_source(const char *file)
{
    return strstr(file, "Objects/") || strstr(file, "Python/") || strstr(file, "Modules/") || strstr(file, "Include/");
}

/* A program that has CPython linked into it shares its module with the interpreter. Without debug information, all of
 * it that Python has called passes for the interpreter. */
static void classify_linked_interpreter(struct backtrace *trace)
{
    const struct frame *end = trace->frames.items + trace->frames.count, *evaluator = NULL;
    foreach (frame, &trace->frames)
        if (frame->language == LANGUAGE_PYTHON && frame + 1 < end && !frame[1].language)
            evaluator = frame + 1;
    foreach (frame, &trace->frames) {
        if (!evaluator || frame->language || frame->module != evaluator->module)
            continue;
        const char *name = frame->function ? frame->function + (*frame->function == '_') : "";
        if (frame->file ? is_cpythons_source(frame->file) : frame <= evaluator || starts_with(name, "Py")) {
            frame->plumbing = frame->system = true;
            frame->project_file = NULL;
        }
    }
}

void classify_python_stack(struct backtrace *trace)
{
    if (!has_python_frames(trace))
        return;
    classify_linked_interpreter(trace);
    classify_code_without_file(trace);
}
