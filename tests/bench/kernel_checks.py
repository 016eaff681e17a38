"""What --kernels costs in kernel time, beside Oclgrind. BENCH_GEMM_SIZE chooses a larger product, as for a GPU.

A machine's speed drifts, so the tools take turns, and a figure is the median of the ratios within each turn."""

import contextlib
import ctypes
import fcntl
import os
import select
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = [[str(ROOT / "build/bin/xpusan"), "--exitcode", "0", f"--kernels={mode}"] for mode in ("bounds", "all")]
OCLGRIND = ["oclgrind", "--data-races"]
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "9"))

# Under a tool, at full size or at one that a simulator can do: the milliseconds of one piece of work after another.
Workload = Callable[[Sequence[str], bool], Generator[float, None, None]]


def gemm(binary: Path) -> Workload:
    def products(tool: Sequence[str], is_small: bool) -> Generator[float, None, None]:
        size = "64" if is_small else os.environ.get("BENCH_GEMM_SIZE", "512")
        repeats = "1" if tool is OCLGRIND else "8"
        while True:
            yield float(subprocess.run([*tool, binary, size, repeats], stdout=subprocess.PIPE, check=True).stdout) / 1e6

    return products


def processor_clock(pid: int) -> int:
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return clock.value


def nlmeans(tool: Sequence[str], is_small: bool) -> Generator[float, None, None]:
    """ffmpeg tells no kernel's time, but a frame costs the processor its kernels and little else. A frame is larger
    than the pipe, so ffmpeg stands still until it is read, and its start never counts."""
    size, radius, width, height = ("32x32", 3, 96, 64) if is_small else ("320x240", 7, 320, 240)
    graph = f"testsrc=s={size},format=yuv420p,hwupload,nlmeans_opencl=r={radius},hwdownload,format=yuv420p"
    ffmpeg = "ffmpeg -nostdin -v fatal -init_hw_device opencl=d:0.0 -filter_hw_device d -filter_complex"
    script = f"echo $$; exec {ffmpeg} {graph},pad={width}:{height} -flush_packets 1 -f rawvideo -"
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    with subprocess.Popen([*tool, "sh", "-c", script], stdout=writing), open(reading, "rb", buffering=0) as frames:
        os.close(writing)
        clock, before = processor_clock(int(frames.readline())), 0.0
        while True:
            select.select([frames], [], [])
            now = time.clock_gettime(clock)
            yield 1e3 * (now - before)
            before, left = now, width * height * 3 // 2
            while left:
                if not (part := frames.read(left)):
                    raise RuntimeError(f"ffmpeg has ended under {list(tool)}")
                left -= len(part)


def compare(workload: Workload, tools: Sequence[Sequence[str]], is_small: bool, turns: int) -> list[float]:
    """Native milliseconds, and each tool's ratio. The first turn compiles."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(contextlib.closing(workload(tool, is_small))) for tool in ([], *tools)]
        times = [[next(run) for run in runs] for _ in range(1 + turns)][1:]
    rows = [[native, *(other / native for other in others)] for native, *others in times]
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def print_row(name: str, workload: Workload, turns: int) -> None:
    native, bounds, everything = compare(workload, TOOLS, False, turns)
    print(f"{name:<10}{native:>10.2f}{bounds:>8.2f}{everything:>8.2f}", end="", flush=True)
    print(f"{compare(workload, [OCLGRIND], True, 3)[1]:>10.0f}" if shutil.which("oclgrind") else f"{'missing':>10}")


def kernels() -> None:
    print(f"{'kernel':<10}{'native ms':>10}{'bounds':>8}{'all':>8}{'Oclgrind':>10}")
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "gemm")
        subprocess.run(
            ["gcc", "-O2", "-g", f"-I{ROOT}", ROOT / "tests/bench/gemm.c", "-lclblast", "-lOpenCL", "-o", binary],
            check=True,
        )
        print_row("GEMM", gemm(binary), ROUNDS // 2 or 1)
    print_row("nlmeans", nlmeans, 5 * ROUNDS)


if __name__ == "__main__":
    kernels()
