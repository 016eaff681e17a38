"""Prints what Python frames cost in time and memory."""

import re
import statistics
import subprocess
import sys
from pathlib import Path

from overhead import FOLDER, ROUNDS, XPUSAN, Command, built, print_pairs, print_ratio_heading
from turns import begin_turn, end_turn, started, turn

WORK = str(Path(__file__).with_name("python_work.py"))
PYOPENCLS = {"Debian's": "/usr/bin/python3", "PyPI's": sys.executable}
WALL, PROCESSOR, KILOBYTES = range(3)  # a worker's answers
TURNS, LAUNCHES_IN_A_TURN = 10, 1280


def launch_times(command: Command, clock: int) -> list[float]:
    """Of one native and one sanitized process. Each has a speed of its own, so a ratio needs many."""
    with started(command) as plain, started([*XPUSAN, *command]) as checked:
        workers = (plain, checked)
        for worker in workers:
            begin_turn(worker, LAUNCHES_IN_A_TURN)  # warm up: kernel compilation
        for worker in workers:
            end_turn(worker)
        times = [[turn(worker, LAUNCHES_IN_A_TURN)[clock] for worker in workers] for _ in range(TURNS)]
    return [statistics.mean(column) for column in zip(*times, strict=True)]


def launches() -> None:
    for driver, where, clock, pairs in (
        ("pthread", "the driver's threads", WALL, 16 * ROUNDS),
        ("basic", "the calling thread, in CPU time", PROCESSOR, 4 * ROUNDS),
    ):
        print(f"a pyopencl launch from 20 Python frames deep, with kernels on {where}")
        print_ratio_heading("pyopencl", "ns")
        for name, python in PYOPENCLS.items():
            command = ["env", f"POCL_DEVICES={driver}", python, WORK, "launches"]
            print_pairs(name, [launch_times(command, clock) for _ in range(pairs)], 1.10)


def peak_kilobytes(command: Command, count: int) -> float:
    with started(command) as worker:
        return turn(worker, count)[KILOBYTES]


def memory() -> None:
    print(f"\n{'added MB after calls':<24}{100_000:>10}{1_000_000:>10}")
    for name, work in {"from one line": "calls", "from freed code": "code", "with ever new names": "names"}.items():
        print(f"{name:<24}", end="")
        for count in (100_000, 1_000_000):
            plain, checked = (peak_kilobytes([*tool, sys.executable, WORK, work], count) for tool in ([], XPUSAN))
            print(f"{(checked - plain) / 1024:>10.1f}", end="", flush=True)
        print()


def native() -> None:
    """Counts the instructions below the entry points of interpose/python/."""
    print("\ninstructions spent on Python in a C program")
    entries = [f"--toggle-collect={name}" for name in ("look_for_python", "look_in_new_code", "add_python_frames")]
    for count in (1_000, 10_000):
        command = [*XPUSAN, "valgrind", "--tool=callgrind", *entries, built("callcost"), "event", str(count)]
        text = subprocess.run(command, capture_output=True, text=True, check=True, cwd=FOLDER.name).stderr
        print(f"{f'{count} events':<24}{re.findall(r'Collected : ([0-9]+)', text)[0]:>10}")


if __name__ == "__main__":
    launches()
    memory()
    native()
