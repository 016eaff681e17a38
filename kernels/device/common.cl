/* Comes after parameters.h and before every kernel file. VARIANT holds the numbers that a file is built for.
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

/* These keep NaN, and take floats and vectors alike. */
#define RELU(x) ((x) < 0.0f ? 0.0f : (x))
#define GELU(x) (0.5f * (x) * (1.0f + erf(M_SQRT1_2_F * (x))))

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
