/* For the kernels that launch_all.c runs. */
#define KERNEL(name) kernel void name(global const int *in, global int *out, global int *more, local int *shared, int n)
#define I ((int)get_global_id(0))
#define L ((int)get_local_id(0))
#define G ((int)get_group_id(0))
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
