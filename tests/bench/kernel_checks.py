"""What --kernels costs in kernel time, beside Oclgrind. BENCH_GEMM_SIZE chooses a larger product, as for a GPU."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = {mode: [str(ROOT / "build/bin/xpusan"), "--exitcode", "0", f"--kernels={mode}"] for mode in ("bounds", "all")}
OCLGRIND = ["oclgrind", "--data-races"]
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "9")) // 3 or 1

Measure = Callable[[Sequence[str], bool], float]  # under a tool, at full size or at one that a simulator can do


def gemm(binary: Path) -> Measure:
    def measure(tool: Sequence[str], is_small: bool) -> float:
        size = "64" if is_small else os.environ.get("BENCH_GEMM_SIZE", "512")
        repeats = "1" if tool is OCLGRIND else "8"
        return float(subprocess.run([*tool, binary, size, repeats], capture_output=True, check=True).stdout) / 1e6

    return measure


def nlmeans(tool: Sequence[str], is_small: bool) -> float:
    """ffmpeg tells no kernel's time. Further frames cost the processor their kernels, and little else."""

    def milliseconds(frames: int) -> float:
        source = f"testsrc=s={'32x32' if is_small else '320x240'},format=yuv420p,hwupload"
        graph = f"{source},nlmeans_opencl=r={3 if is_small else 7},hwdownload,format=yuv420p"
        command = f"ffmpeg -v error -init_hw_device opencl=d:0.0 -filter_hw_device d -filter_complex {graph}"
        start = sum(os.times()[2:4])
        subprocess.run(
            [*tool, *command.split(), "-frames", str(frames), "-f", "null", "-"], capture_output=True, check=True
        )
        return 1e3 * (sum(os.times()[2:4]) - start)

    more = 2 if tool is OCLGRIND else 200 if is_small else 10
    return (milliseconds(1 + more) - milliseconds(1)) / more


def print_row(name: str, measure: Measure) -> None:
    tools: list[Sequence[str]] = [[], *TOOLS.values()]
    turns = [[measure(tool, False) for tool in tools] for _ in range(1 + ROUNDS)][1:]  # the first compiles
    native, bounds, everything = (sorted(column)[len(column) // 2] for column in zip(*turns, strict=True))
    print(f"{name:<10}{native:>10.2f}{bounds / native:>8.2f}{everything / native:>8.2f}", end="", flush=True)
    if shutil.which("oclgrind"):
        small = [measure([], True) for _ in range(2)][-1]
        print(f"{measure(OCLGRIND, True) / small:>10.0f}")
    else:
        print(f"{'missing':>10}")


def kernels() -> None:
    print(f"{'kernel':<10}{'native ms':>10}{'bounds':>8}{'all':>8}{'Oclgrind':>10}")
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "gemm")
        subprocess.run(
            ["gcc", "-O2", "-g", f"-I{ROOT}", ROOT / "tests/bench/gemm.c", "-lclblast", "-lOpenCL", "-o", binary],
            check=True,
        )
        print_row("GEMM", gemm(binary))
    print_row("nlmeans", nlmeans)


if __name__ == "__main__":
    kernels()
