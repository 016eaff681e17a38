/* For each count on stdin, launches a kernel that often, and prints the nanoseconds for one launch. */
#include <chrono>
#include <cstdio>

__global__ void add(const float *a, const float *b, float *sum, int count)
{
    if (threadIdx.x < count)
        sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

int main()
{
    enum { COUNT = 32, BATCH = 500 }; /* a full queue would measure the device */
    float *arrays[3];
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    for (float *&array : arrays)
        cudaMalloc(&array, COUNT * sizeof *array);
    for (int launches; scanf("%d", &launches) == 1; fflush(stdout)) {
        std::chrono::duration<double, std::nano> spent{};
        for (int done = 0; done < launches; done += BATCH) {
            auto start = std::chrono::steady_clock::now();
            for (int i = 0; i < BATCH; i++)
                add<<<1, COUNT, 0, stream>>>(arrays[0], arrays[1], arrays[2], COUNT);
            spent += std::chrono::steady_clock::now() - start;
            if (cudaStreamSynchronize(stream) != cudaSuccess || cudaGetLastError() != cudaSuccess)
                return 1;
        }
        printf("%f\n", spent.count() / launches);
    }
}
