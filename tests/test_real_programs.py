"""Debian's own OpenCL programs over PoCL: the same output, no false finding, and the true leaks."""

import collections
import re
from pathlib import Path

import pytest
from support import run, sanitize

PIGLIT = Path("/usr/lib/x86_64-linux-gnu/piglit/bin")
DEBIAN_PYTHON = "/usr/bin/python3"
MODES = [pytest.param([], id="default"), pytest.param(["--deep"], id="deep", marks=pytest.mark.full)]

PYOPENCL = """
import numpy, pyopencl, pyopencl.array as array
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
numbers = array.to_device(queue, numpy.arange(1000, dtype=numpy.float32))
print(array.sum(2 * numbers + numbers).get(), numbers[10:13].get())
"""
OPENCV = """
import cv2, numpy
print(cv2.add(cv2.UMat(numpy.eye(32, dtype=numpy.uint8)), 1).get().sum(), cv2.ocl.useOpenCL())
"""


def ffmpeg(name, size="128x128"):
    device = "-init_hw_device opencl=d:0.0 -filter_hw_device d"
    filters = f"format=yuv420p,hwupload,{name},hwdownload,format=yuv420p"
    return f"ffmpeg -v error {device} -f lavfi -i testsrc=s={size}:d=0.2 -vf {filters} -f framemd5 -".split()


CLEAN = {
    "clinfo": ["clinfo"],
    "clpeak": ["clpeak", "--kernel-latency"],
    "clblast": ["clblast_test_xaxpy"],
    "clfft": ["clFFT-client", "-c", "-x", "64"],  # it nests two locks in both orders, but has one thread
    "hashcat": ["hashcat", "-I"],
    "pyopencl": [DEBIAN_PYTHON, "-c", PYOPENCL],
    **{name: ffmpeg(name) for name in ("avgblur_opencl", "unsharp_opencl", "nlmeans_opencl")},
}


def without_measurements(output):
    return [line for line in output.splitlines() if not re.search(r"latency :|Memory\.Free", line)]


@pytest.mark.parametrize("name", CLEAN)
def test_a_correct_program_gives_the_same_output_and_no_finding(name):
    native = run(CLEAN[name], timeout=300)
    assert native.returncode == 0, native.stderr
    for options in ([], ["--deep"]):
        result = sanitize(CLEAN[name], *options, timeout=300)
        result.assert_clean()
        assert without_measurements(result.stdout) == without_measurements(native.stdout) != []
        assert result.report["balance"]


def balance(result):
    return {row["type"]: (row["created"], row["live"]) for row in result.report["balance"] if row["live"]}


@pytest.mark.parametrize("options", MODES)
def test_ffmpegs_deshake_filter_leaks_one_kernel_and_53_of_83_events(options):
    result = sanitize(ffmpeg("deshake_opencl"), *options, timeout=300)
    assert result.status == 66
    assert {kind for kind, _ in result.kinds} == {"handle-leak"}
    assert sum(finding["count"] for finding in result.findings if finding["severity"] == "error") == 53
    assert balance(result) == {"cl_kernel": (7, 1), "cl_event": (83, 53)}
    assert sum(finding["count"] for finding in result.findings) == 54


@pytest.mark.parametrize("options", MODES)
def test_opencv_is_seen_through_dlsym_with_the_context_that_it_keeps(options):
    result = sanitize([DEBIAN_PYTHON, "-c", OPENCV], *options, env={"OPENCV_OPENCL_DEVICE": ":CPU:"}, timeout=300)
    assert result.stdout == "1056 True\n"
    assert (result.status, result.kinds) == (0, [("handle-leak", "warning")])
    assert balance(result)["cl_context"] == (1, 1)


# What piglit's sources create and never release. PoCL calls exit inside cl-api-create-command-queue: that is no leak.
PIGLIT_LEAKS = {
    "cl-api-create-buffer": {"cl_mem": 48},
    "cl-api-enqueue-copy-buffer": {"cl_mem": 2},
    "cl-api-enqueue-copy-buffer-rect": {"cl_mem": 2},
    "cl-api-retain_release-event": {"cl_mem": 1},
    "cl-custom-flush-after-enqueue-kernel": {"cl_mem": 2}
    | dict.fromkeys(["cl_context", "cl_command_queue", "cl_program", "cl_kernel"], 1),
    "cl-custom-r600-create-release-buffer-bug": {"cl_mem": 3}
    | dict.fromkeys(["cl_context", "cl_command_queue", "cl_program", "cl_kernel"], 1),
    "cl-custom-run-simple-kernel": {"cl_event": 1},
    "cl-custom-use-sub-buffer-in-kernel": dict.fromkeys(["cl_context", "cl_command_queue", "cl_mem"], 1),
}
PIGLIT_PROGRAMS = sorted(path.name for pattern in ("cl-api-*", "cl-custom-*") for path in PIGLIT.glob(pattern))


def own_leaks(name):
    """Later releases have mended the leak of an event, which was in piglit's library."""
    is_mended = "clReleaseEvent" in run(["nm", "-D", PIGLIT / "../lib/libpiglitutil_cl.so"]).stdout
    return {} if is_mended and name == "cl-custom-run-simple-kernel" else PIGLIT_LEAKS.get(name, {})


def verdicts(output):
    return [line for line in output.splitlines() if line.startswith("PIGLIT:")]


def test_piglit_is_installed():
    assert set(PIGLIT_LEAKS) < set(PIGLIT_PROGRAMS)


@pytest.mark.parametrize("options", MODES)
@pytest.mark.parametrize("name", PIGLIT_PROGRAMS)
def test_piglit_keeps_its_verdict_and_has_only_its_own_faults(name, options):
    native, result = run([PIGLIT / name]), sanitize([PIGLIT / name], *options)
    assert verdicts(result.stdout) == verdicts(native.stdout)
    assert result.status == (
        native.returncode or (66 if any(severity == "error" for _, severity in result.kinds) else 0)
    )
    on_purpose = {"cross-context", "out-of-bounds"} if name.startswith("cl-api-enqueue") else set()
    on_purpose |= {"bad-launch"} if name == "cl-api-set-kernel-arg" else set()
    assert {kind for kind, _ in result.kinds} <= {"handle-leak", *on_purpose}, result.stderr
    leaks = collections.Counter()
    for finding in (place for shown in result.findings for place in shown.get("places", [shown])):
        if finding["kind"] == "handle-leak":
            leaks[re.search(r"cl_\w+", finding["message"])[0]] += finding["count"]
    assert leaks == own_leaks(name)
