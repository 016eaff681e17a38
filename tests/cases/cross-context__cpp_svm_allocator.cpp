// expect: cross-context
// The program makes its own context and gives it to cl::SVMAllocator. For
// coarse-grained memory the allocator then maps the block on the bindings'
// default queue, which it silently builds on a second, default context.
// The cure is to make our own queue the default one first.
// build: g++ -std=c++17 -g -O1 $SRC -lOpenCL -pthread
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 200
#include <CL/opencl.hpp>

#include <cstdio>
#include <numeric>
#include <string>

static const char source[] = "kernel void triple(global int *a) { a[get_global_id(0)] *= 3; }";

static int run(bool share_queue)
{
    std::vector<cl::Device> devices;
    cl::Platform::getDefault().getDevices(CL_DEVICE_TYPE_ALL, &devices);
    cl::Context context(devices.at(0));
    cl::CommandQueue queue(context, devices[0]);
    if (share_queue)
        cl::CommandQueue::setDefault(queue);

    const size_t count = 256;
    cl::SVMAllocator<int, cl::SVMTraitCoarse<>> allocator(context);
    cl::coarse_svm_vector<int> samples(count, 0, allocator); /* HERE */
    std::iota(samples.begin(), samples.end(), 1);

    cl::Program program(context, source);
    program.build("-cl-std=CL1.2");
    cl::Kernel triple(program, "triple");
    triple.setArg(0, samples);
    queue.enqueueUnmapSVM(samples);
    queue.enqueueNDRangeKernel(triple, cl::NullRange, cl::NDRange(count));
    queue.enqueueMapSVM(samples.data(), CL_TRUE, CL_MAP_READ, count * sizeof(int));
    const int sum = std::accumulate(samples.begin(), samples.end(), 0);
    queue.enqueueUnmapSVM(samples);
    queue.finish();

    std::printf("sum %d\n", sum);
    return sum != int(3 * count * (count + 1) / 2);
}

int main(int argc, char **argv)
{
    const std::string mode = argc == 2 ? argv[1] : "";
    if (mode != "bug" && mode != "fixed") {
        std::fprintf(stderr, "usage: %s bug|fixed\n", argv[0]);
        return 2;
    }
    try {
        return run(mode == "fixed");
    } catch (const cl::Error &e) {
        std::fprintf(stderr, "%s failed with %d\n", e.what(), e.err());
    } catch (const std::exception &e) {
        std::fprintf(stderr, "exception: %s\n", e.what());
    }
    return 1;
}
