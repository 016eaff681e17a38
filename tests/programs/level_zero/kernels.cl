kernel void twice(global const int *in, global int *out)
{
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}

kernel void every_kind(constant int *table, local int *scratch, read_only image2d_t source, write_only image2d_t target,
                       sampler_t sampler, long number, global int *unused)
{
    scratch[get_local_id(0)] = table[number];
    barrier(CLK_LOCAL_MEM_FENCE);
    write_imagei(target, (int2)(scratch[0], 0), read_imagei(source, sampler, (int2)(0, 0)));
}

kernel void clear_range(global int *begin, global int *end)
{
    for (global int *at = begin + get_global_id(0); at < end; at += get_global_size(0))
        *at = 0;
}
