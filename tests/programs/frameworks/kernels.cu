/* Each comment says what xpusan must find for the words of the kernel's parameters: how it uses one, and where. A word
 * that it leaves out must not count as used. */
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// 0 reads first, 1 writes first
KERNEL twice(const int *in, int *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

// 0 writes likely, 2 reads likely
KERNEL guarded(float *out, int count, float *in)
{
    if ((int)INDEX < count)
        out[INDEX] += in[INDEX];
}

// 0 reads likely, 1 reads likely, 2 writes likely
KERNEL striding(const float *a, const float *b, float *sum, size_t count)
{
    for (size_t i = INDEX; i < count; i += gridDim.x * blockDim.x)
        sum[i] = a[i] + b[i];
}

// 0 reads likely, 1 reads likely, 2 writes likely
KERNEL product(const float *a, const float *b, float *c, int size)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = INDEX;
    float sum = 0;
    if (row >= size || column >= size)
        return;
    for (int k = 0; k < size; k++)
        sum += a[row * size + k] * b[k * size + column];
    c[row * size + column] = sum;
}

// 0 reads likely, 1 writes likely
KERNEL stencil(const float *in, float *out, int count)
{
    int i = INDEX;
    if (i > 0 && i < count - 1)
        out[i] = in[i - 1] + in[i] + in[i + 1];
}

// 0 reads first, 1 writes likely
KERNEL block_sums(const float *in, float *sums)
{
    __shared__ float part[256];
    part[threadIdx.x] = in[INDEX];
    for (unsigned half = blockDim.x / 2; __syncthreads(), half; half /= 2)
        if (threadIdx.x < half)
            part[threadIdx.x] += part[threadIdx.x + half];
    if (threadIdx.x == 0)
        sums[blockIdx.x] = part[0];
}

// 0 writes elsewhere
KERNEL at_offset(float *data, int offset) { data[offset + INDEX] += 1; }

// 0 writes elsewhere
KERNEL at_constant(float *data) { data[1024 + threadIdx.x] = 1; }

// 0 writes elsewhere
KERNEL in_range(float *data, int first, int end)
{
    if ((int)INDEX >= first && (int)INDEX < end)
        data[INDEX] = 1;
}

// 0 writes elsewhere
KERNEL odd_ones(float *data)
{
    if (INDEX % 2 == 1)
        data[INDEX] = 1;
}

// 0 writes elsewhere
KERNEL either_half(float *data, int is_second) { data[(is_second ? 512 : 0) + threadIdx.x] = 1; }

// 0 reads first, 1 writes elsewhere
KERNEL scatter(const int *places, float *out) { out[places[INDEX]] = 1; }

struct job {
    float *unused;
    const float *in;
    int count;
    float *out;
};

// 1 reads likely, 3 writes likely
KERNEL in_structure(job j)
{
    if ((int)INDEX < j.count)
        j.out[INDEX] = j.in[INDEX];
}

struct outputs {
    float *each[4];
    int count;
};

//
KERNEL indexed(outputs to) { to.each[blockIdx.x % to.count][threadIdx.x] = 1; }

// 0 writes likely
KERNEL counted(outputs to)
{
    if (to.count > 0)
        to.each[0][threadIdx.x] = 1;
    if (to.count > 1)
        to.each[1][threadIdx.x] = 2;
}

// 0 writes first
KERNEL optional(float *out, float *gradient, bool is_training)
{
    out[INDEX] = 1;
    if (is_training)
        gradient[INDEX] = 2;
}

// 0 writes likely
KERNEL unless_null(float *out)
{
    if (out)
        out[INDEX] = 1;
}

//
KERNEL chosen(float *a, float *b, int which) { (which ? a : b)[INDEX] = 1; }

// 0 writes likely
KERNEL up_to_end(float *begin, float *end)
{
    if (begin + INDEX < end)
        begin[INDEX] = 1;
}

// 0 reads first, 1 updates likely
KERNEL count_positive(const float *in, float *total)
{
    if (in[INDEX] > 0)
        atomicAdd(total, in[INDEX]);
}

// 0 polls first, 1 writes first, waits
KERNEL after_flag(volatile int *flag, float *out)
{
    while (!*flag)
        continue;
    out[INDEX] = 1;
}

struct strided {
    char *data;
    long size, stride;
};

// 0 reads likely, 3 writes likely
KERNEL square_roots(strided in, strided out)
{
    for (long i = (long)blockIdx.x * blockDim.x + threadIdx.x; i < out.size; i += (long)blockDim.x * gridDim.x)
        *(float *)(out.data + (int)i * (int)out.stride) = sqrtf(*(float *)(in.data + (int)i * (int)in.stride));
}

// 0 reads likely, 1 writes first
KERNEL row_sums(const float *in, float *sums, size_t columns)
{
    float sum = 0;
    for (size_t column = 0; column < columns; column++)
        sum += in[INDEX * columns + column];
    sums[INDEX] = sum;
}

//
KERNEL loop_if_asked(float *out, int count, int is_asked)
{
    for (int i = INDEX; is_asked && i < count; i += blockDim.x)
        out[i] = 1;
}
