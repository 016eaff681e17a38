/* Correct but unusual kernels. Each twin must compute the same, and find nothing. */
#include "prelude.h"

typedef struct {
    char tag;
    short small;
    float3 where;
    int list[3];
} record;

constant short primes[] = {2, 3, 5, 7, 11, 13, 17};
constant record first = {1, -2, (float3)(0.5f, -0.0f, 1e-40f), {7, 8, 9}};

inline int halve(int x)
{
    return x >> 1;
}

record shifted(record r, int by)
{
    r.list[by % 3] += by;
    r.where.y += by;
    return r;
}

KERNEL(arithmetic)
{
    int x = in[I] - 100;
    char small = x * 3;
    ushort wide = x * 1021;
    float f = x * 0.37f + 1.0f, whole, cosine, nan = x % 5 ? f : NAN;
    int4 v = (int4)(x, -x, x / 7, x % 7) << 2;
    uchar4 bytes = convert_uchar4_sat(v) + as_uchar4(x);
    float4 g = v > 8 ? convert_float4(v.wzyx) : native_divide((float4)f, 4.0f);
    int sum = halve(x) + small / 3 + (wide * wide >> 9) + abs(x) + mul_hi(x, 1 << 30) + clz((ushort)x) + as_int(bytes);
    sum += (int)(fract(f, &whole) * 100) + (int)whole + (int)(sincos(f, &cosine) * 100 + cosine * 10) + any(v < -300);
    sum += (nan != nan) + 2 * !(nan < 3) + 4 * islessgreater(nan, 2.0f) + (int)dot(g, g.yzwx) % 1000 + rotate(x, 5);
    switch (x % 4) {
    case -1:
        sum++;
    case 2:
        sum *= primes[I % 7];
        break;
    default:
        sum ^= (int)((long)x * 5000000000L >> 20);
    }
    record r = shifted(first, I);
    out[I] = sum + r.list[I % 3] + r.small + (int)r.where.y + isnormal(r.where.z);
#ifdef cl_khr_fp64
    more[I] = (int)(sqrt(I + 0.1) * 1e6);
#endif
#if __OPENCL_VERSION__ >= 120 && defined __SPIR__
    more[I] += 1;
#endif
}

KERNEL(pointers)
{
    int mine[4] = {1, 2, 3, 4}, other[2] = {0};
    int *either = I & 1 ? mine + 3 : other;
    global int *target = I & 2 ? out : more, *maybe = n < 0 ? out : 0;
    global const int *far = in + 1000000, *cursor = in + n;
    *either += I;
    if (maybe)
        *maybe = 1;
    int sum = far[I - 1000000] + (int)(cursor - in) + mine[3] + other[0];
    while (cursor-- != in + 250)
        sum += *cursor;
    for (int k = 0; k < 3; k++) {
        global int *swap = target;
        target = swap == out ? more : out;
    }
    if (I + 1 < n && in[I + 1] > 0)
        sum += vload3(0, in + min(I, n - 3)).z;
    target[I] = sum + ((global const uchar *)in)[4 * n - 4];
}

/* Neighbours share a vector, but each has its own lanes. */
KERNEL(lanes)
{
    global int4 *vectors = (global int4 *)out;
    local int2 pairs[32];
    switch (I % 4) {
    case 0:
        vectors[I / 4].x = I;
        break;
    case 1:
        vectors[I / 4].yw = (int2)(I, -I);
        break;
    case 2:
        vectors[I / 4].z += 5;
    }
    if (L < 32)
        pairs[L].y = L;
    WAIT;
    ((global short *)more)[2 * I + 1] = pairs[L / 2].y;
    vstore_half(I * 0.5f, 2 * I, (global half *)more);
}

/* The paths part and meet again, and all reach each barrier. */
KERNEL(barriers)
{
    int sum = 0;
    if (L < 5) {
        sum = in[I];
        if (n < 0)
            return;
    }
    shared[L] = sum;
    if (L < 7 || n > 0)
        WAIT;
    for (int k = L; k < 192; k += 64) {
        sum += shared[(k + 1) % 64];
        WAIT;
        shared[L] = sum;
        WAIT;
    }
    if (G == 3)
        return;
    WAIT;
    out[I] = sum + shared[63 - L];
}

/* All write the same, and read it back with no barrier. Unwritten cells are read, and dropped. */
KERNEL(harmless)
{
    local int tile[64], flag;
    flag = n;
    more[L] = L * 2;
    if (L < 32)
        tile[L] = L;
    int seen = flag;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int value = tile[L];
    shared[L] = value + 1;
    WAIT;
    out[I] = seen + more[63 - L] + (L < 32 ? value : 0) + (value & -(L < 32)) + mad_sat(value, L < 32, shared[L / 2]);
}

KERNEL(atomics)
{
    if (L == 0)
        shared[0] = 0;
    WAIT;
    if (in[I] > shared[0])
        atomic_max(shared, in[I]);
    WAIT;
    out[I] = shared[0];
    int old = more[0], guess;
    do
        guess = old;
    while ((old = atomic_cmpxchg(more, guess, guess + I)) != guess);
}

/* The last group to finish adds up what all have written. */
KERNEL(last_group)
{
    local bool is_last;
    if (L == 0) {
        more[1 + G] = G + 10;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        is_last = atomic_inc(more) == get_num_groups(0) - 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (is_last && L < 4)
        out[L] = more[1 + L];
}

KERNEL(copies)
{
    local int column[16];
    event_t done = async_work_group_copy(shared, in + 64 * G, 64, 0);
    done = async_work_group_strided_copy(column, in + 15, 16, 16, done);
    wait_group_events(1, &done);
    int value = shared[63 - L] + column[L % 16];
    WAIT;
    shared[L] = value;
    WAIT;
    prefetch(in + n, 64);
    done = async_work_group_copy(out + 64 * G, shared, 64, 0);
    wait_group_events(1, &done);
    if (I == 3)
        printf("%d %s %.1f\n", value, "and", 2.5f);
}

KERNEL(transpose_2d)
{
    local int tile[8][9];
    size_t x = get_local_id(0), y = get_local_id(1);
    int sum[2] = {0};
    tile[y][x] = in[get_global_id(1) * 16 + I];
    WAIT;
#pragma unroll
    for (int k = 0; k < 2; k++) {
#pragma unroll 2
        for (int m = 0; m < 4; m++) {
            if (m == k)
                continue;
            sum[k] += tile[x][y] * m;
        }
    }
    out[(get_group_id(0) * 8 + y) * 16 + get_group_id(1) * 8 + x] = sum[0] + sum[1];
}

/* A copy of a struct replaces a pointer that was stored by itself. */
KERNEL(kept_pointers)
{
    struct {
        global const int *from;
        int at;
    } views[3] = {{more, 0}, {in + 200, -200}, {in, 255}};
    views[I % 3] = views[1 + I % 2];
    out[I] = views[I % 3].from[views[I % 3].at] + views[1 + G % 2].from[views[1 + G % 2].at];
}

/* All write the same bytes, though halves come from different numbers, and padding from nowhere. */
KERNEL(equal_copies)
{
    local record kept[2];
    if (L < 2) {
        kept[L].tag = kept[L].small = 1;
        kept[L].where = 2;
        kept[L].list[0] = kept[L].list[1] = kept[L].list[2] = 3;
    }
    shared[L] = L;
    WAIT;
    event_t done = async_work_group_copy(more, shared, 64, 0);
    wait_group_events(1, &done);
    local record chosen;
    chosen = kept[L % 2];
    WAIT;
    vstore_half(1.0f + I * 1e-6f, 128, (global half *)more);
    typedef struct {
        int cells[5];
    } row;
    ((global row *)more)[20] = ((global const row *)in)[3];
    out[I] = chosen.list[I % 3] + chosen.tag;
}

typedef struct {
    int x, y, speed[2];
} body;

int gap(body a, body b)
{
    return a.x - b.y;
}

/* Each reads all of a neighbour's element, and drops the part that the neighbour writes. */
KERNEL(dropped_parts)
{
    global body *bodies = (global body *)out;
    global int4 *vectors = (global int4 *)more;
    if (I < 64) {
        body other = bodies[63 - I];
        bodies[I].speed[I % 2] = gap(other, bodies[I]) + I;
        int4 sum = 0;
        for (int k = 0; k < 2; k++)
            sum += max(vectors[63 - I] - vload4(k, more), I);
        sum.y = 1;
        vectors[I].y = sum.x + sum.y + any(sum.zw > 0);
    }
}
