/* As correct.cl, with what OpenCL C 2.0 adds. */
#include "prelude.h"

void add_to(int *cell, int value)
{
    *cell += value;
}

KERNEL(generic_pointers)
{
    int mine = 1;
    shared[L] = 2;
    int *any = I % 3 == 0 ? &mine : I % 3 == 1 ? (int *)shared + L : (int *)more + I;
    add_to(any, I);
    add_to(&mine, 5);
    out[I] = mine + shared[L] + vload2(0, (const int *)in + I / 2).y;
}

KERNEL(newer_atomics)
{
    local atomic_int count;
    if (L == 0)
        atomic_init(&count, 0);
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add_explicit(&count, L, memory_order_relaxed, memory_scope_work_group);
    work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
    out[I] = atomic_load(&count);
    int seen = 0;
    while (!atomic_compare_exchange_weak((global atomic_int *)more, &seen, seen + 1))
        continue;
}

KERNEL(group_functions)
{
    shared[L] = I;
    int sum = work_group_reduce_add(in[I]) + work_group_scan_inclusive_max(L);
    WAIT;
    out[I] = sum + shared[63 - L] + work_group_broadcast(I, 3);
}
