// OpenCL through the C++ bindings, which retain whatever a query gives them.
#define CL_HPP_CL_1_2_DEFAULT_BUILD /* PoCL 6 refuses OpenCL C 2.0 */
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include "styles.hpp"

#include <CL/opencl.hpp>
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>

constexpr size_t N = 1024, BYTES = N * sizeof(int);
using Numbers = std::vector<int>;
using Events = std::vector<cl::Event>;

static const char *const SOURCE = R"(
kernel void fill(global int *p, int v) { p[get_global_id(0)] = v; }
kernel void add(global const int *in, global int *out, int v) { out[get_global_id(0)] = in[get_global_id(0)] + v; }
)";

struct Setup {
    cl::Device device;
    cl::Context context{device};
    cl::CommandQueue queue{context, device};

    explicit Setup(cl::Device given = cl::Device::getDefault()) : device(std::move(given)) {}
    cl::Buffer buffer(size_t bytes = BYTES) const { return {context, CL_MEM_READ_WRITE, bytes}; }
    cl::Kernel kernel(const char *name) const { return {cl::Program(context, SOURCE, true), name}; }
};

static bool all_are(const Numbers &numbers, int value)
{
    return std::all_of(numbers.begin(), numbers.end(), [=](int number) { return number == value; });
}

static bool holds(const cl::CommandQueue &queue, const cl::Buffer &buffer, int value)
{
    Numbers got(N);
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, BYTES, got.data());
    return all_are(got, value);
}

static cl::Event fill(const cl::CommandQueue &queue, cl::Kernel kernel, const cl::Buffer &buffer, int value,
                      const Events &after = {})
{
    cl::Event done;
    kernel.setArg(0, buffer);
    kernel.setArg(1, value);
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, N, cl::NullRange, &after, &done);
    return done;
}

static void then(cl::Event event, std::function<void()> function)
{
    using Function = std::function<void()>;
    auto run = [](cl_event, cl_int, void *data) { (*std::unique_ptr<Function>(static_cast<Function *>(data)))(); };
    event.setCallback(CL_COMPLETE, run, new Function(std::move(function)));
}

template <class Function> static bool fails(Function function)
{
    try {
        function();
    } catch (const cl::Error &) {
        return true;
    }
    return false;
}

class Pool
{
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::packaged_task<void()>> tasks;
    std::vector<std::thread> threads;
    bool is_closing = false;

    void work()
    {
        for (;;) {
            std::unique_lock lock(mutex);
            changed.wait(lock, [&] { return is_closing || !tasks.empty(); });
            if (tasks.empty())
                return;
            auto task = std::move(tasks.front());
            tasks.pop_front();
            lock.unlock();
            task();
        }
    }

public:
    Pool()
    {
        for (int i = 0; i < 3; i++)
            threads.emplace_back([this] { work(); });
    }
    ~Pool()
    {
        mutex.lock();
        is_closing = true;
        mutex.unlock();
        changed.notify_all();
        for (auto &thread : threads)
            thread.join();
    }
    std::future<void> submit(std::function<void()> function)
    {
        std::lock_guard lock(mutex);
        changed.notify_one();
        return tasks.emplace_back(std::move(function)).get_future();
    }
};

STYLE(defaults_and_functors)
{
    Numbers in(N, 1), out(N);
    cl::Buffer a(in.begin(), in.end(), true), b(out.begin(), out.end(), false, true);
    cl::KernelFunctor<cl::Buffer, cl::Buffer, int> add(cl::Program(SOURCE, true), "add");
    add(cl::EnqueueArgs(N), a, b, 2);
    Numbers got(N);
    cl::copy(b, got.begin(), got.end());
    REQUIRE(all_are(got, 3));
}

STYLE(static_pool_with_thread_local_queues)
{
    static Setup setup;
    static cl::Kernel shared = setup.kernel("fill");
    static std::mutex kernel_mutex;
    static Pool pool;
    for (int i = 0; i < 30; i++)
        pool.submit([i] {
            thread_local cl::CommandQueue queue(setup.context);
            cl::Buffer buffer = setup.buffer();
            std::unique_lock lock(kernel_mutex);
            fill(queue, shared, buffer, i);
            lock.unlock();
            REQUIRE(holds(queue, buffer, i));
        });
}

STYLE(one_job_wanders_through_a_pool)
{
    Setup setup;
    Pool pool;
    cl::Kernel kernel = setup.kernel("fill");
    cl::Buffer buffer = setup.buffer();
    for (int i = 0; i < 30; i++) {
        cl::Event done;
        pool.submit([&] { kernel.setArg(0, buffer); }).get();
        pool.submit([&] { kernel.setArg(1, i); }).get();
        pool.submit([&] { setup.queue.enqueueNDRangeKernel(kernel, 0, N, cl::NullRange, nullptr, &done); }).get();
        pool.submit([&] { done.wait(); }).get();
        pool.submit([&] { REQUIRE(holds(cl::CommandQueue(setup.context), buffer, i)); }).get();
    }
}

STYLE(futures_from_callbacks)
{
    Setup setup;
    cl::Kernel kernel = setup.kernel("fill");
    std::vector<std::future<Numbers>> results;
    for (int i = 0; i < 20; i++) {
        auto promise = std::make_shared<std::promise<Numbers>>();
        auto numbers = std::make_shared<Numbers>(N);
        cl::Buffer buffer = setup.buffer();
        cl::Event read;
        fill(setup.queue, kernel, buffer, i);
        setup.queue.enqueueReadBuffer(buffer, CL_FALSE, 0, BYTES, numbers->data(), nullptr, &read);
        results.push_back(promise->get_future());
        then(read, [promise, numbers, buffer, read] { promise->set_value(*numbers); });
    }
    setup.queue.flush();
    for (int i = 0; i < 20; i++)
        REQUIRE(all_are(results[i].get(), i));
}

STYLE(callbacks_that_enqueue_on_the_other_queue)
{
    Setup setup;
    cl::CommandQueue queues[2] = {setup.queue, cl::CommandQueue(setup.context)};
    cl::Buffer buffer = setup.buffer();
    std::promise<void> ended;
    Numbers staging(N);
    std::function<void(int)> step = [&](int i) {
        if (i == 30)
            return ended.set_value();
        cl::Event done;
        staging = Numbers(N, i);
        queues[i % 2].enqueueWriteBuffer(buffer, CL_FALSE, 0, BYTES, staging.data(), nullptr, &done);
        queues[i % 2].flush();
        then(done, [&step, i] { step(i + 1); });
    };
    step(0);
    ended.get_future().get();
    REQUIRE(holds(setup.queue, buffer, 29));
}

STYLE(sub_buffers_outlive_their_parent)
{
    Setup setup;
    std::vector<cl::Buffer> parts;
    {
        cl::Buffer whole = setup.buffer(4 * BYTES);
        for (size_t i = 0; i < 4; i++) {
            cl_buffer_region region{i * BYTES, BYTES};
            parts.push_back(whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region));
        }
    }
    std::vector<std::future<void>> jobs;
    cl::Program program(setup.context, SOURCE, true);
    for (const cl::Buffer &part : parts)
        jobs.push_back(std::async(std::launch::async, [&] {
            cl::CommandQueue queue(part.getInfo<CL_MEM_CONTEXT>());
            fill(queue, cl::Kernel(program, "fill"), part, 7).wait();
        }));
    jobs.clear();
    cl::Memory parent = parts[0].getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>();
    parts.clear();
    REQUIRE(holds(setup.queue, cl::Buffer(parent(), true), 7));
}

STYLE(sub_device_is_reached_through_its_queue)
{
    const cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    std::vector<cl::Device> parts;
    cl::Device::getDefault().createSubDevices(equally, &parts);
    cl::CommandQueue queue = Setup(parts[0]).queue;
    cl::Device device = queue.getInfo<CL_QUEUE_DEVICE>();
    REQUIRE(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>() == 1);
    REQUIRE(device.getInfo<CL_DEVICE_PARENT_DEVICE>() == cl::Device::getDefault());
}

STYLE(everything_is_reached_through_queries)
{
    cl::Event done;
    cl::Kernel kernel;
    cl::Buffer buffer;
    {
        Setup setup;
        done = fill(setup.queue, kernel = setup.kernel("fill"), buffer = setup.buffer(), 4);
        done.wait();
    }
    cl::Program program = kernel.getInfo<CL_KERNEL_PROGRAM>();
    kernel = cl::Kernel(program, "fill");
    cl::CommandQueue queue(done.getInfo<CL_EVENT_CONTEXT>(), program.getInfo<CL_PROGRAM_DEVICES>()[0]);
    fill(queue, kernel.clone(), buffer, 5);
    REQUIRE(holds(queue, buffer, 5));
}

STYLE(image_outlives_its_buffer)
{
    Setup setup;
    Numbers numbers(N, 6), got(N);
    cl::Image1DBuffer image(setup.context, CL_MEM_READ_WRITE, {CL_R, CL_SIGNED_INT32}, N, setup.buffer());
    setup.queue.enqueueWriteImage(image, CL_FALSE, {0, 0, 0}, {N, 1, 1}, 0, 0, numbers.data());
    REQUIRE(holds(setup.queue, cl::Buffer(image.getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>()(), true), 6));
    cl::Image2D square(setup.context, CL_MEM_USE_HOST_PTR, {CL_R, CL_SIGNED_INT32}, 30, 32, 32 * sizeof(int),
                       got.data());
    size_t row_pitch, slice_pitch;
    void *view =
        setup.queue.enqueueMapImage(square, CL_TRUE, CL_MAP_WRITE, {2, 2, 0}, {8, 8, 1}, &row_pitch, &slice_pitch);
    setup.queue.enqueueFillImage(square, cl_int4{}, {10, 0, 0}, {20, 32, 1});
    setup.queue.enqueueUnmapMemObject(square, view);
    setup.queue.finish();
}

STYLE(svm_vectors_grow)
{
    cl::Kernel kernel(cl::Program(SOURCE, true), "fill");
    cl::CommandQueue queue = cl::CommandQueue::getDefault();
    cl::coarse_svm_vector<int> coarse;
    cl::fine_svm_vector<int> fine;
    for (size_t i = 0; i < N; i++) {
        coarse.push_back(0);
        fine.push_back(0);
    }
    cl::unmapSVM(coarse);
    cl::KernelFunctor<cl::coarse_svm_vector<int> &, int>{kernel}(cl::EnqueueArgs(N), coarse, 8);
    cl::KernelFunctor<int *, int>{kernel}(cl::EnqueueArgs(N), fine.data(), 9);
    cl::mapSVM(coarse);
    REQUIRE(coarse[5] == 8 && fine[5] == 9);
    auto single = cl::allocate_svm<int, cl::SVMTraitCoarse<>>(3);
    REQUIRE(*single == 3);
}

STYLE(out_of_order_diamond_behind_a_user_event)
{
    Setup setup;
    cl::CommandQueue queue(setup.context, cl::QueueProperties::OutOfOrder);
    cl::Kernel add = setup.kernel("add");
    cl::Buffer in = setup.buffer(), outs[2] = {setup.buffer(), setup.buffer()};
    cl::UserEvent go(setup.context);
    Events first{fill(queue, setup.kernel("fill"), in, 1, {go})}, sides;
    for (const cl::Buffer &out : outs)
        sides.push_back(cl::KernelFunctor<cl::Buffer, cl::Buffer, int>(add)({queue, first, N}, in, out, 1));
    auto opener = std::async(std::launch::async, [&] { go.setStatus(CL_COMPLETE); });
    cl::WaitForEvents(sides);
    REQUIRE(holds(queue, outs[0], 2) && holds(queue, outs[1], 2));
}

STYLE(two_contexts_bridged_by_a_user_event)
{
    Setup from, to;
    cl::Buffer source = from.buffer(), target = to.buffer();
    Numbers staging(N);
    cl::UserEvent arrived(to.context);
    Events after{arrived};
    cl::Event read;
    to.queue.enqueueWriteBuffer(target, CL_FALSE, 0, BYTES, staging.data(), &after);
    from.queue.enqueueFillBuffer(source, 3, 0, BYTES);
    from.queue.enqueueReadBuffer(source, CL_FALSE, 0, BYTES, staging.data(), nullptr, &read);
    then(read, [arrived]() mutable { arrived.setStatus(CL_COMPLETE); });
    from.queue.flush();
    REQUIRE(holds(to.queue, target, 3));
}

STYLE(pinned_double_buffering)
{
    Setup setup;
    cl::CommandQueue transfers(setup.context);
    cl::Kernel add = setup.kernel("add");
    cl::Buffer pinned(setup.context, CL_MEM_ALLOC_HOST_PTR, 2 * BYTES), ins[2] = {setup.buffer(), setup.buffer()};
    cl::Buffer out = setup.buffer();
    auto *host = static_cast<int *>(transfers.enqueueMapBuffer(pinned, CL_TRUE, CL_MAP_WRITE, 0, 2 * BYTES));
    Events uploaded[2], used[2];
    for (int i = 0; i < 10; i++) {
        int side = i % 2;
        if (i >= 2)
            uploaded[side][0].wait();
        std::fill_n(host + side * N, N, i);
        uploaded[side].resize(1);
        uploaded[side][0] = cl::Event();
        transfers.enqueueWriteBuffer(ins[side], CL_FALSE, 0, BYTES, host + side * N, &used[side], &uploaded[side][0]);
        used[side] = {
            cl::KernelFunctor<cl::Buffer, cl::Buffer, int>(add)({setup.queue, uploaded[side], N}, ins[side], out, 1)};
    }
    REQUIRE(holds(setup.queue, out, 10));
    transfers.enqueueUnmapMemObject(pinned, host);
}

STYLE(failed_builds_and_calls)
{
    Setup setup;
    cl::Program broken(setup.context, "kernel void f() { nonsense }"),
        unresolved(setup.context, "void g(); kernel void f() { g(); }");
    REQUIRE(fails([&] { broken.build(nullptr, [](cl_program, void *) {}); }));
    REQUIRE(fails([&] { cl::Kernel(broken, "f"); }));
    REQUIRE(fails([&] { cl::Context(CL_DEVICE_TYPE_ACCELERATOR); }));
    REQUIRE(fails([&] { setup.buffer(0); }));
    cl::Buffer buffer = setup.buffer();
    cl::Kernel kernel = setup.kernel("fill");
    REQUIRE(fails([&] { setup.queue.enqueueNDRangeKernel(kernel, 0, N); }));
    REQUIRE(fails([&] { kernel.setArg(1, buffer); }));
    void *view = setup.queue.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_WRITE, 0, BYTES);
    REQUIRE(clEnqueueUnmapMemObject(setup.queue(), buffer(), view, 1, nullptr, nullptr) != CL_SUCCESS);
    setup.queue.enqueueUnmapMemObject(buffer, view);
    REQUIRE(clEnqueueWriteBuffer(setup.queue(), buffer(), CL_FALSE, 0, BYTES, Numbers(N).data(), 1, nullptr, nullptr));
    fill(setup.queue, kernel, buffer, 2);
    REQUIRE(holds(setup.queue, buffer, 2));
}

STYLE(compiled_linked_and_cached_as_binary)
{
    Setup setup;
    cl::Program part(setup.context, SOURCE), other(setup.context, "int unused(void) { return 1; }");
    part.compile();
    other.compile();
    cl::Program cached(setup.context, {setup.device}, cl::linkProgram(part, other).getInfo<CL_PROGRAM_BINARIES>());
    cached.build();
    std::vector<cl::Kernel> kernels;
    cached.createKernels(&kernels);
    cl::Buffer buffer = setup.buffer();
    fill(setup.queue, cl::Kernel(cached, "fill"), buffer, 2);
    REQUIRE(holds(setup.queue, buffer, 2));
}

STYLE(host_memory_is_freed_by_the_destructor_callback)
{
    Setup setup;
    cl::Kernel kernel = setup.kernel("fill");
    for (int i = 0; i < 20; i++) {
        auto *numbers = new Numbers(N);
        cl::Buffer buffer(setup.context, CL_MEM_USE_HOST_PTR, BYTES, numbers->data());
        buffer.setDestructorCallback([](cl_mem, void *data) { delete static_cast<Numbers *>(data); }, numbers);
        fill(setup.queue, kernel, buffer, i);
    }
    setup.queue.finish();
}

STYLE(destructor_callback_releases_the_next)
{
    Setup setup;
    void *block = clSVMAlloc(setup.context(), CL_MEM_READ_WRITE, BYTES, 0);
    using Owner = std::pair<cl::Context, void *>;
    cl::Buffer buffer(setup.context, CL_MEM_USE_HOST_PTR, BYTES, block);
    auto free_block = [](cl_mem, void *data) {
        std::unique_ptr<Owner> owner(static_cast<Owner *>(data));
        clSVMFree(owner->first(), owner->second);
    };
    buffer.setDestructorCallback(free_block, new Owner(setup.context, block));
    setup.queue.enqueueFillBuffer(buffer, 1, 0, BYTES);
    buffer = cl::Buffer();
    setup.queue.finish();
}

static __attribute__((noinline)) void finish_deep_down(const cl::CommandQueue &queue)
{
    volatile char room[1 << 14];
    room[0] = 0;
    queue.finish();
    REQUIRE(!room[0]);
}

STYLE(exception_through_a_callback)
{
    Setup setup;
    cl::UserEvent event(setup.context);
    event.setStatus(CL_COMPLETE);
    REQUIRE(fails([&] { then(event, [] { throw cl::Error(-1); }); }));
    finish_deep_down(setup.queue);
}

STYLE(native_kernel_frees_the_source_of_an_earlier_upload)
{
    Setup setup;
    cl::Buffer buffer = setup.buffer();
    auto numbers = std::make_unique<Numbers>(N);
    setup.queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, BYTES, numbers->data());
    auto *pointer = &numbers;
    auto drop = [](void *data) { (*static_cast<decltype(pointer) *>(data))->reset(); };
    const cl::vector<cl::Memory> none; /* the bindings of 2024 crash without a list */
    setup.queue.enqueueNativeKernel(drop, {&pointer, sizeof pointer}, &none);
    setup.queue.finish();
}

STYLE(queue_is_dropped_before_its_event_is_awaited)
{
    Setup setup;
    cl::Buffer buffer = setup.buffer();
    cl::Event done;
    {
        Numbers numbers(N, 2);
        cl::CommandQueue(setup.context).enqueueWriteBuffer(buffer, CL_FALSE, 0, BYTES, numbers.data(), nullptr, &done);
        done.wait();
    }
    REQUIRE(holds(setup.queue, buffer, 2));
}

STYLE(cancelled_through_a_user_event)
{
    Setup setup;
    cl::Buffer buffer = setup.buffer();
    cl::UserEvent go(setup.context);
    Events after{go};
    cl::Event done;
    Numbers numbers(N);
    setup.queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, BYTES, numbers.data(), &after, &done);
    go.setStatus(-1);
    REQUIRE(fails([&] { done.wait(); }));
}

STYLE(workers_take_a_kernel_in_turns_and_leave_a_default_in_it)
{
    Setup setup;
    cl::Kernel kernel = setup.kernel("fill");
    std::mutex mutex;
    auto work = [&](int value) {
        cl::Buffer buffer = setup.buffer();
        for (int round = 0; round < 50; round++, std::this_thread::yield()) {
            std::lock_guard lock(mutex);
            fill(setup.queue, kernel, buffer, value);
            kernel.setArg(1, -value);
        }
        REQUIRE(holds(setup.queue, buffer, value));
    };
    std::jthread first(work, 1), second(work, 2), third(work, 3);
}

STYLE(user_event_is_set_after_a_condition_under_two_locks)
{
    Setup setup;
    cl::UserEvent start(setup.context);
    cl::Buffer buffer = setup.buffer();
    std::mutex outer[2], inner;
    std::condition_variable changed;
    int step = 0;
    auto work = [&](int self) {
        std::lock_guard own(outer[self]);
        std::unique_lock lock(inner);
        for (; step < 20000; step++, changed.notify_one())
            changed.wait(lock, [&] { return step % 2 == self; });
        if (self == 0)
            start.setStatus(CL_COMPLETE);
    };
    std::jthread first(work, 0), second(work, 1);
    fill(setup.queue, setup.kernel("fill"), buffer, 7, {start}).wait();
    REQUIRE(holds(setup.queue, buffer, 7));
}
