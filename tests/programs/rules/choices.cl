/* The first two and the last use `in` under no condition but a test against a bound. */
kernel void straight(global const int *in, global int *out, int factor)
{
    out[get_global_id(0)] = factor * in[get_global_id(0)];
}

kernel void bounded(global const int *in, global int *out, int count)
{
    int i = get_global_id(0);
    if (i < count)
        out[i] = in[i];
}

kernel void selected(global const int *in, global const int *other, global int *out, int which)
{
    *out = *(which ? in : other);
}

kernel void indexed(global const int *in, global const int *other, global int *out, int which)
{
    global const int *both[] = {in, other};
    *out = *both[which];
}

kernel void optional(global const int *in, global int *out, int uses_in)
{
    if (uses_in > 0)
        *out += *in;
}

kernel void looped(global const int *in, global int *out, int count)
{
    for (int i = 0; i < count; i++)
        *out += in[i];
}
