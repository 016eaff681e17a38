/* Element types and shapes: sizes, limits and their text. Any thread may call. */
#ifndef RUNTIME_BASE_SHAPE_H
#define RUNTIME_BASE_SHAPE_H
#include "runtime/base/error.h"

#include <inttypes.h>

/* Keeps every product of two sizes within int64_t, and every element's index within a device's int. */
#define MAX_ELEMENTS ((int64_t)INT32_MAX)

/* 0 for a type that xgraph does not have. */
size_t type_size(xgraph_type type);
/* Knows all of ONNX's types. */
const char *type_name(int64_t type);
xgraph_status type_check(int64_t type);

enum { ONNX_FLOAT16 = 10, ONNX_FLOAT64 = 11, ONNX_BFLOAT16 = 16 };

/* Inside a graph, float32 stands in for those three. */
int64_t type_held_as(int64_t type);
float float_from_half(uint16_t bits);

xgraph_status shape_check(int64_t rank, const int64_t *dims);
int64_t shape_count(int rank, const int64_t *dims);
xgraph_status desc_check(const xgraph_desc *desc);
/* Of a description that has passed desc_check. */
size_t desc_bytes(const xgraph_desc *desc);
bool desc_same_layout(const xgraph_desc *a, const xgraph_desc *b);

/* Checks an index into `length` elements. A negative one counts from the end, and is made to count from the start. */
xgraph_status index_resolve(int64_t *index, int64_t length);

struct shape_text {
    char text[256];
};

struct shape_text shape_text(int rank, const int64_t *dims);
struct shape_text desc_text(const xgraph_desc *desc);

int64_t element_as_int(xgraph_type type, const void *elements, int64_t index);
double element_as_double(xgraph_type type, const void *elements, int64_t index);
void element_set_int(xgraph_type type, void *elements, int64_t index, int64_t value);
/* An integer type saturates, and takes NaN as 0. */
void element_set_double(xgraph_type type, void *elements, int64_t index, double value);

#endif
