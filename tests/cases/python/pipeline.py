"""What the Python cases share: a context, two queues and one kernel."""

import sys

import numpy as np
import pyopencl as cl

N = 4096
SOURCE = "kernel void twice(global const int *in, global int *out) { int i = get_global_id(0); out[i] = 2 * in[i]; }"
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
work, uploads = cl.CommandQueue(context), cl.CommandQueue(context)
twice = cl.Program(context, SOURCE).build().twice


def is_bug():
    return {"bug": True, "fixed": False}[sys.argv[1]]


def new_buffer(value, owner=context):
    return cl.Buffer(owner, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=np.full(N, value, np.int32))


def fetch(buffer):
    values = np.empty(N, np.int32)
    cl.enqueue_copy(work, values, buffer)
    return values
