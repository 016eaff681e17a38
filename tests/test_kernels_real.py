"""Debian's programs with --kernels: the same results, twins for their kernels, and only docs/gallery.md's faults."""

import re

import pytest
from kernel_support import KERNELS, notes
from support import run, sanitize
from test_sweep import DEBIAN_PYTHON, FFMPEG_FILTERS, FFMPEG_KERNELS, frames

pytestmark = pytest.mark.full

FILTERS = FFMPEG_FILTERS | {name: f"{frames()},{name}_opencl" for name in ("avgblur", "unsharp", "nlmeans")}


def ffmpeg(graph):
    device = "-init_hw_device opencl=d:0.0 -filter_hw_device d"
    return f"ffmpeg -v error {device} -filter_complex {graph} -f framemd5 -".split()


def checked(command, **run_options):
    result = sanitize(command, "--kernels", "--leaks=off", timeout=3000, **run_options)
    assert [note for note in notes(result) if "not checked inside" in note] == []
    return result


def assert_same(command, **run_options):
    native, result = run(command, timeout=3000, **run_options), checked(command, **run_options)
    assert (native.returncode, result.stdout) == (0, native.stdout), native.stderr
    return result


def places(result):
    firsts = [(finding["kind"], finding["stacks"][0]["frames"][0]) for finding in result.findings]
    return {(kind, frame["file"].split("/")[-1], frame["line"]) for kind, frame in firsts}


def test_ffmpegs_deshake_filter_writes_past_a_buffer():
    result = checked(ffmpeg("testsrc=s=150x102:d=0.2,format=yuv420p,hwupload,deshake_opencl,hwdownload,format=yuv420p"))
    assert ("out-of-bounds", "deshake.cl", 100) in places(result), result.stderr


@pytest.mark.parametrize("name", FILTERS)
def test_an_ffmpeg_filter(name, tmp_path):
    (tmp_path / "kernels.cl").write_text(FFMPEG_KERNELS)
    graph = f"{FILTERS[name]},hwdownload,format={'rgba' if name == 'colorkey' else 'yuv420p'}"
    assert_same(ffmpeg(graph), cwd=tmp_path).assert_clean()


@pytest.mark.parametrize("routine", ["xaxpy", "xdot", "xgemv", "xger", "xomatcopy", "xtrsv"])
def test_a_clblast_routine(routine):
    result = checked([f"clblast_test_{routine}"])
    result.assert_clean()
    assert re.search(r"[1-9]\d* test\(s\) passed", result.stdout)


def test_pyopencls_scan_and_sort():
    assert_same([DEBIAN_PYTHON, KERNELS / "scan_and_sort.py"], env={"PYOPENCL_NO_CACHE": 1}).assert_clean()


def test_opencv():
    env = {"OPENCV_OPENCL_DEVICE": ":CPU:", "OPENCV_OPENCL_CACHE_ENABLE": 0}
    assert_same([DEBIAN_PYTHON, KERNELS / "opencv_filters.py"], env=env).assert_clean()
