"""Prints what xpusan and its peers cost on an NVIDIA GPU. usage: cuda.py [launch|step|logged|memory]...

CUDA_PYTHON has PyTorch.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from turns import begin_turn, end_turn, started, turn

HERE = Path(__file__).resolve().parent
XPUSAN = [str(HERE.parents[1] / "build/bin/xpusan")]
STEP = [os.environ.get("CUDA_PYTHON", sys.executable), "-B", str(HERE / "cuda_step.py")]
MEMCHECK = {"compute-sanitizer": ["compute-sanitizer", "--log-file", "/dev/null"]}
ROUNDS, PEER_ROUNDS = 15, 2
COPIES = 5  # of a program: each process has a speed of its own


def compare(title: str, program: Sequence[str], count: int, peer_count: int, peers: dict[str, list[str]]) -> None:
    tools = {"native": [], "xpusan": XPUSAN, "xpusan --deep": [*XPUSAN, "--deep"], **peers}
    times: dict[str, list[float]] = {name: [] for name in tools}
    with ExitStack() as stack:
        workers = [
            (name, stack.enter_context(started([*tools[name], *program])))
            for name in [*["native", "xpusan"] * (COPIES - 1), *tools]
        ]
        for _, worker in workers:
            begin_turn(worker, peer_count)
        for _, worker in workers:
            end_turn(worker)
        for done in range(ROUNDS):
            for name, worker in workers:
                if name not in peers or done < PEER_ROUNDS:
                    times[name].append(turn(worker, peer_count if name in peers else count)[0])
    print(f"{title:<24}{'median us':>11}{'ratio':>8}{'of best':>9}")
    for name, each in times.items():
        median, native = statistics.median(each), times["native"]
        print(
            f"{name:<24}{median / 1e3:>11.2f}{median / statistics.median(native):>8.2f}{min(each) / min(native):>9.2f}"
        )


def launch() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/cuda_launch"
        subprocess.run(["nvcc", "-O2", "-arch=native", HERE / "cuda_launch.cu", "-o", program], check=True)
        compare("a launch", [program], 5000, 1000, MEMCHECK)


def step() -> None:
    peers = {"TORCH_CUDA_SANITIZER=1": ["env", "TORCH_CUDA_SANITIZER=1"], **MEMCHECK}
    compare("a training step", [*STEP, "transformer"], 8, 3, peers)


def logged() -> None:
    compare("a step, and loss.item()", [*STEP, "logged"], 8, 3, {})


def memory() -> None:
    with started([*XPUSAN, *STEP, "tiny"]) as worker:
        done = 0
        for steps in (1000, 10_000, 50_000, 100_000):
            print(f"after {steps:>7} steps {turn(worker, steps - done)[1] / 2**20:>9.1f} MB resident", flush=True)
            done = steps


if __name__ == "__main__":
    if not shutil.which("nvidia-smi"):
        print("CUDA is not measured: there is no NVIDIA GPU")
        sys.exit()
    for part in sys.argv[1:] or ("launch", "step", "logged", "memory"):
        {"launch": launch, "step": step, "logged": logged, "memory": memory}[part]()
