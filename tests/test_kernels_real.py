"""Debian's programs with --kernels: the same results, twins for their kernels, and only docs/gallery.md's faults."""

import re
from pathlib import Path

import numpy as np
import pytest
from kernel_support import KERNELS, driver_env, notes
from support import run, sanitize
from test_sweep import DEBIAN_PYTHON, FFMPEG_FILTERS, FFMPEG_KERNELS, frames
from xgraph_cases import build_case
from xgraph_support import XGRAPH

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


@pytest.mark.parametrize("routine", ["xaxpy", "xdot", "xger", "xomatcopy", "xtrsv"])
def test_a_clblast_routine(routine):
    result = checked([f"clblast_test_{routine}"])
    result.assert_clean()
    assert re.search(r"[1-9]\d* test\(s\) passed", result.stdout)


def test_pyopencls_scan_and_sort():
    assert_same([DEBIAN_PYTHON, KERNELS / "scan_and_sort.py"], env={"PYOPENCL_NO_CACHE": 1}).assert_clean()


def test_opencv():
    env = {"OPENCV_OPENCL_DEVICE": ":CPU:", "OPENCV_OPENCL_CACHE_ENABLE": 0}
    assert_same([DEBIAN_PYTHON, KERNELS / "opencv_filters.py"], env=env).assert_clean()


@pytest.mark.parametrize("name", ["feed_forward", "attention_plain", "residual_network"])
def test_xgraph(name, tmp_path):
    model, outputs, _ = build_case(name)
    path, files = model.save(outputs, tmp_path)
    command = [XGRAPH, "run", path, "--backend=opencl", *(f"--input={key}={file}" for key, file in files.items())]
    env = {"XGRAPH_OPENCL_COMMAND_BUFFERS": 0}
    run([*command, f"--output-dir={tmp_path}/native"], env=env | {"XGRAPH_CACHE_DIR": tmp_path / "a"}, timeout=3000)
    checked([*command, f"--output-dir={tmp_path}/twins"], env=env | {"XGRAPH_CACHE_DIR": tmp_path / "b"}).assert_clean()
    np.testing.assert_allclose(*(np.load(tmp_path / f"{way}/output_0.npy") for way in ("twins", "native")), atol=1e-5)


def with_few_programs(data):
    """darktable builds all its programs at its start, which takes minutes. This export needs two."""
    installed = Path("/usr/share/darktable")
    (data / "kernels").mkdir(parents=True)
    for path in [*installed.iterdir(), *(installed / "kernels").iterdir()]:
        if path.name not in ("kernels", "programs.conf"):
            (data / path.relative_to(installed)).symlink_to(path)
    listed = (installed / "kernels/programs.conf").read_text().splitlines(keepends=True)
    (data / "kernels/programs.conf").write_text(
        "".join(line for line in listed if line.startswith(("basic.", "colorspaces.")))
    )
    return data


def test_darktable(tmp_path):
    env, data = driver_env("intel"), with_few_programs(tmp_path / "data")
    name = re.search(r"CL_DEVICE_NAME +(.*)", run(["clinfo", "--raw"], env=env).stdout)[1]
    enabled = (
        f"cldevice_v4_{re.sub('[^a-z0-9]', '', name.lower())}=0 250 0 16 16 128 0 0 1.0"  # a CPU is off by default
    )
    (tmp_path / "in.ppm").write_bytes(b"P6\n64 64\n255\n" + bytes(range(192)) * 64)

    def export(way):
        core = ["--core", "--configdir", tmp_path / way, "--cachedir", tmp_path / way, "--datadir", data]
        settings = ["--conf", "opencl=TRUE", "--conf", enabled, "-d", "perf"]
        return ["darktable-cli", "in.ppm", f"{way}.pfm", "--width", "40", "--hq", "1", *core, *settings]

    run(export("native"), env=env, cwd=tmp_path, timeout=3000)
    result = checked(export("twins"), env=env, cwd=tmp_path)
    assert "on GPU" in result.stdout, result.stdout + result.stderr
    assert {kind for kind, _ in result.kinds} <= {"lock-order"}, result.stderr
    pixels = [
        np.frombuffer((tmp_path / f"{way}.pfm").read_bytes()[-40 * 40 * 12 :], np.float32)
        for way in ("twins", "native")
    ]
    np.testing.assert_allclose(*pixels, atol=1e-4)  # it builds with -cl-fast-relaxed-math
