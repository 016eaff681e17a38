// Work that passes between an in-order queue, an out-of-order queue and host tasks, many times over.
#include <sycl/sycl.hpp>

#include "expect.hpp"

constexpr int count = 256, rounds = 200;

int main()
{
    sycl::queue unordered;
    sycl::queue ordered(unordered.get_context(), unordered.get_device(), sycl::property::queue::in_order{});
    int *cells = sycl::malloc_shared<int>(count, unordered);
    int *copy = sycl::malloc_device<int>(count, unordered);

    sycl::event last = unordered.memset(cells, 0, count * sizeof *cells);
    for (int round = 0; round < rounds; round++) {
        ordered.copy(cells, copy, count, last);
        sycl::event added = ordered.parallel_for(count, [=](sycl::id<1> i) { cells[i] = copy[i] + 1; });
        sycl::event hosted = unordered.submit([&](sycl::handler &h) {
            h.depends_on(added);
            h.host_task([=] { cells[0] += 10; });
        });
        unordered.single_task(hosted, [=] { cells[1] = cells[0]; });
        last = unordered.ext_oneapi_submit_barrier();
    }
    unordered.wait_and_throw();
    ordered.wait_and_throw();

    EXPECT(cells[0] == 11 * rounds && cells[1] == cells[0] && cells[count - 1] == rounds);
    sycl::free(cells, unordered);
    sycl::free(copy, unordered);
}
