// expect: cross-context
// severity: warning
// A pinned staging block comes from a helper queue with a context of its own, and is copied on the working queue.
// build: $SYCL_PREFIX/bin/icpx -fsycl -g -O1 $SRC -Wl,-rpath,$SYCL_PREFIX/lib
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include <string>

#include <sycl/sycl.hpp>

int main(int argc, char **argv)
{
    const bool bug = argc == 2 && std::string(argv[1]) == "bug";
    constexpr int count = 256;
    sycl::device device;
    sycl::queue helper(sycl::context(device), device), work(sycl::context(device), device);
    sycl::queue &owner = bug ? helper : work;
    int *pinned = sycl::malloc_host<int>(count, owner), *cells = sycl::malloc_device<int>(count, work), got = 0;
    for (int i = 0; i < count; i++)
        pinned[i] = 8;
    work.memcpy(cells, pinned, count * sizeof(int)).wait(); /* HERE */
    work.memcpy(&got, cells + count - 1, sizeof got).wait();
    sycl::free(cells, work);
    sycl::free(pinned, owner);
    return got != 8;
}
