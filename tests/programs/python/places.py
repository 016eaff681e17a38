"""Leaks events from many kinds of place. A comment gives the line's function, and how many it leaks if not one."""

import asyncio
import atexit
import ctypes
import dataclasses
import sys
import threading

from binding import cl_with_gil, context, create, libc


def same_native_stack():
    create(context, None)  # same_native_stack 300
    create(context, None)  # same_native_stack 300


def with_gil():
    cl_with_gil.clCreateUserEvent(context, None)  # with_gil


def on_thread():
    create(context, None)  # on_thread 4


def generator():
    yield create(context, None)  # generator
    yield create(context, None)  # generator


def delegating():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    create(context, None)  # coroutine


def called_from_c(first, second):
    create(context, None)  # called_from_c
    return 0


def sorting():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(called_from_c)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)


def deep(levels):
    if levels:
        return deep(levels - 1)
    create(context, None)  # deep


def traced():
    create(context, None)  # traced


def größe_测试_𐐀():
    create(context, None)  # größe_测试_𐐀


@dataclasses.dataclass
class Job:
    def __post_init__(self):
        create(context, None)  # __post_init__


def in_handler():
    try:
        raise ValueError
    except ValueError:
        create(context, None)  # in_handler


def at_exit():
    create(context, None)  # at_exit


def trace(frame, event, argument):
    return trace


for _ in range(300):  # the interpreter specializes a line that runs often
    same_native_stack()
with_gil()
threads = [threading.Thread(target=on_thread) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
list(delegating())
asyncio.run(coroutine())
sorting()
deep(500)
sys.settrace(trace)
traced()
sys.settrace(None)
größe_测试_𐐀()
Job()
in_handler()
atexit.register(at_exit)
