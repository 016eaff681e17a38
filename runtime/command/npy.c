#include "runtime/command/npy.h"

#include "runtime/plan/view.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 14, HEADER_ALIGNMENT = 64, PIECE_BYTES = 1 << 16 };

struct header {
    char descr[16];
    char kind; /* NumPy's letter: f, i, u or b */
    int size;
    bool big_endian, fortran_order;
    xgraph_desc desc;
    uint64_t data_offset;
};

/* Takes `token`, and the space before it, if it comes next. */
static bool accept(const char **text, const char *token)
{
    *text += strspn(*text, " \t\r\n");
    bool found = !strncmp(*text, token, strlen(token));
    *text += found ? strlen(token) : 0;
    return found;
}

static bool read_string(const char **text, char *string, size_t capacity)
{
    const char *quote = accept(text, "'") ? "'" : accept(text, "\"") ? "\"" : NULL;
    size_t length = quote ? strcspn(*text, quote) : 0;
    if (!quote || length >= capacity)
        return false;
    snprintf(string, capacity, "%.*s", (int)length, *text);
    *text += length;
    return accept(text, quote);
}

static xgraph_status malformed(void)
{
    return FAIL(XGRAPH_INVALID_ARGUMENT, "its .npy header is malformed");
}

static xgraph_status read_shape(const char **text, xgraph_desc *desc)
{
    if (!accept(text, "("))
        return malformed();
    for (desc->rank = 0; !accept(text, ")"); accept(text, ",")) {
        if (!isdigit((unsigned char)**text))
            return malformed();
        REQUIRE(desc->rank < XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "its rank is over %d", XGRAPH_MAX_RANK);
        char *end;
        desc->dims[desc->rank++] = strtoll(*text, &end, 10);
        *text = end + (*end == 'L'); /* as Python 2 wrote them */
    }
    return shape_check(desc->rank, desc->dims);
}

static xgraph_status read_descr(const char **text, struct header *header)
{
    static const char known[] = " f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1 ";
    REQUIRE(!accept(text, "["), XGRAPH_UNSUPPORTED, "structured arrays are not supported");
    const char *descr = header->descr;
    if (!read_string(text, header->descr, sizeof header->descr))
        return malformed();
    REQUIRE(strlen(descr) == 3 && strchr("<>|=", descr[0]) && strstr(known, (char[]){' ', descr[1], descr[2], ' ', 0}),
            XGRAPH_UNSUPPORTED, "dtype '%s' is not supported: save floats, integers or booleans", descr);
    header->big_endian = descr[0] == '>';
    header->kind = descr[1];
    header->size = descr[2] - '0';
    return XGRAPH_OK;
}

static xgraph_status read_dictionary(const char *text, struct header *header)
{
    bool has_order = false, has_shape = false;
    if (!accept(&text, "{"))
        return malformed();
    for (char key[16]; !accept(&text, "}"); accept(&text, ",")) {
        if (!read_string(&text, key, sizeof key) || !accept(&text, ":"))
            return malformed();
        if (!strcmp(key, "descr")) {
            TRY(read_descr(&text, header));
        } else if (!strcmp(key, "shape")) {
            TRY(read_shape(&text, &header->desc));
            has_shape = true;
        } else if (!strcmp(key, "fortran_order")) {
            header->fortran_order = accept(&text, "True");
            has_order = header->fortran_order || accept(&text, "False");
        } else {
            return malformed();
        }
    }
    return header->size && has_order && has_shape ? XGRAPH_OK : malformed();
}

static xgraph_status read_header(const struct file *file, struct header *header)
{
    uint8_t start[MAGIC_BYTES + 2] = {0};
    TRY(file_read(file, 0, MIN(sizeof start, file->size), start));
    REQUIRE_ARGUMENT(memcmp(start, "PK\3\4", 4) != 0, "it is a .npz archive: save each array with numpy.save");
    REQUIRE_ARGUMENT(!memcmp(start, MAGIC, MAGIC_BYTES), "it is not a .npy file");
    int version = start[MAGIC_BYTES];
    REQUIRE(version >= 1 && version <= 3, XGRAPH_UNSUPPORTED, ".npy version %d is not supported", version);
    uint32_t length = 0;
    size_t length_bytes = version == 1 ? 2 : 4;
    TRY(file_read(file, sizeof start, length_bytes, &length));
    REQUIRE(length <= MAX_HEADER_BYTES, XGRAPH_UNSUPPORTED, "its header is over %d bytes", MAX_HEADER_BYTES);
    char text[MAX_HEADER_BYTES + 1] = "";
    TRY(file_read(file, sizeof start + length_bytes, length, text));
    header->data_offset = sizeof start + length_bytes + length;
    return read_dictionary(text, header);
}

static double real_from_bits(uint64_t bits, int size)
{
    if (size == sizeof(double))
        return (union {
                   uint64_t bits;
                   double value;
               }){bits}
            .value;
    if (size == sizeof(float))
        return (union {
                   uint32_t bits;
                   float value;
               }){(uint32_t)bits}
            .value;
    return float_from_half((uint16_t)bits);
}

static xgraph_status convert(const struct header *header, const uint8_t *bytes, void *elements, int64_t index)
{
    xgraph_type type = header->desc.type;
    uint64_t bits = 0;
    for (int i = 0; i < header->size; i++)
        bits = bits << 8 | bytes[header->big_endian ? i : header->size - 1 - i];
    if (header->kind == 'f') {
        double value = real_from_bits(bits, header->size);
        REQUIRE_ARGUMENT(!isfinite(value) || isfinite((float)value), "%g does not fit in float32", value);
        ((float *)elements)[index] = (float)value;
        return XGRAPH_OK;
    }
    REQUIRE_ARGUMENT(header->kind == 'i' || bits <= INT64_MAX, "%" PRIu64 " does not fit in %s", bits, type_name(type));
    int unused = header->kind == 'i' ? 64 - 8 * header->size : 0;
    int64_t value = (int64_t)(bits << unused) >> unused;
    REQUIRE_ARGUMENT(type != XGRAPH_INT32 || value == (int32_t)value, "%" PRId64 " does not fit in int32", value);
    element_set_int(type, elements, index, value);
    return XGRAPH_OK;
}

static xgraph_status read_elements(const struct file *file, const struct header *header, void *elements)
{
    const xgraph_desc *desc = &header->desc;
    struct view dense = view_dense(0, desc->type, desc->rank, desc->dims);
    int reversed[XGRAPH_MAX_RANK] = {0};
    for (int i = 0; i < desc->rank; i++)
        reversed[i] = desc->rank - 1 - i;
    struct view fortran = view_permute(&dense, reversed);
    uint8_t piece[PIECE_BYTES];
    for (int64_t i = 0, count = view_count(&dense); i < count;) {
        int64_t bytes = MIN((count - i) * header->size, PIECE_BYTES);
        TRY(file_read(file, header->data_offset + i * header->size, bytes, piece));
        for (int64_t at = 0; at < bytes; at += header->size, i++)
            TRY(convert(header, piece + at, elements,
                        header->fortran_order ? view_position(&fortran, desc->rank, i) : i));
    }
    return XGRAPH_OK;
}

xgraph_status npy_read(const struct file *file, xgraph_type type, xgraph_desc *desc, struct constant **elements)
{
    struct header header = {.desc.type = type};
    TRY(read_header(file, &header));
    const char *kinds = type == XGRAPH_FLOAT32 ? "f" : type == XGRAPH_BOOL ? "b" : "iu";
    const char *held = header.kind == 'f' ? "floats" : header.kind == 'b' ? "booleans" : "integers";
    REQUIRE_ARGUMENT(strchr(kinds, header.kind), "it holds %s (dtype '%s'), but the model takes %s", held, header.descr,
                     type_name(type));
    uint64_t needed = shape_count(header.desc.rank, header.desc.dims) * header.size;
    REQUIRE_ARGUMENT(file->size - header.data_offset == needed,
                     "%s: shape %s needs %" PRIu64 " bytes, but it has %" PRIu64,
                     file->size - header.data_offset < needed ? "it is cut off" : "it holds more than one array",
                     VIEW_TEXT(&header.desc), needed, file->size - header.data_offset);
    struct constant *read;
    TRY(constant_create(NULL, desc_bytes(&header.desc), &read));
    xgraph_status status = read_elements(file, &header, read->data);
    if (status) {
        constant_release(read);
        return status;
    }
    *desc = header.desc;
    *elements = read;
    return XGRAPH_OK;
}

xgraph_status npy_write(const char *path, const xgraph_desc *desc, const void *elements)
{
    enum { PREFIX_BYTES = MAGIC_BYTES + 4 };
    const char *kind = desc->type == XGRAPH_FLOAT32 ? "<f" : desc->type == XGRAPH_BOOL ? "|b" : "<i";
    char text[256];
    int length = sprintf(text, "{'descr': '%s%zu', 'fortran_order': False, 'shape': (", kind, type_size(desc->type));
    for (int i = 0; i < desc->rank; i++)
        length += sprintf(text + length, "%" PRId64 ",", desc->dims[i]);
    length += sprintf(text + length, ")}");
    int padded = (int)round_up(PREFIX_BYTES + length + 1, HEADER_ALIGNMENT) - PREFIX_BYTES;

    FILE *file = fopen(path, "wbe");
    REQUIRE(file, XGRAPH_IO_ERROR, "%s: %s", path, strerror(errno));
    fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
    fwrite(elements, 1, desc_bytes(desc), file);
    bool written = !ferror(file);
    REQUIRE(!fclose(file) && written, XGRAPH_IO_ERROR, "%s: %s", path, strerror(errno));
    return XGRAPH_OK;
}
