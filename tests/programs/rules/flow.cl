/* No pointer is const, so only the code tells what each kernel does. */
typedef struct {
    int scale[3];
    global int *from, *unused, *to;
} job;

__attribute__((noinline)) global int *element(global int *array, size_t index)
{
    return array + index;
}

kernel void through_one_helper(global int *in, global int *out)
{
    *element(out, get_global_id(0)) = *element(in, get_global_id(0));
}

kernel void swapped_in_a_loop(global int *first, global int *second, global int *steps)
{
    for (int i = 0; i < *steps; i++) {
        global int *was_first = first;
        second[i] = first[i];
        first = second;
        second = was_first;
    }
}

__attribute__((noinline)) void work(job given)
{
    job own = given;
    own.to[get_global_id(0)] = own.from[0] * own.scale[get_global_id(1)];
}

kernel void in_a_struct(global int *from, global int *unused, global int *to)
{
    work((job){{1, 2, 3}, from, unused, to});
}

kernel void vectors_and_atomics(global float *in, global float *out, global int *count)
{
    if (in < out)
        vstore4(vload4(0, in), 0, out);
    atomic_inc(count);
}

kernel void stored_for_later(global int *kept, global ulong *table)
{
    *table = (ulong)kept;
}
