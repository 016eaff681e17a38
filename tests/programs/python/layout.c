/* Compiled with one CPython's headers, this prints that version's row of interpose/python/layout.c, and fails unless
 * the row is there. */
#define Py_BUILD_CORE 1
#include <Python.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

#include "interpose/python/layout.h"

#define AFTER_HEAD(Type, member) (offsetof(Type, member) - sizeof(PyObject))
_Static_assert(AFTER_HEAD(PyObject, ob_type) + sizeof(void *) == 0, "the head ends in the type");
_Static_assert(AFTER_HEAD(PyTypeObject, tp_name) == TYPE_NAME, "");
_Static_assert(AFTER_HEAD(PyTypeObject, tp_dealloc) == TYPE_DEALLOC, "");
_Static_assert(AFTER_HEAD(PyVarObject, ob_size) == BYTES_SIZE, "");
_Static_assert(AFTER_HEAD(PyBytesObject, ob_sval) == BYTES_DATA, "");
_Static_assert(AFTER_HEAD(PyASCIIObject, length) == TEXT_LENGTH, "");
_Static_assert(AFTER_HEAD(PyASCIIObject, state) == TEXT_STATE, "");
_Static_assert(offsetof(PyUnicodeObject, data) == sizeof(PyCompactUnicodeObject), "");
_Static_assert(sizeof(_Py_CODEUNIT) == INSTRUCTION_BYTES, "");
#if PY_MINOR_VERSION >= 14
_Static_assert((int)FRAME_OWNED_BY_INTERPRETER == OWNED_BY_EVALUATOR && !(Py_TAG_BITS & ~REFERENCE_TAG_BITS), "");
#elif PY_MINOR_VERSION >= 12
_Static_assert((int)FRAME_OWNED_BY_CSTACK == OWNED_BY_EVALUATOR, "");
#endif

static unsigned state_bits(PyASCIIObject text)
{
    unsigned bits;
    memcpy(&bits, &text.state, sizeof bits);
    return bits;
}

static unsigned text_kind_bit(void)
{
    static const PyASCIIObject kind = {.state.kind = 1}, compact = {.state.compact = 1}, ascii = {.state.ascii = 1};
    bool flags_follow =
        state_bits(compact) == state_bits(kind) << TEXT_KIND_BITS && state_bits(ascii) == state_bits(compact) << 1;
    return flags_follow ? __builtin_ctz(state_bits(kind)) : 0;
}

static struct python_layout real;

#define SET(field, value) (real.field = (value), printf("." #field " = %d, ", real.field))

static void describe_threads(void)
{
#if PY_MINOR_VERSION >= 13
    SET(thread_frame, offsetof(PyThreadState, current_frame));
#elif PY_MINOR_VERSION >= 11
    SET(thread_cframe, offsetof(PyThreadState, cframe));
    SET(cframe_frame, offsetof(_PyCFrame, current_frame));
    SET(cframe_previous, offsetof(_PyCFrame, previous));
#else
    SET(thread_frame, offsetof(PyThreadState, frame));
#endif
#if PY_MINOR_VERSION == 10
    SET(thread_cframe, offsetof(PyThreadState, cframe));
    SET(cframe_previous, offsetof(CFrame, previous));
#elif PY_MINOR_VERSION >= 15
    SET(thread_base, offsetof(PyThreadState, base_frame));
#endif
}

static void describe_frames(void)
{
#if PY_MINOR_VERSION >= 13
    SET(frame_code, offsetof(_PyInterpreterFrame, f_executable));
    SET(frame_position, offsetof(_PyInterpreterFrame, instr_ptr));
#elif PY_MINOR_VERSION >= 11
    SET(frame_code, offsetof(_PyInterpreterFrame, f_code));
    SET(frame_position, offsetof(_PyInterpreterFrame, prev_instr));
#else
    SET(frame_code, offsetof(PyFrameObject, f_code));
    SET(frame_position, offsetof(PyFrameObject, f_lasti));
    SET(frame_previous, offsetof(PyFrameObject, f_back));
#endif
#if PY_MINOR_VERSION >= 11
    SET(frame_previous, offsetof(_PyInterpreterFrame, previous));
#endif
#if PY_MINOR_VERSION == 11
    SET(frame_is_entry, offsetof(_PyInterpreterFrame, is_entry));
#elif PY_MINOR_VERSION >= 12
    SET(frame_owner, offsetof(_PyInterpreterFrame, owner));
#endif
}

static void describe_code(void)
{
    SET(code_file, offsetof(PyCodeObject, co_filename));
    SET(code_name, offsetof(PyCodeObject, co_name));
    SET(code_first_line, offsetof(PyCodeObject, co_firstlineno));
#if PY_MINOR_VERSION == 9
    SET(code_lines, offsetof(PyCodeObject, co_lnotab));
#else
    SET(code_lines, offsetof(PyCodeObject, co_linetable));
#endif
#if PY_MINOR_VERSION >= 11
    SET(code_instructions, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION >= 14 && defined Py_GIL_DISABLED
    _Static_assert(offsetof(_PyCodeArray, entries) == sizeof(void *), "");
    SET(code_copies, offsetof(PyCodeObject, co_tlbc));
    SET(frame_copy, offsetof(_PyInterpreterFrame, tlbc_index));
#endif
}

int main(void)
{
    SET(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
    SET(is_free_threaded, true);
#endif
    SET(object_bytes, sizeof(PyObject));
    describe_threads();
    describe_frames();
    describe_code();
    SET(text_kind_bit, text_kind_bit());
    SET(text_ascii_data, sizeof(PyASCIIObject));
    SET(text_compact_data, sizeof(PyCompactUnicodeObject));
    const struct python_layout *ours = python_layout_of(real.minor, real.is_free_threaded);
    return !ours || memcmp(ours, &real, sizeof real) != 0; /* NOLINT: both are static, so their padding is zero */
}
