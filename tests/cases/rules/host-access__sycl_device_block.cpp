// expect: host-access
// options: --deep
// The host reads a device allocation in place. A CPU device allows it, and a discrete GPU does not.
// build: $SYCL_PREFIX/bin/icpx -fsycl -g -O1 $SRC -Wl,-rpath,$SYCL_PREFIX/lib
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include <string>

#include <sycl/sycl.hpp>

int main(int argc, char **argv)
{
    const bool bug = argc == 2 && std::string(argv[1]) == "bug";
    sycl::queue queue;
    int *cell = sycl::malloc_device<int>(1, queue), got = 0;
    queue.single_task([=] { *cell = 11; }).wait();
    if (bug)
        got = *cell; /* HERE */
    else
        queue.memcpy(&got, cell, sizeof got).wait();
    sycl::free(cell, queue);
    return got != 11;
}
