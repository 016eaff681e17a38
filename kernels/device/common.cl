/* Comes after kernels/functions.h and parameters.h, and before every kernel file. VARIANT holds the numbers that a file is built for.
 * A quad is four floats, aligned to 16 bytes. Every launch has one dimension. */

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define EACH(i, count) \
    UNROLLED           \
    for (int i = 0; i < (count); i++)
#define APPLY(macro, arguments) macro arguments
#define DIVIDE_UP(value, unit) (((value) + (unit)-1) / (unit))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

#ifdef LIMITS_REGISTERS /* NVIDIA's compiler ignores that limit in a kernel that states its group's size */
#define GROUP_OF(items)
#else
#define GROUP_OF(items) __attribute__((reqd_work_group_size(items, 1, 1)))
#endif

/* The words of kernels/functions.h, for quads. */
#define REAL(x) ((float4)(x))
#define CHOOSE(condition, yes, no) select(REAL(no), REAL(yes), condition)
#define BITS(x) as_uint4(x)
#define FROM_BITS(bits) as_float4(bits)
#define LIBM(name, x) name(x)
#define LIBM_OF_TWO(name, x, y) name(x, y)
#define magnitude fabs
#define with_sign_of copysign
#define square_root sqrt
#define exponential exp
#define exponential_less_one expm1
#define error_function erf
#define hyperbolic_tangent tanh

/* Both give `b` if either is NaN. */
INLINE float4 larger(float4 a, float4 b)
{
    return CHOOSE(a > b, a, b);
}

INLINE float4 smaller(float4 a, float4 b)
{
    return CHOOSE(a < b, a, b);
}

INLINE float4 saturated(float4 x)
{
    return smaller(1.0f, larger(0.0f, x));
}

INLINE float4 gated(float4 x, float4 gate)
{
    return x / (1.0f + exp(-gate));
}

INLINE float4 softplus(float4 x)
{
    return larger(0.0f, x) + log1p(exp(-fabs(x)));
}

INLINE float4 gelu(float4 x)
{
    return 0.5f * x * (1.0f + erf(M_SQRT1_2_F * x));
}

/* A function of quads that knows only the rows that CASE wants, and gives `a` for the others. */
#define DEFINE_FUNCTIONS(name, CASE)                                         \
    INLINE float4 name(enum function function, float4 a, float4 b, float4 c) \
    {                                                                        \
        switch (function) {                                                  \
            EACH_FUNCTION(CASE)                                              \
        default:                                                             \
            return a;                                                        \
        }                                                                    \
    }
#define CASE_IF(wanted, id, real) \
    case FUNCTION_##id:           \
        return (wanted) ? (real) : a;
#define ACTIVATION_CASE(id, name, class, inputs, attributes, real, integer) CASE_IF(class == ACTIVATION, id, real)
#define FOLD_CASE(id, name, class, inputs, attributes, real, integer) CASE_IF(class == FOLD, id, real)

DEFINE_FUNCTIONS(activation_result, ACTIVATION_CASE)
DEFINE_FUNCTIONS(fold_result, FOLD_CASE)

INLINE float4 activate(const struct activation *activation, float4 x)
{
    return activation->function ? activation_result(activation->function, x, activation->b, activation->c) : x;
}

/* Of two elements as read_integer gives them. With no function, the second. */
INLINE long fold_elements(enum function fold, int type, long a, long b)
{
    if (type == ELEMENT_FLOAT && fold)
        return as_int(fold_result(fold, as_float((int)a), as_float((int)b), 0.0f).x);
    return integer_result(fold, a, b, 0);
}

INLINE void synchronize(void)
{
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE long read_integer(global const void *elements, int type, int at)
{
    if (type == ELEMENT_LONG)
        return ((global const long *)elements)[at];
    if (type == ELEMENT_BOOL)
        return ((global const uchar *)elements)[at] != 0;
    return ((global const int *)elements)[at];
}

/* With read_integer, this also moves a float's bits. */
INLINE void write_integer(global void *elements, int type, int at, long value)
{
    if (type == ELEMENT_LONG)
        ((global long *)elements)[at] = value;
    else if (type == ELEMENT_BOOL)
        ((global uchar *)elements)[at] = value != 0;
    else
        ((global int *)elements)[at] = (int)value;
}

INLINE void report_fault(global struct fault *fault, int step, long index, int length)
{
    if (atomic_cmpxchg(&fault->step_plus_one, 0, step + 1) == 0) {
        fault->index = index;
        fault->length = length;
    }
}

/* Gives a negative number for an index that is out of range. */
INLINE int checked_index(long index, int length, global struct fault *fault, int step)
{
    if (index >= -length && index < length)
        return index < 0 ? index + length : index;
    report_fault(fault, step, index, length);
    return -1;
}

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

/* The coordinates of the corner of a pixel's window, and in w its offset. That may wrap, if the corner is padding. */
INLINE int4 window_corner(const struct geometry *geometry, uint pixel)
{
    int at[WINDOW_AXES];
    uint offset = 0;
    UNROLLED
    for (int axis = WINDOW_AXES - 1; axis >= 0; axis--) {
        at[axis] = pixel % geometry->positions[axis] * geometry->steps[axis] - geometry->pads[axis];
        offset += (uint)at[axis] * geometry->strides[axis];
        pixel /= geometry->positions[axis];
    }
    return (int4)(at[0], at[1], at[2], (int)(offset + pixel * geometry->image_stride));
}

INLINE int4 window_move(int4 corner, int4 tap)
{
    return as_int4(as_uint4(corner) + as_uint4(tap));
}

INLINE bool window_holds(const struct geometry *geometry, int4 at)
{
    return ((uint)at.x < geometry->dims[0]) & ((uint)at.y < geometry->dims[1]) & ((uint)at.z < geometry->dims[2]);
}

/* In a grid of work-items, neighbours take turns between two rows. Pairs then read the same quad of local memory along
 * either axis, which halves the cost of each read on NVIDIA's GPUs. */
INLINE uint2 place_in_grid(uint item, uint columns, uint rows)
{
    uint pair = rows % 2 ? 1 : 2;
    return (uint2)(item / pair % columns, item / (pair * columns) * pair + item % pair);
}

#ifdef PTX_ASYNC_COPIES
/* From compute capability 8.0, NVIDIA's GPUs copy to local memory in the background, without registers. */
INLINE void start_copy(local float4 *to, global const float *from, bool wanted)
{
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to), "l"(from),
                     "r"(wanted ? 16 : 0));
}
#define COMMIT_COPIES() __asm__ volatile("cp.async.commit_group;")
#define AWAIT_COPIES(left) __asm__ volatile("cp.async.wait_group %0;" ::"n"(left) : "memory")
#define HAS_ASYNC_COPIES 1
#else
INLINE void start_copy(local float4 *to, global const float *from, bool wanted)
{
    *to = wanted ? *(global const float4 *)from : 0.0f;
}
#define COMMIT_COPIES()
#define AWAIT_COPIES(left)
#define HAS_ASYNC_COPIES 0
#endif
