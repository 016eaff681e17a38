// Records a kernel, a host task and a kernel into a graph and replays it. With an argument, the queue is in order.
#include <numeric>

#include <sycl/sycl.hpp>

#include "expect.hpp"

constexpr int count = 64, replays = 10;

int main(int argc, char **)
{
    sycl::queue queue = argc > 1 ? sycl::queue(sycl::property::queue::in_order{}) : sycl::queue();
    int *cells = sycl::malloc_shared<int>(count + 1, queue);
    int *total = cells + count;
    queue.fill(cells, 0, count).wait();
    {
        sycl::ext::oneapi::experimental::command_graph graph(queue.get_context(), queue.get_device());
        graph.begin_recording(queue);
        sycl::event bumped = queue.parallel_for(count, [=](sycl::id<1> i) { cells[i] += 1; });
        sycl::event summed = queue.submit([&](sycl::handler &h) {
            h.depends_on(bumped);
            h.host_task([=] { *total = std::accumulate(cells, cells + count, 0); });
        });
        queue.parallel_for(sycl::range<1>(count), summed, [=](sycl::id<1> i) { cells[i] += *total / count; });
        graph.end_recording();

        auto runnable = graph.finalize();
        for (int i = 0; i < replays; i++)
            queue.ext_oneapi_graph(runnable).wait_and_throw();
    }
    EXPECT(cells[0] == (2 << replays) - 2 && cells[count - 1] == cells[0]);
    sycl::free(cells, queue);
}
