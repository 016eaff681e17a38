// expect: host-race
// severity: error
// options: --deep
// The host reads shared USM that a pending kernel writes.
// build: $SYCL_PREFIX/bin/icpx -fsycl -g -O2 $SRC -Wl,-rpath,$SYCL_PREFIX/lib
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include <string>

#include <sycl/sycl.hpp>

int main(int argc, char **argv)
{
    const bool bug = argc == 2 && std::string(argv[1]) == "bug";
    constexpr size_t count = 1 << 14;
    sycl::queue queue(sycl::cpu_selector_v);
    int *cells = sycl::malloc_shared<int>(count, queue);
    queue.parallel_for(count, [=](sycl::id<1> i) { cells[i] = 7; });
    if (!bug)
        queue.wait();
    const int got = static_cast<volatile int *>(cells)[count / 2]; /* HERE */
    queue.wait();
    sycl::free(cells, queue);
    return got != 7;
}
