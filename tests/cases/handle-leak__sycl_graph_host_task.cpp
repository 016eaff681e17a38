// expect: handle-leak
// Records kernel, host task, kernel into a SYCL graph and replays it three
// times. Two USM blocks are allocated; the buggy run frees only one of them.
// The queue is out-of-order because this runtime never releases an in-order one.
// build: $SYCL_PREFIX/bin/icpx -fsycl -g -O1 $SRC -Wl,-rpath,$SYCL_PREFIX/lib
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include <cstdio>
#include <numeric>
#include <string>

#include <sycl/sycl.hpp>

namespace ext = sycl::ext::oneapi::experimental;

int main(int argc, char **argv)
{
    const std::string mode = argc == 2 ? argv[1] : "";
    if (mode != "bug" && mode != "fixed") {
        std::fprintf(stderr, "usage: %s bug|fixed\n", argv[0]);
        return 2;
    }
    constexpr int count = 64, replays = 3;
    sycl::queue queue(sycl::cpu_selector_v);
    int *cells = sycl::malloc_shared<int>(count, queue);
    int *total = sycl::malloc_shared<int>(1, queue); /* HERE */
    queue.fill(cells, 0, count).wait();

    {
        ext::command_graph graph(queue.get_context(), queue.get_device());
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

    const int got = cells[0];
    std::printf("cell 0 is %d\n", got);
    sycl::free(cells, queue);
    if (mode == "fixed")
        sycl::free(total, queue);
    return got != 14;
}
