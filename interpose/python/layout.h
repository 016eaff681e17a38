/* Where each version of CPython keeps what a stack needs, so that the build needs none of Python's headers.
 * tests/programs/python/layout.c holds these numbers to the headers, and prints the row for a new version. */
#ifndef INTERPOSE_PYTHON_LAYOUT_H
#define INTERPOSE_PYTHON_LAYOUT_H
#include "tracer/os/compiler.h"

/* Offsets in bytes, named after the structure that they are in. Those that a version lacks are 0, unless a comment
 * says which versions have them. */
struct python_layout {
    unsigned minor;
    bool is_free_threaded;
    uint16_t object_bytes; /* the head of all objects, which ends in the type */

    uint16_t thread_frame;                  /* the innermost frame. If 0, the innermost cframe has it */
    uint16_t thread_cframe;                 /* a cframe lies on the native stack, one in each call of the evaluator */
    uint16_t thread_base;                   /* a frame that only ends the list */
    uint16_t cframe_frame, cframe_previous; /* where there are cframes */

    uint16_t frame_previous, frame_code; /* all versions */
    uint16_t frame_position;             /* an int up to 3.10, and then a pointer to an instruction */
    uint16_t frame_is_entry;             /* whether the evaluator was called for this frame */
    uint16_t frame_owner;                /* from OWNED_BY_EVALUATOR up, it marks such a call and has no code */
    uint16_t frame_copy;                 /* which of `code_copies` it runs */

    uint16_t code_file, code_name, code_first_line, code_lines, code_instructions;
    uint16_t code_copies; /* of the instructions, one for each thread: a count, and then pointers */

    uint16_t text_kind_bit;                      /* in a string's state. The bits for compact and ASCII follow */
    uint16_t text_ascii_data, text_compact_data; /* any other string has a pointer at the second */
};

/* From the end of an object's head. */
enum { TYPE_NAME = 8, TYPE_DEALLOC = 32, BYTES_SIZE = 0, BYTES_DATA = 16, TEXT_LENGTH = 0, TEXT_STATE = 16 };

enum { OWNED_BY_EVALUATOR = 3, REFERENCE_TAG_BITS = 3, INSTRUCTION_BYTES = 2, TEXT_KIND_BITS = 3 };

/* NULL for a version that we do not know. */
const struct python_layout *python_layout_of(unsigned minor, bool is_free_threaded);

#define FIELD(Type, object, offset) (*(Type *)((uintptr_t)(object) + (offset)))

#endif
