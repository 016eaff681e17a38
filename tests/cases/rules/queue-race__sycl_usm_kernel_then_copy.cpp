// expect: queue-race
// severity: warning
// The commonest SYCL mistake: a kernel writes device USM and a memcpy on the same default
// (out-of-order) queue reads it, with no event between them.
// build: $SYCL_PREFIX/bin/icpx -fsycl -g -O2 $SRC -Wl,-rpath,$SYCL_PREFIX/lib
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include <string>
#include <vector>

#include <sycl/sycl.hpp>

int main(int argc, char **argv)
{
    const bool bug = argc == 2 && std::string(argv[1]) == "bug";
    constexpr size_t count = 4096;
    sycl::queue queue(sycl::cpu_selector_v);
    int *cells = sycl::malloc_device<int>(count, queue);
    std::vector<int> result(count);
    sycl::event filled = queue.parallel_for(count, [=](sycl::id<1> i) { cells[i] = 7; });
    if (!bug)
        filled.wait();
    queue.memcpy(result.data(), cells, count * sizeof(int)); /* HERE */
    queue.wait();
    sycl::free(cells, queue);
    return !bug && result.back() != 7;
}
