"""Runs the functions that its arguments name. Each has a fault, and all reach the driver by the same native frames."""

import ctypes
import sys

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queues = [cl.CommandQueue(context) for _ in range(2)]
data = np.zeros(64, np.int32)


def new_buffer():
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, data.nbytes)


def first():
    buffer = new_buffer()
    return [cl.enqueue_copy(queue, buffer, data, is_blocking=False) for queue in queues]


def second():
    buffer = new_buffer()
    upload = cl.enqueue_copy(queues[0], buffer, data, is_blocking=False)
    return [upload, cl.enqueue_copy(queues[1], buffer, data, is_blocking=False)]


def leak():
    buffer = new_buffer()
    ctypes.CDLL("libOpenCL.so.1").clRetainMemObject(ctypes.c_void_p(buffer.int_ptr))
    return []


for name in sys.argv[1:]:
    for event in globals()[name]():
        event.wait()
