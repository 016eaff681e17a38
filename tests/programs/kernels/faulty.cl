/* Each line that ends in a kind has that fault. */
#include "prelude.h"

constant int table[3] = {1, 2, 3};

typedef struct {
    int a, b, c, d, e;
} five;

int fetch(global const int *from, int index)
{
    return from[index]; /* out-of-bounds */
}

/* Each work-item tells of its first fault only. */
KERNEL(overruns)
{
    int mine[4] = {0}, fixed[2] = {1, 2}, sum = 0;
    global int *either = I & 1 ? out : more, *nothing = n < 0 ? out : 0;
    if (I == 0)
        sum = fetch(in, I - 1);
    if (I == 1)
        sum = vload4(0, in + n - 3).x; /* out-of-bounds */
    if (I == 2)
        vstore2((int2)1, n / 2, more); /* out-of-bounds */
    if (I == 3)
        sum = table[I]; /* out-of-bounds */
    if (I == 4)
        shared[60 + I] = 1; /* out-of-bounds */
    if (I == 5)
        either[1L << 40] = 1; /* out-of-bounds */
    if (I == 6)
        fixed[2] = 1; /* out-of-bounds */
    if (I == 7)
        ((global five *)more)[51] = ((global const five *)in)[I]; /* out-of-bounds */
    if (I == 8)
        *nothing = 1; /* out-of-bounds */
    if (I == 9)
        fract(1.5f, (float *)mine + I); /* out-of-bounds */
    global int *both[] = {out, more + 1};
    if (I == 10)
        both[I % 3][n - 1] = 1; /* out-of-bounds */
    out[I] = sum + mine[I % 4] + fixed[0];
}

/* PoCL drops a branch around the store in this shape. */
KERNEL(returns_before_a_barrier)
{
    if (G == 2)
        return;
    shared[L] = I;
    WAIT;
    out[I + 1] = shared[63 - L]; /* out-of-bounds */
}

KERNEL(long_copy)
{
    event_t done = async_work_group_copy(shared, in + 64 * G + 1, 64, 0); /* out-of-bounds */
    wait_group_events(1, &done);
    out[I] = shared[L];
}

KERNEL(races)
{
    local int count;
    if (L == 0)
        more[0] = G; /* kernel-race */
    count = 0;       /* kernel-race */
    atomic_inc(&count);
    ((global char *)out)[I / 2] = I; /* kernel-race */
}

/* Each read shares its two barriers with a write that is not next to it in the source. */
KERNEL(races_between_barriers)
{
    local int looped[64], skipped[64], chosen[64];
    int sum = 0;
    chosen[L] = skipped[L] = 0;
    for (int turn = 0; turn < n / 128; turn++) {
        looped[L] = turn;
        WAIT;
        sum += looped[63 - L]; /* kernel-race */
    }
    WAIT;
    sum += skipped[63 - L]; /* kernel-race */
    if (n < 0)
        WAIT;
    skipped[L] = 1;
    WAIT;
    sum += chosen[63 - L]; /* kernel-race */
    (n < 0 ? shared : chosen)[L] = 1;
    out[I] = sum;
}

/* A work-item's own accesses hide nobody else's. */
KERNEL(races_after_own_accesses)
{
    int sum = more[G] + more[G + n - 256];
    if (L == 0)
        more[4 + G] = 1;
    if (L == 63)
        more[G] = sum + 1; /* kernel-race */
    if (L < 2)
        sum += more[4 + G]; /* kernel-race */
    out[I] = sum;
}

KERNEL(uneven_loop)
{
    for (int k = L; k < 100; k += 64) {
        out[I] += k;
        WAIT; /* barrier-divergence */
    }
}

KERNEL(stale_tree)
{
    if (L < 60)
        shared[L] = in[I];
    for (int step = 32; step; step /= 2) {
        WAIT;
        if (L < step)
            shared[L] += shared[L + step]; /* uninitialized-read */
    }
    if (L == 0)
        out[G] = shared[0];
}

KERNEL(stale_vector)
{
    if (L < 60)
        shared[L] = in[I];
    WAIT;
    if (L < 16)
        vstore4(vload4(L, shared), L, out + 64 * G); /* uninitialized-read */
}

KERNEL(stale_counter)
{
    local int count;
    atomic_inc(&count);
    WAIT;
    out[I] = count; /* uninitialized-read */
}

/* Each index is just beyond what can be shown to fit. */
__attribute__((reqd_work_group_size(64, 1, 1))) KERNEL(nearly_in_range)
{
    local int tile[8][8];
    local int *flat = tile[0];
    int sum = 0, after = 0;
    tile[L / 8][L % 8] = L;
    WAIT;
    sum += flat[L + 1]; /* out-of-bounds */
    for (int k = 2; k < 9; k += 3)
        if (L == 0)
            sum += tile[k][0]; /* out-of-bounds */
    for (; after < 64; after += 2)
        sum++;
    if (L == 1)
        sum += flat[after]; /* out-of-bounds */
    if (L == 2)
        sum += flat[(L - 3) % 8]; /* out-of-bounds */
    if (L == 3)
        sum += flat[(char)(L * 43) / 4]; /* out-of-bounds */
    if (L == 4)
        sum += flat[in[64] & 64]; /* out-of-bounds */
    for (int k = 0; k < 8 && L == 5; k += -1) {
        sum += flat[k]; /* out-of-bounds */
        if (k)
            break;
    }
    if (L == 31)
        sum += ((local int2 *)flat)[L % 32 + 1].x; /* out-of-bounds */
    out[I] = sum;
}

KERNEL(copies_that_race)
{
    ((global five *)more)[0] = ((global const five *)in)[I / 128]; /* kernel-race */
    vstore_half(I * 0.5f, 0, (global half *)out);                  /* kernel-race */
}

KERNEL(early_use_of_a_copy)
{
    event_t done = async_work_group_copy(shared, in, 64, 0);
    out[I] = shared[L]; /* kernel-race */
    wait_group_events(1, &done);
}

KERNEL(early_copy)
{
    shared[L] = G; /* kernel-race */
    event_t done = async_work_group_copy(out + 64 * G, shared, 64, 0);
    wait_group_events(1, &done);
}

KERNEL(stale_copy)
{
    if (L < 60)
        shared[L] = G;
    WAIT;
    event_t done = async_work_group_copy(out + 64 * G, shared, 64, 0); /* uninitialized-read */
    wait_group_events(1, &done);
}

/* The lane or field that another writes is used, if by a detour. */
KERNEL(used_parts)
{
    global int4 *vectors = (global int4 *)more;
    int sum = 0;
    if (I == 0)
        more[1] = more[5] = more[9] = more[13] = more[21] = 1;
    if (I == 64) {
        int4 turning = vectors[0]; /* kernel-race */
        for (int k = 0; k < n / 256; k++)
            turning = turning.yzwx;
        float4 crossed = as_float4(vectors[1]); /* kernel-race */
        int4 indexed = vload4(2, more);         /* kernel-race */
        long2 wide = as_long2(vectors[3]);      /* kernel-race */
        five copy = ((global five *)more)[4];   /* kernel-race */
        sum = turning.x + cross(crossed, (float4)2).x + ((int *)&indexed)[n % 3] + wide.x + (&copy.a)[n % 3];
    }
    out[I] = sum;
}
