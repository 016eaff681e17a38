"""Calls OpenCL when Python is in no state to be read. usage: hazards.py SCENARIO [ARGUMENT]"""

import ctypes
import os
import sys
import threading
import time

from binding import cl, context, create, libc, release, released_event


def no_python_state():
    thread = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, cl.clReleaseEvent, released_event())
    libc.pthread_join(thread, None)


class ReleasesLate:
    def __init__(self):
        self.release, self.event = release, released_event()

    def __del__(self):
        self.release(self.event)  # HERE finalization


def finalization():
    sys.late = ReleasesLate()
    threading.Thread(target=libc.pause, daemon=True).start()


def daemon_threads(library):
    for _ in range(3):
        has_called = ctypes.c_int()
        arguments = create, release, context, ctypes.byref(has_called)
        threading.Thread(target=ctypes.CDLL(library).call_for_ever, args=arguments, daemon=True).start()
        while not has_called:
            time.sleep(0.001)


def after_finalization():
    libc["__cxa_atexit"](cl.clReleaseEvent, released_event(), None)


def churn(started, stop):
    """Keeps making calls from code that it then frees."""
    while not stop.is_set():
        exec("release(create(context, None))")
        started.release()


def fork():
    """The driver's locks may be held at the fork, so a child takes its stacks by waiting for a thread."""
    started, stop = threading.Semaphore(0), threading.Event()
    for _ in range(3):
        threading.Thread(target=churn, args=[started, stop]).start()
    started.acquire()
    statuses = set()
    for _ in range(10):
        if not (child := os.fork()):
            exec("thread = threading.Thread(target=libc.usleep, args=[999]); thread.start(); thread.join()")
            os._exit(0)
        statuses.add(os.waitpid(child, 0)[1])
    stop.set()
    assert statuses == {0}


def fork_and_leak():
    released_event()
    for _ in range(2):
        event = create(context, None)  # HERE fork_and_leak
        if os.fork() == 0:
            create(context, None)  # HERE in child
            sys.exit()
        os.wait()
    return event


def subinterpreter():
    import _testcapi

    code = f"""if True:
        import ctypes
        ctypes.CDLL("libOpenCL.so.1").clReleaseEvent(ctypes.c_void_p({released_event().value}))"""
    assert _testcapi.run_in_subinterp(code) == 0  # HERE subinterpreter
    release(released_event())  # HERE after subinterpreter


def reused_addresses():
    for number in range(1, 51):
        exec(compile("\n" * 97 * number + "create(context, None)", f"made{number}.py", "exec"))


def endless_names():
    for number in range(3000):
        exec(compile("release(create(context, None))", f"<cell {number}>", "exec"))
    exec(compile("create(context, None)", "<cell that is too late>", "exec"))


def odd_names():
    def leak():
        create(context, None)

    for name in ["a\x1b[2J\n::error::b", "<script>&\"'", "caf\udce9", "\ud800", "x\0y", "é" * 5000, ""]:
        type(leak)(leak.__code__.replace(co_name=name, co_filename=f"/missing/{name}.py"), globals())()


globals()[sys.argv[1]](*sys.argv[2:])
