// usage: keeping correct|leak|hang. In-order queues, which the runtime never releases on OpenCL.
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

int main(int, char **argv)
{
    const std::string mode = argv[1];
    std::vector<sycl::queue> queues;
    queues.reserve(4);
    for (int i = 0; i < 4; i++)
        queues.emplace_back(sycl::property::queue::in_order{});
    int *sum = sycl::malloc_shared<int>(1, queues[0]); /* leak */
    sycl::buffer<int> cells(256);
    auto fill = [&](sycl::handler &handler) {
        sycl::accessor out(cells, handler);
        handler.parallel_for(256, [=](sycl::id<1> i) { out[i] = 1; });
    };
    if (mode == "hang") {
        sycl::host_accessor held(cells);
        queues[0].submit(fill).wait(); /* hang */
    }
    *sum = 0;
    for (int step = 0; step < 40; step++) {
        sycl::queue &queue = queues[step % 4];
        queue.submit(fill);
        queue.parallel_for(sycl::range<1>(256), sycl::reduction(sum, sycl::plus<>()), [](auto, auto &to) { to += 1; });
        queue.wait();
    }
    const bool is_right = *sum == 40 * 256;
    if (mode != "leak")
        sycl::free(sum, queues[0]);
    return !is_right;
}
