// usage: hangs NAME. Programs that never end, and slow ones that come close.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <atomic>
#include <future>
#include <mutex>
#include <string>
#include <sys/epoll.h>
#include <thread>
#include <unistd.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static std::mutex results;
static std::atomic<bool> is_done;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static cl_event new_gate()
{
    return clCreateUserEvent(context, nullptr);
}

static cl_event marker_after(cl_command_queue on, cl_event gate)
{
    cl_event done;
    require(clEnqueueMarkerWithWaitList(on, 1, &gate, &done) == CL_SUCCESS);
    return done;
}

static void future()
{
    cl_event first = new_gate(), second = new_gate(), third = new_gate();
    cl_event forgotten = clCreateUserEvent(context, nullptr); /* UNSET */
    for (cl_event gate : {first, second, forgotten, third})
        marker_after(queue, gate);
    std::promise<void> finished;
    std::thread waiter([&] {
        clFinish(queue); /* FINISH */
        finished.set_value();
    });
    usleep(100000);
    for (cl_event gate : {first, second, third})
        require(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS);
    finished.get_future().get(); /* FUTURE */
    waiter.join();
}

static void spin()
{
    std::thread pollers[3];
    for (std::thread &poller : pollers)
        poller = std::thread([] {
            while (!is_done)
                usleep(100000000); /* SLEEP */
        });
    while (!is_done) /* SPIN */
        continue;
}

static void CL_CALLBACK take_results(cl_event, cl_int, void *)
{
    const std::lock_guard<std::mutex> guard(results); /* CALLBACK */
    is_done = true;
}

// With `later`, another thread ends the wait, which is for another queue.
static void wait_under_lock(bool later)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 1024, nullptr, nullptr);
    cl_command_queue other = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    cl_event gate = new_gate(), slow = new_gate(), done;
    require(clEnqueueFillBuffer(queue, buffer, "", 1, 0, 1024, 1, &gate, &done) == CL_SUCCESS);
    require(clSetEventCallback(done, CL_COMPLETE, take_results, nullptr) == CL_SUCCESS);
    require(clEnqueueFillBuffer(queue, buffer, "", 1, 0, 1024, 0, nullptr, nullptr) == CL_SUCCESS);
    marker_after(other, slow);
    std::thread opener([&] {
        sleep(later ? 3 : 0);
        require(clSetUserEventStatus(slow, CL_COMPLETE) == CL_SUCCESS);
    });
    {
        const std::lock_guard<std::mutex> guard(results);
        require(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS);
        require(clFinish(later ? other : queue) == CL_SUCCESS); /* UNDER LOCK */
    }
    opener.join();
    require(clFinish(queue) == CL_SUCCESS);
}

// The launcher looks at each of these threads.
static void slow_waits()
{
    std::thread sleeper([] { require(usleep(2000000) == 0); }), spinner([] {
        while (!is_done) {
        }
    });
    epoll_event event;
    require(epoll_wait(epoll_create1(0), &event, 1, 2000) == 0);
    is_done = true;
    sleeper.join();
    spinner.join();
}

int main(int, char **argv)
{
    const std::string name = argv[1];
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    if (name == "future")
        future();
    else if (name == "spin")
        spin();
    else if (name == "slow_waits")
        slow_waits();
    else
        wait_under_lock(name == "callback_waits_a_while");
}
