#include "interpose/python/layout.h"

/* clang-format off */
static const struct python_layout layouts[] = {
    {.minor = 9, .object_bytes = 16, .thread_frame = 24, .frame_code = 32, .frame_position = 104,
     .frame_previous = 24, .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120,
     .text_kind_bit = 2, .text_ascii_data = 48, .text_compact_data = 72},
    {.minor = 10, .object_bytes = 16, .thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8,
     .frame_code = 32, .frame_position = 96, .frame_previous = 24, .code_file = 104, .code_name = 112,
     .code_first_line = 40, .code_lines = 120, .text_kind_bit = 2, .text_ascii_data = 48,
     .text_compact_data = 72},
    {.minor = 11, .object_bytes = 16, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
     .frame_code = 32, .frame_position = 56, .frame_previous = 48, .frame_is_entry = 68, .code_file = 112,
     .code_name = 120, .code_first_line = 72, .code_lines = 136, .code_instructions = 184, .text_kind_bit = 2,
     .text_ascii_data = 48, .text_compact_data = 72},
    {.minor = 12, .object_bytes = 16, .thread_cframe = 56, .cframe_frame = 0, .cframe_previous = 8,
     .frame_code = 0, .frame_position = 56, .frame_previous = 8, .frame_owner = 70, .code_file = 112,
     .code_name = 120, .code_first_line = 68, .code_lines = 136, .code_instructions = 192, .text_kind_bit = 2,
     .text_ascii_data = 40, .text_compact_data = 56},
    {.minor = 13, .object_bytes = 16, .thread_frame = 72, .frame_code = 0, .frame_position = 56,
     .frame_previous = 8, .frame_owner = 70, .code_file = 112, .code_name = 120, .code_first_line = 68,
     .code_lines = 136, .code_instructions = 200, .text_kind_bit = 2, .text_ascii_data = 40,
     .text_compact_data = 56},
    {.minor = 13, .is_free_threaded = true, .object_bytes = 32, .thread_frame = 72, .frame_code = 0,
     .frame_position = 56, .frame_previous = 8, .frame_owner = 70, .code_file = 128, .code_name = 136,
     .code_first_line = 84, .code_lines = 152, .code_instructions = 216, .text_kind_bit = 2,
     .text_ascii_data = 56, .text_compact_data = 72},
    {.minor = 14, .object_bytes = 16, .thread_frame = 72, .frame_code = 0, .frame_position = 56,
     .frame_previous = 8, .frame_owner = 74, .code_file = 112, .code_name = 120, .code_first_line = 68,
     .code_lines = 136, .code_instructions = 208, .text_kind_bit = 2, .text_ascii_data = 40,
     .text_compact_data = 56},
    {.minor = 14, .is_free_threaded = true, .object_bytes = 32, .thread_frame = 72, .frame_code = 0,
     .frame_position = 56, .frame_previous = 8, .frame_owner = 78, .code_file = 128, .code_name = 136,
     .code_first_line = 84, .code_lines = 152, .code_instructions = 232, .code_copies = 224, .frame_copy = 72,
     .text_kind_bit = 8, .text_ascii_data = 56, .text_compact_data = 72},
    {.minor = 15, .object_bytes = 16, .thread_frame = 72, .thread_base = 80, .frame_code = 0,
     .frame_position = 56, .frame_previous = 8, .frame_owner = 74, .code_file = 112, .code_name = 120,
     .code_first_line = 68, .code_lines = 136, .code_instructions = 208, .text_kind_bit = 2,
     .text_ascii_data = 40, .text_compact_data = 56},
};
/* clang-format on */

const struct python_layout *python_layout_of(unsigned minor, bool is_free_threaded)
{
    for (const struct python_layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (layout->minor == minor && layout->is_free_threaded == is_free_threaded)
            return layout;
    return NULL;
}
