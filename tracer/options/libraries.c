#include "tracer/options/libraries.h"

#include <string.h>

#define SYCL(traits) LIBRARY_RUNTIME | (traits), NULL, "the SYCL runtime"
#define UNDER_SYCL SYCL(LIBRARY_OWNS_LOCKS | LIBRARY_POOLS_MEMORY)
#define OF_API(api, traits) LIBRARY_RUNTIME | (traits), api, NULL
#define OPENCL_DRIVER OF_API("opencl", LIBRARY_DRIVER)
#define PLUMBING(title) LIBRARY_RUNTIME | LIBRARY_PLUMBING, NULL, title
#define PYTHON PLUMBING("Python")
#define RUNTIME .traits = LIBRARY_RUNTIME
#define CLOSED .traits = LIBRARY_RUNTIME | LIBRARY_CLOSED_KERNELS
#define TORCH(more) .traits = LIBRARY_LOCKS_EACH_OBJECT | (more)
#define CACHES .traits = LIBRARY_CACHES_HANDLES

/* clang-format off */
static const struct library libraries[] = {
    {"libc10", TORCH(0)}, /* which is no version of the next */
    {"libc", RUNTIME | LIBRARY_STARTS_UP}, {"ld-linux*", RUNTIME | LIBRARY_STARTS_UP},
    {"libstdc++", RUNTIME | LIBRARY_WRAPS_THREADS}, {"libc++", RUNTIME | LIBRARY_WRAPS_THREADS},
    {"libc++abi", RUNTIME}, {"libgcc_s", RUNTIME},
    {"libgomp", RUNTIME}, {"libomp", RUNTIME}, {"libiomp", RUNTIME}, {"libomptarget*", RUNTIME},
    {"libtbb", RUNTIME}, {"libtbb_debug", RUNTIME}, {"libtbbbind*", RUNTIME}, {"libtbbmalloc*", RUNTIME},
    {"libxpusan", RUNTIME}, {"libLLVM*", .traits = LIBRARY_CLEANS_UP_AT_SIGNALS},
    {"libgc", .traits = LIBRARY_SCANS_MEMORY},

    {"python", PYTHON}, {"python3.*", PYTHON}, {"libpython2*", PYTHON}, {"libpython3*", PYTHON},
    {"libffi", PLUMBING("libffi")}, {"_ctypes.*", PLUMBING("ctypes")}, {"_cffi_backend.*", PLUMBING("cffi")},
    {"libnanobind*", PLUMBING("nanobind")}, {"libboost_python*", PLUMBING("Boost.Python")},
    {"libjnidispatch*", PLUMBING("JNA")}, {"jna", PLUMBING("JNA")}, {"libjvm", PLUMBING("the JVM")},
    {"_cl.*", .traits = LIBRARY_OBJECTS_OWN_HANDLES}, /* pyopencl */

    {"libOpenCL", OF_API("opencl", LIBRARY_LOADER)},
    {"libpocl", OPENCL_DRIVER}, {"libpocl-*", OPENCL_DRIVER}, {"libnvidia-opencl", OPENCL_DRIVER},
    {"libintelocl", OPENCL_DRIVER}, {"libintelocl_emu", OPENCL_DRIVER}, {"libigdrcl*", OPENCL_DRIVER},
    {"libamdocl*", OPENCL_DRIVER}, {"libMesaOpenCL", OPENCL_DRIVER}, {"libRusticlOpenCL", OPENCL_DRIVER},
    {"liboclgrind", OPENCL_DRIVER}, {"liboclgrind-rt*", OPENCL_DRIVER},

    {"libze_loader*", OF_API("level-zero", LIBRARY_LOADER)},
    {"libze_tracing_layer", OF_API("level-zero", LIBRARY_LAYER)},
    {"libze_validation_layer", OF_API("level-zero", LIBRARY_LAYER)},
    {"libze_intel_*", OF_API("level-zero", LIBRARY_DRIVER)}, {"libze_test_driver", OF_API("level-zero", LIBRARY_DRIVER)},

    {"libsycl", SYCL(LIBRARY_OWNS_LOCKS | LIBRARY_MANAGES_BUFFERS)},
    {"libsycl-preview", SYCL(LIBRARY_OWNS_LOCKS | LIBRARY_MANAGES_BUFFERS)}, {"libsycl-jit", SYCL(0)},
    {"libur_loader", UNDER_SYCL}, {"libur_adapter_*", UNDER_SYCL}, {"libumf", SYCL(LIBRARY_POOLS_MEMORY)},
    {"libpi_level_zero", UNDER_SYCL}, {"libpi_opencl", UNDER_SYCL}, {"libpi_unified_runtime", UNDER_SYCL},
    {"libpi_cuda", UNDER_SYCL}, {"libpi_hip", UNDER_SYCL}, {"libpi_native_cpu", UNDER_SYCL},

    {"libcuda", OF_API("cuda", LIBRARY_LOADER | LIBRARY_LOCKS_AS_DRIVER | LIBRARY_OWNS_LOCKS)},
    {"libcudart", RUNTIME | LIBRARY_LOCKS_AS_DRIVER}, {"libcupti", RUNTIME | LIBRARY_OWNS_LOCKS},
    {"libtorch_cpu", TORCH(0)}, {"libtorch_python", TORCH(0)},
    {"libc10_cuda", TORCH(LIBRARY_CACHES_HANDLES)},
    {"libtorch_cuda", TORCH(LIBRARY_CACHES_HANDLES | LIBRARY_PASSES_VIEWS)},
    {"xla_cuda_plugin", CACHES}, {"libnccl", CACHES | LIBRARY_CLOSED_KERNELS},
    {"memory.cpython*", CACHES}, {"pinned_memory.cpython*", CACHES}, /* CuPy's pools */
    {"libcublas*", OF_API("cublas", LIBRARY_LOADER | LIBRARY_LOCKS_AS_DRIVER | LIBRARY_CLOSED_KERNELS)},
    {"libcudnn*", OF_API("cudnn", LIBRARY_LOADER | LIBRARY_LOCKS_AS_DRIVER | LIBRARY_CLOSED_KERNELS)},
    {"libcufft*", CLOSED}, {"libcurand", CLOSED}, {"libcusolver*", CLOSED}, {"libcusparse*", CLOSED},
    {"libcutensor*", CLOSED}, {"libcudss*", CLOSED}, {"libnpp*", CLOSED}, {"libnvjpeg*", CLOSED},
    {"libnvinfer*", CLOSED}, {"libnvshmem*", CLOSED},
    {"tinygrad", CACHES}, /* a package: it never gives back a buffer that the program has had */

    {"libmkl_*", .traits = LIBRARY_RUNS_ON_HOST}, {"libonedal*", .traits = LIBRARY_RUNS_ON_HOST},
    {"libdnnl", OF_API("onednn", LIBRARY_LOADER | LIBRARY_RUNS_ON_HOST)}, {"libdnnl_graph", OF_API("onednn", LIBRARY_LOADER)},
    {"libxgraph", OF_API("xgraph", LIBRARY_LOADER)},

    {NULL, .traits = 0},
};
/* clang-format on */

static bool is_named(const char *file, const char *name)
{
    enum { WHEEL_HASH_DIGITS = 8 };
    while (*name && *name == *file)
        name++, file++;
    if (*name)
        return *name == '*';
    while (*file && strncmp(file, ".so", 3) != 0 && strcmp(file, ".tmp") != 0) {
        if (*file == '-' && strspn(file + 1, "0123456789abcdef") == WHEEL_HASH_DIGITS)
            file += WHEEL_HASH_DIGITS;
        else if (!strchr("-.0123456789", *file))
            return false;
        file++;
    }
    return true;
}

const struct library *known_library(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL, *file = slash ? slash + 1 : path ? path : "";
    const struct library *library = libraries;
    while (library->name && !is_named(file, library->name))
        library++;
    return library;
}

bool library_is(const char *path, unsigned traits)
{
    return known_library(path)->traits & traits;
}

bool library_serves(const char *path, const char *api, unsigned traits)
{
    const struct library *library = known_library(path);
    return (library->traits & traits) && library->api && strcmp(library->api, api) == 0;
}
