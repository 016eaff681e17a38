// Host, device and shared memory with copies, fills, interior pointers, a specialization constant and profiling.
#include <cmath>
#include <numeric>
#include <vector>

#include <sycl/sycl.hpp>

#include "expect.hpp"

constexpr int count = 1024, half = count / 2;
constexpr sycl::specialization_id<int> factor{1};

int main()
{
    sycl::queue queue(sycl::property::queue::enable_profiling{});
    int *host = sycl::malloc_host<int>(count, queue);
    int *device = sycl::malloc_device<int>(count, queue);
    float *shared = sycl::malloc_shared<float>(count, queue);
    EXPECT(sycl::get_pointer_type(device + 5, queue.get_context()) == sycl::usm::alloc::device);
    std::iota(host, host + count, 0);

    sycl::event uploaded = queue.copy(host, device, count);
    sycl::event filled = queue.fill(shared, 0.5f, count);
    sycl::event scaled = queue.submit([&](sycl::handler &h) {
        int *upper = device + half;
        h.depends_on(uploaded);
        h.set_specialization_constant<factor>(3);
        h.parallel_for(sycl::range<1>(half), [=](sycl::item<1> i, sycl::kernel_handler constants) {
            upper[i] *= constants.get_specialization_constant<factor>();
        });
    });
    sycl::event rooted = queue.parallel_for(sycl::range<1>(count), {filled, scaled},
                                            [=](sycl::id<1> i) { shared[i] += std::sqrt(float(device[i])); });
    std::vector<int> result(count);
    queue.copy(device, result.data(), count, rooted).wait_and_throw();

    for (int i = 0; i < count; i++) {
        EXPECT(result[i] == (i < half ? i : 3 * i));
        EXPECT(std::fabs(shared[i] - 0.5f - std::sqrt(float(result[i]))) < 1e-3f);
    }
    using when = std::uint64_t;
    const when first_end = scaled.get_profiling_info<sycl::info::event_profiling::command_end>();
    const when second_start = rooted.get_profiling_info<sycl::info::event_profiling::command_start>();
    EXPECT(0 < first_end && first_end <= second_start);
    sycl::free(host, queue);
    sycl::free(device, queue);
    sycl::free(shared, queue);
}
