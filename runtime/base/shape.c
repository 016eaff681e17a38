#include "runtime/base/shape.h"

#include "runtime/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

size_t type_size(xgraph_type type)
{
    switch (type) {
    case XGRAPH_FLOAT32:
    case XGRAPH_INT32:
        return 4;
    case XGRAPH_INT64:
        return 8;
    case XGRAPH_BOOL:
        return 1;
    }
    return 0;
}

const char *type_name(int64_t type)
{
    static const char *const names[] = {"undefined", "float32", "uint8",     "int8",       "uint16",  "int16",
                                        "int32",     "int64",   "string",    "bool",       "float16", "float64",
                                        "uint32",    "uint64",  "complex64", "complex128", "bfloat16"};
    return type >= 0 && type < (int64_t)COUNT_OF(names) ? names[type] : "unknown";
}

xgraph_status type_check(int64_t type)
{
    REQUIRE(type > 0 && type <= XGRAPH_BOOL && type_size((xgraph_type)type), XGRAPH_UNSUPPORTED,
            "element type %s (%" PRId64 ") is not supported: use float32, int32, int64 or bool", type_name(type), type);
    return XGRAPH_OK;
}

int64_t type_held_as(int64_t type)
{
    return type == ONNX_FLOAT16 || type == ONNX_FLOAT64 || type == ONNX_BFLOAT16 ? XGRAPH_FLOAT32 : type;
}

float float_from_half(uint16_t bits)
{
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    union {
        uint32_t bits;
        float value;
    } size = {(exponent == 31 ? 255 : exponent + 127 - 15) << 23 | fraction << 13};
    if (!exponent)
        size.value = (float)fraction * 0x1p-24F;
    size.bits |= (uint32_t)(bits >> 15) << 31;
    return size.value;
}

xgraph_status shape_check(int64_t rank, const int64_t *dims)
{
    REQUIRE(rank >= 0 && rank <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "rank %" PRId64 " is outside 0 to %d", rank,
            XGRAPH_MAX_RANK);
    int64_t count = 1;
    for (int i = 0; i < rank; i++) {
        REQUIRE_ARGUMENT(dims[i] >= 0, "dimension %d is negative (%" PRId64 ")", i, dims[i]);
        REQUIRE(dims[i] <= MAX_ELEMENTS / count, XGRAPH_UNSUPPORTED,
                "shape %s is over the limit of %" PRId64 " elements", shape_text(rank, dims).text, MAX_ELEMENTS);
        count *= MAX(dims[i], 1);
    }
    return XGRAPH_OK;
}

int64_t shape_count(int rank, const int64_t *dims)
{
    int64_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= dims[i];
    return count;
}

static xgraph_desc with_padding_as_elements(xgraph_desc desc)
{
    if (desc.rank)
        desc.dims[desc.rank - 1] += desc.padding;
    return desc;
}

xgraph_status desc_check(const xgraph_desc *desc)
{
    TRY(type_check(desc->type));
    TRY(shape_check(desc->rank, desc->dims));
    REQUIRE_ARGUMENT(desc->padding >= 0 && desc->padding <= (desc->rank ? MAX_ELEMENTS : 0),
                     "a tensor of rank %d cannot have a padding of %" PRId64, desc->rank, desc->padding);
    xgraph_desc padded = with_padding_as_elements(*desc);
    return shape_check(padded.rank, padded.dims);
}

size_t desc_bytes(const xgraph_desc *desc)
{
    xgraph_desc padded = with_padding_as_elements(*desc);
    return shape_count(padded.rank, padded.dims) * type_size(desc->type);
}

bool desc_same_layout(const xgraph_desc *a, const xgraph_desc *b)
{
    return a->type == b->type && a->rank == b->rank && a->padding == b->padding &&
           !memcmp(a->dims, b->dims, a->rank * sizeof *a->dims);
}

xgraph_status index_resolve(int64_t *index, int64_t length)
{
    REQUIRE_ARGUMENT(*index >= -length && *index < length, "index %" PRId64 " is out of range for %" PRId64 " elements",
                     *index, length);
    *index += *index < 0 ? length : 0;
    return XGRAPH_OK;
}

struct shape_text shape_text(int rank, const int64_t *dims)
{
    struct shape_text out = {"["};
    char *end = out.text + 1;
    for (int i = 0; i < MIN(rank, XGRAPH_MAX_RANK); i++) {
        if (i)
            *end++ = ',';
        end += dims[i] == XGRAPH_DYNAMIC ? sprintf(end, "?") : sprintf(end, "%" PRId64, dims[i]);
    }
    sprintf(end, "%s]", rank < 0 ? "..." : "");
    return out;
}

struct shape_text desc_text(const xgraph_desc *desc)
{
    struct shape_text out;
    int length = sprintf(out.text, "%.16s%.180s", type_name(desc->type), shape_text(desc->rank, desc->dims).text);
    if (desc->padding)
        sprintf(out.text + length, " padded by %" PRId64, desc->padding);
    return out;
}

int64_t element_as_int(xgraph_type type, const void *elements, int64_t index)
{
    if (type == XGRAPH_INT64)
        return ((const int64_t *)elements)[index];
    if (type == XGRAPH_INT32)
        return ((const int32_t *)elements)[index];
    return ((const uint8_t *)elements)[index] != 0;
}

double element_as_double(xgraph_type type, const void *elements, int64_t index)
{
    return type == XGRAPH_FLOAT32 ? ((const float *)elements)[index] : (double)element_as_int(type, elements, index);
}

void element_set_int(xgraph_type type, void *elements, int64_t index, int64_t value)
{
    if (type == XGRAPH_FLOAT32)
        ((float *)elements)[index] = (float)value;
    else if (type == XGRAPH_INT64)
        ((int64_t *)elements)[index] = value;
    else if (type == XGRAPH_INT32)
        ((int32_t *)elements)[index] = (int32_t)value;
    else
        ((uint8_t *)elements)[index] = value != 0;
}

void element_set_double(xgraph_type type, void *elements, int64_t index, double value)
{
    int64_t largest = type == XGRAPH_INT32 ? INT32_MAX : INT64_MAX;
    if (type == XGRAPH_FLOAT32)
        ((float *)elements)[index] = (float)value;
    else if (type == XGRAPH_BOOL)
        element_set_int(type, elements, index, value != 0);
    else if (fabs(value) >= (double)largest + 1)
        element_set_int(type, elements, index, value > 0 ? largest : -largest - 1);
    else
        element_set_int(type, elements, index, isnan(value) ? 0 : (int64_t)value);
}
