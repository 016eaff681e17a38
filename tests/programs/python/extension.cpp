// A user's extension module, made with pybind11 or nanobind.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <cstdint>

#if __has_include(<nanobind/nanobind.h>)
#include <nanobind/nanobind.h>
#define MODULE NB_MODULE
#else
#include <pybind11/pybind11.h>
#define MODULE PYBIND11_MODULE
#endif

MODULE(extension, module)
{
    module.def("leak", [](uintptr_t context) {
        clCreateUserEvent(reinterpret_cast<cl_context>(context), nullptr); /* LEAK */
    });
}
