/* The functions of kernels/functions.h. Variant 1 has the slow ones, and variant 0 the others. A work-item makes one
 * element of the result, or one quad. */

#define VARIANT_CASE(id, name, class, inputs, attributes, real, integer) CASE_IF((class == SLOW) == VARIANT, id, real)
DEFINE_FUNCTIONS(real_result, VARIANT_CASE)

INLINE float read_real(global const void *elements, int type, int at)
{
    long bits = read_integer(elements, type, at);
    return type == ELEMENT_FLOAT ? as_float((int)bits) : (float)bits;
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

kernel GROUP_OF(ELEMENT_ITEMS) void copy(global const uchar *from, global uchar *out, struct map_parameters p)
{
    if (get_global_id(0) >= p.count)
        return;
    int4 at = locate_operands(&p, get_global_id(0));
    write_integer(out, p.types[0], at.x, read_integer(from, p.types[0], at.y));
}

kernel GROUP_OF(ELEMENT_ITEMS) void map(global const uchar *a, global const uchar *b, global const uchar *c,
                                        global uchar *out, global struct fault *fault, struct map_parameters p)
{
    if (get_global_id(0) >= p.count)
        return;
    int4 at = locate_operands(&p, get_global_id(0));
    if (p.types[0] == ELEMENT_FLOAT || p.types[1] == ELEMENT_FLOAT || p.types[2] == ELEMENT_FLOAT) {
        float4 result = real_result(p.function, read_real(a, p.types[1], at.y), read_real(b, p.types[2], at.z),
                                    read_real(c, p.types[3], at.w));
        write_real(out, p.types[0], at.x, activate(&p.activation, result).x);
        return;
    }
    long second = read_integer(b, p.types[2], at.z);
    if (p.divides && !second)
        report_fault(fault, p.step, 0, 0);
    write_integer(
        out, p.types[0], at.x,
        integer_result(p.function, read_integer(a, p.types[1], at.y), second, read_integer(c, p.types[3], at.w)));
}

/* The innermost axis counts quads. Along it, an input may also repeat one element. */
INLINE float4 read_quad(global const float *elements, int at, int stride)
{
    return stride ? *(global const float4 *)(elements + at) : (float4)elements[at];
}

kernel GROUP_OF(ELEMENT_ITEMS) void copy_quads(global const float *from, global float *out, struct map_parameters p)
{
    if (get_global_id(0) >= p.count)
        return;
    int4 at = locate_operands(&p, get_global_id(0));
    *(global float4 *)(out + at.x) = read_quad(from, at.y, p.strides[1][0]);
}

kernel GROUP_OF(ELEMENT_ITEMS) void map_quads(global const float *a, global const float *b, global const float *c,
                                              global float *out, struct map_parameters p)
{
    if (get_global_id(0) >= p.count)
        return;
    int4 at = locate_operands(&p, get_global_id(0));
    float4 result = real_result(p.function, read_quad(a, at.y, p.strides[1][0]), read_quad(b, at.z, p.strides[2][0]),
                                read_quad(c, at.w, p.strides[3][0]));
    *(global float4 *)(out + at.x) = activate(&p.activation, result);
}

/* The innermost axis is the rotated one. */
kernel GROUP_OF(ELEMENT_ITEMS) void rotate_halves(global const float *x, global const float *cosines,
                                                  global const float *sines, global float *out, struct map_parameters p)
{
    uint element = get_global_id(0), pairs = p.dims[0] / 2;
    if (element >= p.count)
        return;
    int4 at = locate_operands(&p, element);
    float partner = element % p.dims[0] < pairs ? -x[at.y + (int)pairs] : x[at.y - (int)pairs];
    out[at.x] = x[at.y] * cosines[at.z] + partner * sines[at.w];
}
