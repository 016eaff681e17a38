// expect: none
// Two unordered kernels and a copy all read one block. No pointer is const, so only their code shows that.
// build: $SYCL_PREFIX/bin/icpx -fsycl -g -O2 $SRC -Wl,-rpath,$SYCL_PREFIX/lib
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include <sycl/sycl.hpp>

int main()
{
    sycl::queue queue(sycl::cpu_selector_v);
    int *in = sycl::malloc_device<int>(256, queue), got = 0;
    int *twice = sycl::malloc_shared<int>(256, queue), *thrice = sycl::malloc_shared<int>(256, queue);
    queue.fill(in, 7, 256).wait();
    queue.parallel_for(256, [=](sycl::id<1> i) { twice[i] = 2 * in[i]; });
    queue.parallel_for(256, [=](sycl::id<1> i) { thrice[i] = 3 * in[i]; });
    queue.memcpy(&got, in, sizeof got);
    queue.wait();
    const bool right = got == 7 && twice[255] == 14 && thrice[255] == 21;
    for (int *block : {in, twice, thrice})
        sycl::free(block, queue);
    return !right;
}
