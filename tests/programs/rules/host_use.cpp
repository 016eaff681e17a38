// Missing waits and forbidden uses of USM, run as PROGRAM NAME bug|fixed.
#include <map>
#include <string>
#include <vector>

#include <sycl/sycl.hpp>

// SYCL rounds such a range up, and then passes the lambda as one argument.
constexpr size_t count = 5003;

struct scene {
    bool bug;
    sycl::queue queue{};
    int *in = sycl::malloc_device<int>(count, queue), *out = sycl::malloc_device<int>(count, queue);
    int *shared = sycl::malloc_shared<int>(count, queue);

    ~scene()
    {
        queue.wait();
        for (int *block : {in, out, shared})
            sycl::free(block, queue);
    }
};

static void two_kernels(scene &s)
{
    int *in = s.in, *out = s.out, *shared = s.shared;
    sycl::event filled = s.queue.parallel_for(count, [=](sycl::id<1> i) { in[i] = 1; });
    if (!s.bug)
        filled.wait();
    s.queue.parallel_for(count, [=](sycl::id<1> i) { out[i] = in[i]; }); /* two_kernels */
    filled.wait();
    s.queue.parallel_for(count, [=](sycl::id<1> i) { shared[i] = in[i]; });
}

static void two_counters(scene &s)
{
    using counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
    int *total = s.out, got = 0;
    s.queue.fill(total, 0, 1).wait();
    for (int i = 0; i < 2; i++)
        s.queue.parallel_for(64, [=](sycl::id<1>) { counter(*total)++; });
    if (!s.bug)
        s.queue.wait();
    s.queue.memcpy(&got, total, sizeof got).wait(); /* two_counters */
}

static void upload_to_the_idle_buffer(scene &s)
{
    static const std::vector<int> next(count);
    int *front = s.in, *back = s.out, *shared = s.shared;
    bool is_flipped = s.bug;
    s.queue.parallel_for(count, [=](sycl::id<1> i) { shared[i] = (is_flipped ? back : front)[i]; });
    s.queue.memcpy(back, next.data(), count * sizeof(int));
}

static void device_memory_under_a_kernel(scene &s)
{
    int *out = s.out;
    s.queue.parallel_for(count, [=](sycl::id<1> i) { out[i] = 1; });
    if (s.bug)
        *static_cast<volatile int *>(s.in) = 2; /* device_memory_under_a_kernel */
}

static void shared_memory_under_a_kernel(scene &s)
{
    int *shared = s.shared;
    sycl::event done = s.queue.parallel_for(count, [=](sycl::id<1> i) { shared[i] = 1; });
    if (!s.bug)
        done.wait();
    s.bug = static_cast<volatile int *>(shared)[count - 1]; /* shared_memory_under_a_kernel */
}

static void flag_and_host_task(scene &s)
{
    using flag = sycl::atomic_ref<int, sycl::memory_order::acq_rel, sycl::memory_scope::system>;
    int *shared = s.shared;
    shared[0] = 0;
    s.queue.single_task([=] { shared[2000] = 5, flag(shared[0]).store(1); });
    sycl::event done = s.queue.ext_oneapi_submit_barrier();
    done.get_info<sycl::info::event::command_execution_status>();
    while (!flag(shared[0]).load())
        ;
    s.bug = static_cast<volatile int *>(shared)[2000];
    done = s.queue.parallel_for(count, done, [=](sycl::id<1> i) { shared[i] = 2; });
    s.queue.submit([&](sycl::handler &task) {
        task.depends_on(done);
        task.host_task([=] { shared[0] += shared[count - 1]; });
    });
}

int main(int, char **argv)
{
    const std::map<std::string, void (*)(scene &)> scenarios = {
        {"two_kernels", two_kernels},
        {"two_counters", two_counters},
        {"upload_to_the_idle_buffer", upload_to_the_idle_buffer},
        {"device_memory_under_a_kernel", device_memory_under_a_kernel},
        {"shared_memory_under_a_kernel", shared_memory_under_a_kernel},
        {"flag_and_host_task", flag_and_host_task},
    };
    scene s{std::string(argv[2]) == "bug"};
    scenarios.at(argv[1])(s);
}
