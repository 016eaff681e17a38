/* Kernels in which a work-item makes one element of the result, or one quad. */

/* The loop is unrolled, since an index that is not constant would move the parameters out of registers. */
INLINE int4 locate_operands(const struct map_parameters *p, uint index)
{
    int4 at = 0;
    UNROLLED
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (axis < p->rank) {
            int4 strides = (int4)(p->strides[0][axis], p->strides[1][axis], p->strides[2][axis], p->strides[3][axis]);
            at += (int)(index % p->dims[axis]) * strides;
            index /= p->dims[axis];
        }
    }
    return at;
}

INLINE float real_result(int operation, float a, float b)
{
    switch (operation) {
    case OPERATION_RELU:
        return RELU(a);
    case OPERATION_GELU:
        return GELU(a);
    case OPERATION_GELU_TANH:
        return 0.5f * a * (1 + tanh(M_2_SQRTPI_F * M_SQRT1_2_F * a * (1 + 0.044715f * a * a)));
    case OPERATION_ERF:
        return erf(a);
    case OPERATION_TANH:
        return tanh(a);
    case OPERATION_SQRT:
        return sqrt(a);
    case OPERATION_IS_NAN:
        return isnan(a);
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUB:
        return a - b;
    case OPERATION_MUL:
        return a * b;
    case OPERATION_DIV:
        return a / b;
    case OPERATION_MAX:
        return a > b || isnan(a) ? a : b;
    case OPERATION_POW:
        return b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b);
    case OPERATION_FMOD:
        return fmod(a, b);
    case OPERATION_EQUAL:
        return a == b;
    case OPERATION_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return a;
    }
}

INLINE long quotient(int operation, long a, long b)
{
    if (b == 0 || b == -1) /* the smallest integer over -1 would trap */
        return operation == OPERATION_DIV ? -(ulong)a : 0;
    if (operation == OPERATION_DIV)
        return a / b;
    long rest = a % b;
    return operation == OPERATION_MOD && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE long integer_result(int operation, long a, long b)
{
    switch (operation) {
    case OPERATION_ADD:
        return (ulong)a + b;
    case OPERATION_SUB:
        return (ulong)a - b;
    case OPERATION_MUL:
        return (ulong)a * b;
    case OPERATION_MAX:
        return max(a, b);
    case OPERATION_AND:
        return a && b;
    case OPERATION_EQUAL:
        return a == b;
    case OPERATION_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return a;
    }
}

INLINE void write_real(global void *out, int type, int at, float value)
{
    if (type == ELEMENT_FLOAT) {
        ((global float *)out)[at] = value;
        return;
    }
    long largest = type == ELEMENT_INT ? INT_MAX : LONG_MAX, integer = value > 0 ? largest : -largest - 1;
    if (type == ELEMENT_BOOL)
        integer = value != 0;
    else if (!(fabs(value) >= (float)largest))
        integer = isnan(value) ? 0 : (long)value;
    write_integer(out, type, at, integer);
}

kernel GROUP_OF(ELEMENT_ITEMS) void map(global const uchar *a, global const uchar *b, global const uchar *c,
                                        global uchar *out, global struct fault *fault, struct map_parameters p)
{
    if (get_global_id(0) >= p.count)
        return;
    int4 at = locate_operands(&p, get_global_id(0));
    long first = read_integer(a, p.types[1], at.y), second = read_integer(b, p.types[2], at.z), result;
    if (p.operation == OPERATION_WHERE) {
        write_integer(out, p.types[0], at.x, first ? second : read_integer(c, p.types[3], at.w));
        return;
    }
    if (p.types[1] == ELEMENT_FLOAT) {
        write_real(out, p.types[0], at.x, real_result(p.operation, as_float((int)first), as_float((int)second)));
        return;
    }
    if (p.operation == OPERATION_DIV || p.operation == OPERATION_MOD || p.operation == OPERATION_FMOD) {
        if (!second)
            report_fault(fault, p.step, 0, 0);
        result = quotient(p.operation, first, second);
    } else {
        result = integer_result(p.operation, first, second);
    }
    write_integer(out, p.types[0], at.x, p.types[0] == ELEMENT_FLOAT ? as_int((float)result) : result);
}

/* The innermost axis counts quads. Along it, `b` may also repeat one element. */
kernel GROUP_OF(ELEMENT_ITEMS) void map_quads(global const float *a, global const float *b, global float *out,
                                              struct map_parameters p)
{
    if (get_global_id(0) >= p.count)
        return;
    int4 at = locate_operands(&p, get_global_id(0));
    float4 x = *(global const float4 *)(a + at.y);
    if (p.operation == OPERATION_RELU) {
        x = RELU(x);
    } else if (p.operation == OPERATION_GELU) {
        x = GELU(x);
    } else if (p.operation != OPERATION_COPY) {
        float4 y = p.strides[2][0] ? *(global const float4 *)(b + at.z) : (float4)b[at.z];
        if (p.operation == OPERATION_DIV)
            x /= y;
        else
            x = p.operation == OPERATION_ADD ? x + y : p.operation == OPERATION_SUB ? x - y : x * y;
    }
    *(global float4 *)(out + at.x) = x;
}

/* Gives a negative number for an index that is out of range. */
INLINE int checked_index(long index, int length, global struct fault *fault, int step)
{
    if (index >= -length && index < length)
        return index < 0 ? index + length : index;
    report_fault(fault, step, index, length);
    return -1;
}

kernel GROUP_OF(ELEMENT_ITEMS) void gather(global const uchar *data, global const uchar *indices, global uchar *out,
                                           global struct fault *fault, struct gather_parameters p)
{
    uint element = get_global_id(0), row = element / p.inner;
    if (element >= p.count)
        return;
    int slice = row / p.n, first = slice * p.index_batch_stride + row % p.n * p.depth;
    for (int axis = 0; axis < p.depth; axis++) {
        int index = checked_index(read_integer(indices, p.index_type, first + axis), p.lengths[axis], fault, p.step);
        if (index < 0)
            return;
        slice = slice * p.lengths[axis] + index;
    }
    write_integer(out, p.type, element, read_integer(data, p.type, slice * p.inner + element % p.inner));
}

kernel GROUP_OF(ELEMENT_ITEMS) void gather_elements(global const uchar *data, global const uchar *indices,
                                                    global uchar *out, global struct fault *fault,
                                                    struct gather_elements_parameters p)
{
    uint element = get_global_id(0), rest = element;
    if (element >= p.count)
        return;
    int index = checked_index(read_integer(indices, p.index_type, element), p.length, fault, p.step);
    if (index < 0)
        return;
    int at = index * p.stride;
    for (int axis = 0; axis < p.rank; rest /= p.dims[axis++])
        at += (int)(rest % p.dims[axis]) * p.strides[axis];
    write_integer(out, p.type, element, read_integer(data, p.type, at));
}

/* The taps along one axis that fall inside the input: the first, and the one after the last. */
INLINE int2 clip_taps(int corner, int length, int size, int dilation)
{
    uint before = max(-corner, 0), room = max(length - corner, 0);
    return (int2)(DIVIDE_UP(before, dilation), min((int)DIVIDE_UP(room, dilation), size));
}

kernel GROUP_OF(ELEMENT_ITEMS) void max_pool(global const float *x, global float *out, struct pool_parameters p)
{
    uint element = get_global_id(0);
    if (element >= p.count)
        return;
    int4 corner = window_corner(&p.geometry, element / p.channels);
    int2 ds = clip_taps(corner.x, p.geometry.dims[0], p.size[0], p.dilation[0]);
    int2 hs = clip_taps(corner.y, p.geometry.dims[1], p.size[1], p.dilation[1]);
    int2 ws = clip_taps(corner.z, p.geometry.dims[2], p.size[2], p.dilation[2]);
    uint start = corner.w + element % p.channels * p.channel_stride;
    float largest = -INFINITY;
    for (uint d = ds.x; d < ds.y; d++) {
        for (uint h = hs.x; h < hs.y; h++) {
            uint row = start + d * p.dilation[0] * p.geometry.strides[0] + h * p.dilation[1] * p.geometry.strides[1];
            for (uint w = ws.x; w < ws.y; w++)
                largest =
                    real_result(OPERATION_MAX, largest, x[(int)(row + w * p.dilation[2] * p.geometry.strides[2])]);
        }
    }
    out[element] = largest;
}
