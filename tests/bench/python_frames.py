"""Prints what Python frames cost in time and memory."""

import sys
from pathlib import Path

from overhead import ROUNDS, compare, nanoseconds, numbers, print_ratio, print_ratio_heading

WORK = str(Path(__file__).with_name("python_work.py"))
PYOPENCLS = {"Debian's": "/usr/bin/python3", "PyPI's": sys.executable}


def main() -> None:
    print("a pyopencl launch from 20 Python frames deep")
    print_ratio_heading("pyopencl", "ns")
    for name, python in PYOPENCLS.items():
        print_ratio(name, nanoseconds, [python, WORK, "launches", "10000"], 1.10, 4 * ROUNDS)
    print(f"\n{'added MB after calls':<24}{100_000:>10}{1_000_000:>10}")
    for name, work in {"from one line": "calls", "from freed code": "code", "with ever new names": "names"}.items():
        print(f"{name:<24}", end="")
        for count in (100_000, 1_000_000):
            native, checked = compare(lambda words: numbers(words)[0], [sys.executable, WORK, work, str(count)], 1)
            print(f"{(checked - native) / 1024:>10.1f}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
