"""Prints what Python frames cost in time and memory."""

import re
import subprocess
import sys
from pathlib import Path

from overhead import FOLDER, ROUNDS, XPUSAN, built, compare, nanoseconds, numbers, print_ratio, print_ratio_heading

WORK = str(Path(__file__).with_name("python_work.py"))
PYOPENCLS = {"Debian's": "/usr/bin/python3", "PyPI's": sys.executable}


def launches() -> None:
    for driver, where, measure in (
        ("pthread", "the driver's threads", nanoseconds),
        ("basic", "the calling thread, in CPU time", lambda words: numbers(words)[1]),
    ):
        print(f"a pyopencl launch from 20 Python frames deep, with kernels on {where}")
        print_ratio_heading("pyopencl", "ns")
        for name, python in PYOPENCLS.items():
            command = ["env", f"POCL_DEVICES={driver}", python, WORK, "launches", "20000"]
            print_ratio(name, measure, command, 1.10, 4 * ROUNDS)


def memory() -> None:
    print(f"\n{'added MB after calls':<24}{100_000:>10}{1_000_000:>10}")
    for name, work in {"from one line": "calls", "from freed code": "code", "with ever new names": "names"}.items():
        print(f"{name:<24}", end="")
        for count in (100_000, 1_000_000):
            native, checked = compare(lambda words: numbers(words)[0], [sys.executable, WORK, work, str(count)], 1)
            print(f"{(checked - native) / 1024:>10.1f}", end="", flush=True)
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
