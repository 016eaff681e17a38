struct line {
    char unused;
    long slope, intercept;
};

kernel void add(global int *cells, int amount)
{
    cells[get_global_id(0)] += amount;
}

kernel void mixed(global int *out, constant int *in, struct line line, int3 vector, global int *nothing)
{
    size_t i = get_global_id(0);
    out[i] = line.slope * in[i] + line.intercept + vector.z + (nothing ? *nothing : 0);
}

/* Transposes each tile, and then reverses it. */
__attribute__((reqd_work_group_size(4, 4, 1))) kernel void turn_tiles(global int *cells, local int *second)
{
    local int first[4][4];
    size_t x = get_local_id(0), y = get_local_id(1);
    global int *cell = &cells[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    first[y][x] = *cell;
    barrier(CLK_LOCAL_MEM_FENCE);
    second[4 * y + x] = first[x][y];
    barrier(CLK_LOCAL_MEM_FENCE);
    *cell = second[15 - 4 * y - x];
}
