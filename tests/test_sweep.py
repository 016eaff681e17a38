"""More of Debian's OpenCL programs, by default and with --deep: no finding but those of docs/gallery.md."""

import pytest
from support import compile_program, sanitize

pytestmark = [pytest.mark.full, pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])]

DEBIAN_PYTHON = "/usr/bin/python3"


def sweep(command, options, **run_options):
    """Only --deep may leave something unchecked, and it says so in one line."""
    result = sanitize(command, *options, timeout=900, **run_options)
    assert [note for note in result.report["unchecked"] if not options or note.get("stacks")] == [], result.stderr
    return result


def live(result):
    return {row["type"]: row["live"] for row in result.report["balance"] if row["live"]}


def kernels_created(result):
    return sum(row["created"] for row in result.report["balance"] if row["type"] == "cl_kernel")


def frames(pixels="yuv420p"):
    return f"testsrc=s=64x64:d=0.2,format={pixels},hwupload"


FFMPEG_KERNELS = """
#define HERE (int2)(get_global_id(0), get_global_id(1))
kernel void copy(write_only image2d_t out, uint n, read_only image2d_t in)
{ write_imagef(out, HERE, read_imagef(in, HERE)); }
kernel void ramp(write_only image2d_t out, uint n) { write_imagef(out, HERE, (float4)(n / 8.f)); }
"""
# test_real_programs.py has four more. PoCL lacks the two-channel images that tonemap_opencl needs.
FFMPEG_FILTERS = {
    **{
        name: f"{frames()},{name}_opencl"
        for name in ("boxblur", "convolution", "dilation", "erosion", "prewitt", "roberts", "sobel", "transpose")
    },
    "colorkey": f"{frames('rgba')},colorkey_opencl",
    "openclsrc": "openclsrc=kernels.cl:ramp:s=64x64:format=yuv420p,trim=end_frame=5",
    "overlay": f"{frames()}[a];{frames()}[b];[a][b]overlay_opencl",
    "pad": f"{frames()},pad_opencl=96:96:8:8",
    "program": f"{frames()},program_opencl=kernels.cl:copy",
    "remap": f"{frames()}[a];{frames('gray16')}[x];{frames('gray16')}[y];[a][x][y]remap_opencl",
    "xfade": f"{frames()}[a];{frames()}[b];[a][b]xfade_opencl=duration=0.1:offset=0.04",
}


@pytest.mark.parametrize("name", FFMPEG_FILTERS)
def test_an_ffmpeg_filter_is_clean(name, options, tmp_path):
    (tmp_path / "kernels.cl").write_text(FFMPEG_KERNELS)
    graph = f"{FFMPEG_FILTERS[name]},hwdownload,format={'rgba' if name == 'colorkey' else 'yuv420p'}"
    command = f"ffmpeg -v error -init_hw_device opencl=d:0.0 -filter_hw_device d -filter_complex {graph} -f framemd5 -"
    result = sweep(command.split(), options, cwd=tmp_path)
    result.assert_clean()
    assert kernels_created(result)
    assert "\n0, " in result.stdout


def test_hashcats_kernels_write_to_read_only_buffers(options):
    result = sweep("hashcat -b -m 0 -D 1 --force -n 8 -u 8 -T 1".split(), options)
    assert "Speed.#1" in result.stdout
    assert set(result.kinds) == ({("external-mutation", "error")} if options else set())
    assert ("kernel r_markov was written" in result.stderr) == bool(options)


@pytest.mark.parametrize("routine", ["xdot", "xger", "xhpr", "xnrm2", "xomatcopy", "xtrsv"])
def test_a_clblast_routine_is_clean(routine, options):
    result = sweep([f"clblast_test_{routine}"], options)
    result.assert_clean()
    assert kernels_created(result)


def test_darktable_takes_its_cache_lock_and_its_plugin_lock_in_both_orders(options, tmp_path):
    (tmp_path / "in.ppm").write_bytes(b"P6\n64 64\n255\n" + bytes(range(192)) * 64)
    core = ["--core", "--configdir", tmp_path, "--cachedir", tmp_path, "--disable-opencl"]
    result = sweep(["darktable-cli", "in.ppm", "out.jpg", *core], options, cwd=tmp_path)
    result.only("lock-order", "warning")
    assert "dt_rawspeed_lookup_makermodel" in result.stderr
    assert (tmp_path / "out.jpg").exists()


PYOPENCL = """
import numpy, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
"""


def test_pyopencl_leaks_each_of_all_kernels(options):
    script = PYOPENCL + "cl.Program(context, 'kernel void a() {} kernel void b() {}').build().all_kernels()"
    result = sweep([DEBIAN_PYTHON, "-c", script], options)
    assert "2 cl_kernel from clCreateKernelsInProgram" in result.only("handle-leak", "warning")["places"][0]["message"]


def test_pyopencl_leaks_an_event_when_svm_changes_queue(options):
    block = "cl.SVMAllocation(context, 64, 0, cl.svm_mem_flags.READ_WRITE, queue)"
    result = sweep([DEBIAN_PYTHON, "-c", f"{PYOPENCL}{block}.bind_to_queue(cl.CommandQueue(context))"], options)
    assert "1 cl_event from clEnqueueMarker" in result.only("handle-leak", "warning")["places"][0]["message"]


def test_pyopencl_frees_svm_while_its_unmap_is_pending_unless_the_queue_is_finished(options):
    script = PYOPENCL + "with cl.SVM(cl.csvm_empty(context, 8, numpy.int32)).map_rw(queue) as view: view.fill(1)\n"
    finding = sweep([DEBIAN_PYTHON, "-c", script + "del view"], options).only("free-in-flight")
    assert "clEnqueueSVMUnmap" in finding["message"]
    sweep([DEBIAN_PYTHON, "-c", script + "queue.finish(); del view"], options).assert_clean()


def test_pyopencls_ranlux_generator_does_not_wait_for_its_seeding(options, tmp_path):
    script = PYOPENCL + "from pyopencl.clrandom import RanluxGenerator\n"
    script += "RanluxGenerator(queue).uniform({}, 10, numpy.float32).get()"
    env = {"XDG_CACHE_HOME": tmp_path}  # the first run fills pyopencl's cache, and the second gets binaries from it
    sweep([DEBIAN_PYTHON, "-c", script.format("queue")], options, env=env).assert_clean()
    result = sanitize([DEBIAN_PYTHON, "-c", script.format("cl.CommandQueue(context)")], *options, env=env, timeout=900)
    assert set(result.kinds) == {("queue-race", "warning")}
    assert "kernel init_ranlux may write" in result.stderr


PYOPENCL_ARRAYS = """
from pyopencl import algorithm, array, clmath, tools
numbers = array.arange(queue, 1000, dtype=numpy.float32, allocator=tools.MemoryPool(tools.ImmediateAllocator(queue)))
kept, count, _ = algorithm.copy_if(clmath.floor(numbers / 100), "ary[i] > 7")
print(int(count.get()), int(array.sum(kept[:200]).get()))
"""


def test_pyopencls_pooled_arrays_scans_and_reductions_are_clean(options):
    result = sweep([DEBIAN_PYTHON, "-c", PYOPENCL + PYOPENCL_ARRAYS], options)
    result.assert_clean()
    assert result.stdout == "200 1700\n"


OPENCV = """
import cv2, numpy, time
def image(*channels):
    return cv2.UMat(numpy.random.default_rng(1).integers(0, 255, (96, 128, *channels), dtype=numpy.uint8))
for result in (cv2.Canny(image(), 50, 150), cv2.cvtColor(image(3), cv2.COLOR_BGR2HSV), cv2.equalizeHist(image()),
               cv2.add(cv2.UMat(image(), (8, 40), (8, 40)), 1), cv2.resize(image(3), (50, 40)),
               cv2.blur(image(), (5, 5))):
    result.get()
del result
cv2.ocl.finish()
time.sleep(1)  # for the completion callbacks
image()  # OpenCV releases what those have put aside when it next allocates
"""


def test_opencv_keeps_only_what_the_known_suppressions_name(options):
    command = [DEBIAN_PYTHON, "-c", OPENCV]
    result = sweep(command, options, env={"OPENCV_OPENCL_DEVICE": ":CPU:"})
    result.only("handle-leak", "warning")
    assert set(live(result)) == {"cl_context", "cl_command_queue", "cl_program"}
    sanitize(command, "--suppress-known", *options, env={"OPENCV_OPENCL_DEVICE": ":CPU:"}).assert_clean()


BOOST_COMPUTE = """
#define CL_TARGET_OPENCL_VERSION 300
#include <boost/compute.hpp>
#include <numeric>
namespace compute = boost::compute;
int main()
{
    compute::command_queue queue = compute::system::default_queue();
    std::vector<int> host(5000);
    std::iota(host.rbegin(), host.rend(), 0);
    compute::vector<int> numbers(host.size()), sums(host.size());
    compute::copy_async(host.begin(), host.end(), numbers.begin(), queue).wait();
    compute::sort(numbers.begin(), numbers.end(), queue);
    compute::inclusive_scan(numbers.begin(), numbers.end(), sums.begin(), queue);
    numbers.push_back(7, queue);
    compute::mapped_view<int> view(host.data(), host.size());
    compute::transform(view.begin(), view.end(), view.begin(), compute::lambda::_1 * 2, queue);
    view.map(queue);
    int first = host[0];
    view.unmap(queue);
    std::cout << first << ' ' << int(sums.back()) << ' ' << compute::count(numbers.begin(), numbers.end(), 7, queue);
}
"""
VIENNACL = """
#define VIENNACL_WITH_OPENCL
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
int main()
{
    std::vector<std::map<unsigned, float>> rows(300);
    for (unsigned i = 0; i < rows.size(); i++)
        rows[i][i] = 1 + i % 2;
    viennacl::compressed_matrix<float> matrix;
    viennacl::copy(rows, matrix);
    viennacl::vector<float> right = viennacl::scalar_vector<float>(rows.size(), 6);
    viennacl::vector<float> solution = viennacl::linalg::solve(matrix, right, viennacl::linalg::cg_tag());
    std::cout << std::lround(solution[0]) << ' ' << std::lround(solution[1]);
}
"""


@pytest.mark.parametrize(
    ("source", "output"), [(BOOST_COMPUTE, "9998 12497500 2"), (VIENNACL, "6 3")], ids=["boost_compute", "viennacl"]
)
def test_a_header_only_library_is_clean(source, output, options, tmp_path):
    (tmp_path / "program.cpp").write_text(source)
    result = sweep([compile_program(tmp_path / "program.cpp", tmp_path, "-O0", "-w", "-lOpenCL")], options)
    result.assert_clean()
    assert kernels_created(result)
    assert result.stdout == output


SHRINKS = """
#include <boost/compute/container/vector.hpp>
int main()
{
    boost::compute::vector<int> kept(5), emptied(7);
    kept.shrink_to_fit();
    emptied.clear();
    emptied.shrink_to_fit();
}
"""


def test_boost_compute_leaks_the_buffer_of_a_vector_that_shrinks_to_nothing(options, tmp_path):
    (tmp_path / "program.cpp").write_text(SHRINKS)
    result = sweep([compile_program(tmp_path / "program.cpp", tmp_path, "-O0", "-w", "-lOpenCL")], options)
    assert "1 cl_mem from clCreateBuffer was never released (28 bytes)" in result.only("handle-leak")["message"]
