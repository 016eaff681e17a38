#include "interpose/python/objects.h"

enum { LONGEST_CHARACTER = 4 };

static char *put_character(char *out, uint32_t character)
{
    enum { FIRST_SURROGATE = 0xd800, FIRST_ESCAPE = 0xdc80, LAST_ESCAPE = 0xdcff, LAST_SURROGATE = 0xdfff };
    enum { REPLACEMENT = 0xfffd };
    if ((character && character < 0x80) || (character >= FIRST_ESCAPE && character <= LAST_ESCAPE)) {
        *out = (char)character;
        return out + 1;
    }
    if (!character || (character >= FIRST_SURROGATE && character <= LAST_SURROGATE))
        character = REPLACEMENT;
    unsigned following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80 >> following | character >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return out;
}

void python_copy_text(const struct python_layout *layout, uintptr_t text, char *copy, size_t size)
{
    size_t length = FIELD(size_t, text, layout->object_bytes + TEXT_LENGTH);
    unsigned state = FIELD(unsigned, text, layout->object_bytes + TEXT_STATE) >> layout->text_kind_bit;
    unsigned width = state & ((1 << TEXT_KIND_BITS) - 1);
    bool is_compact = state >> TEXT_KIND_BITS & 1, is_ascii = state >> (TEXT_KIND_BITS + 1) & 1;
    uintptr_t data = !is_compact ? FIELD(uintptr_t, text, layout->text_compact_data)
                                 : text + (is_ascii ? layout->text_ascii_data : layout->text_compact_data);
    const char *end = copy + size - LONGEST_CHARACTER;
    for (size_t i = 0; data && i < length && copy < end; i++)
        copy = put_character(copy, width == 1   ? FIELD(uint8_t, data, i)
                                   : width == 2 ? FIELD(uint16_t, data, 2 * i)
                                                : FIELD(uint32_t, data, 4 * i));
    *copy = '\0';
}

/* A code object's table of lines, of which there are three formats. `offset` and `line` are how far it has been read. */
struct line_table {
    const uint8_t *next, *end;
    intptr_t offset;
    int line;
};

/* 3.9: pairs of the steps in offset and line to where the next line starts. */
static int line_in_starts(struct line_table table, intptr_t wanted)
{
    for (; table.end - table.next >= 2 && (table.offset += table.next[0]) <= wanted; table.next += 2)
        table.line += (int8_t)table.next[1];
    return table.line;
}

/* 3.10: pairs of a range's length and the step to its line. */
static int line_in_ranges(struct line_table table, intptr_t wanted)
{
    for (; table.end - table.next >= 2; table.next += 2) {
        bool has_line = (int8_t)table.next[1] != INT8_MIN;
        table.line += has_line ? (int8_t)table.next[1] : 0;
        if ((table.offset += table.next[0]) > wanted)
            return has_line ? table.line : 0;
    }
    return 0;
}

/* Six bits in each byte, the lowest first. The very lowest is the sign. */
static int read_signed(struct line_table *table)
{
    enum { BITS = 6, MORE = 1 << BITS };
    unsigned number = 0;
    for (unsigned shift = 0, byte = MORE; byte & MORE && table->next < table->end && shift < 32; shift += BITS) {
        byte = *table->next++;
        number |= (byte & (MORE - 1)) << shift;
    }
    return number & 1 ? -(int)(number >> 1) : (int)(number >> 1);
}

/* Since 3.11: only an entry's first byte has the top bit, and it holds the entry's form and the range's length. */
static int line_in_locations(struct line_table table, intptr_t wanted)
{
    enum { STARTS_ENTRY = 0x80, FIRST_WITH_SMALL_STEP = 10, FIRST_WITH_ANY_STEP = 13, WITHOUT_LINE = 15 };
    while (table.next < table.end) {
        int first = *table.next++, form = first >> 3 & 15, instructions = (first & 7) + 1;
        if (!(first & STARTS_ENTRY))
            continue;
        if (form >= FIRST_WITH_SMALL_STEP && form != WITHOUT_LINE)
            table.line += form >= FIRST_WITH_ANY_STEP ? read_signed(&table) : form - FIRST_WITH_SMALL_STEP;
        if ((table.offset += (intptr_t)instructions * INSTRUCTION_BYTES) > wanted)
            return form == WITHOUT_LINE ? 0 : table.line;
    }
    return 0;
}

int python_line_at(const struct python_layout *layout, uintptr_t code, intptr_t offset)
{
    uintptr_t bytes = FIELD(uintptr_t, code, layout->code_lines) + layout->object_bytes;
    const uint8_t *start = &FIELD(const uint8_t, bytes, BYTES_DATA);
    struct line_table table = {start, start + FIELD(size_t, bytes, BYTES_SIZE), 0,
                               FIELD(int, code, layout->code_first_line)};
    if (offset < 0) /* it has yet to start */
        return table.line;
    return (layout->minor == 9    ? line_in_starts
            : layout->minor == 10 ? line_in_ranges
                                  : line_in_locations)(table, offset);
}
