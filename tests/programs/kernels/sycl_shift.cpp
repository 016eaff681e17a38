// Writes 256 ints of a block of 256, shifted by the argument.
#include <cstdlib>

#include <sycl/sycl.hpp>

int main(int, char **argv)
{
    sycl::queue queue;
    const int by = std::atoi(argv[1]);
    int *out = sycl::malloc_shared<int>(256, queue);
    queue.parallel_for(sycl::nd_range<1>(256, 64), [=](sycl::nd_item<1> i) { out[i.get_global_id(0) + by] = 7; })
        .wait();
    const bool is_right = out[255] == 7;
    sycl::free(out, queue);
    return is_right ? 0 : 1;
}
