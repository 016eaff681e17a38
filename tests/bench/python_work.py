"""The workers that python_frames.py measures: see turns.py. usage: python_work.py launches|calls|code|names"""

import resource
import sys
import time

import numpy as np
import pyopencl as cl

DEPTH = 20
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
kernel = cl.Program(context, "kernel void add(global int *sum) { ++*sum; }").build().add
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))


def launches(count):
    for number in range(1, count + 1):
        kernel(queue, (1,), (1,), buffer)
        if number % 64 == 0:
            queue.finish()
    queue.finish()


def calls(count):
    for _ in range(count):
        cl.UserEvent(context)


def code(count):
    """Each call comes from a code object of its own, which is then freed."""
    template = compile("cl.UserEvent(context)", "<generated>", "exec")
    for _ in range(count):
        exec(template.replace())


def names(count):
    """The same, and each has a new name."""
    template = compile("cl.UserEvent(context)", "<generated>", "exec")
    for number in range(count):
        exec(template.replace(co_filename=f"<generated {number}>"))


def descend(levels, work, count):
    return descend(levels - 1, work, count) if levels > 1 else work(count)


def main(work):
    """Answers with the nanoseconds for each item, by the clock and of the processors, and the peak kilobytes."""
    for line in sys.stdin:
        count = int(line)
        cpu_start, start = time.process_time_ns(), time.perf_counter_ns()
        descend(DEPTH - 3, work, count)
        taken, cpu_taken = time.perf_counter_ns() - start, time.process_time_ns() - cpu_start
        print(taken / count, cpu_taken / count, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, flush=True)


main(globals()[sys.argv[1]])
