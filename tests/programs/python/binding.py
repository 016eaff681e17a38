"""The least of OpenCL that can leak, through ctypes, so that any Python can run it."""

import ctypes
from ctypes import byref, c_void_p


def load(loader):
    library = loader("libOpenCL.so.1")
    library.clCreateContext.restype = library.clCreateUserEvent.restype = c_void_p
    library.clReleaseEvent.argtypes = [c_void_p]
    return library


cl, cl_with_gil = load(ctypes.CDLL), load(ctypes.PyDLL)
libc = ctypes.CDLL(None)
platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, ctypes.c_uint64(0xFFFFFFFF), 1, byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
create, release = cl.clCreateUserEvent, cl.clReleaseEvent


def released_event():
    event = create(context, None)
    release(event)
    return c_void_p(event)
