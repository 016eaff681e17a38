"""Prints sanitized over native cost. Many short runs alternate, as the machine's load changes."""

import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from kernel_checks import kernels
from suppressions import suppressions

ROOT = Path(__file__).resolve().parents[2]
XPUSAN = [str(ROOT / "build/bin/xpusan"), "--exitcode", "0"]
PRELOAD = ["env", f"LD_PRELOAD={ROOT}/build/lib/libxpusan.so"]
FOLDER = tempfile.TemporaryDirectory()
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "9"))

# Work: iterations, and the most that it may cost.
CALLS = {
    "mutex": (5_000_000, 2),
    "mutex2": (3_000_000, 2),
    "malloc": (5_000_000, 1.15),
    "retain": (2_000_000, 2),
    "setarg": (3_000_000, 2),
    "create": (400_000, 2.5),
    "event": (400_000, 2.5),
    "launch": (50_000, 1.15),
}
# Mode of scaling.c: items, options, and the most microseconds that it may add for each.
SHAPES = {
    "gather": (10_000, [], 5),
    "tasks": (10_000, [], 5),
    "disjoint": (30_000, [], 5),
    "sweeps": (10_000, [], 5),
    "uploads": (30_000, [], 5),
    "accounts": (200_000, [], 5),
    "slices": (6_000, ["--deep"], None),
    "buffers": (30_000, ["--deep"], None),
}
PYOPENCL = """
import numpy, pyopencl, pyopencl.array as array
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
numbers = array.to_device(queue, numpy.arange(100000, dtype=numpy.float32))
for _ in range(2000):
    array.sum(2 * numbers + numbers).get()
"""
FFMPEG = (
    "ffmpeg -v error -init_hw_device opencl=d:0.0 -filter_hw_device d -f lavfi -i testsrc=s=320x240:d=2 "
    "-vf format=yuv420p,hwupload,avgblur_opencl,hwdownload,format=yuv420p -f null -"
)
PROGRAMS = {
    "ffmpeg": FFMPEG.split(),
    "CLBlast": ["clblast_test_xaxpy"],
    "pyopencl": ["/usr/bin/python3", "-c", PYOPENCL],
    "xgraph ViT": [str(ROOT / "build/bin/xgraph"), "run", "--threads", "1", "--repeat", "30"],
}

Command = Sequence[str]


@functools.cache
def built(name: str, *flags: str) -> str:
    binary = f"{FOLDER.name}/{name}{''.join(flags)}"
    source = ROOT / f"tests/bench/{name}.c"
    libraries = {"appendcost": ["-lze_loader"], "forward_only": []}.get(name, ["-lOpenCL"])
    subprocess.run(["gcc", "-O2", "-g", "-pthread", f"-I{ROOT}", *flags, source, *libraries, "-o", binary], check=True)
    return binary


def numbers(command: Command) -> list[float]:
    """The lines of the output that are numbers."""
    quiet = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=FOLDER.name, env=quiet)
    return [float(line) for line in done.stdout.splitlines() if line.replace(".", "").isdigit()]


def nanoseconds(command: Command) -> float:
    return numbers(command)[-1]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def take_turns(measure: Callable[[Command], float], commands: Sequence[Command], rounds: int) -> list[list[float]]:
    return [[measure(command) for command in commands] for _ in range(rounds)]


def best(measure: Callable[[Command], float], *commands: Command, rounds: int = ROUNDS) -> list[float]:
    return [min(column) for column in zip(*take_turns(measure, commands, rounds), strict=True)]


def compare(measure: Callable[[Command], float], command: Command, rounds: int = ROUNDS) -> list[float]:
    return best(measure, command, [*XPUSAN, *command], rounds=rounds)


def print_ratio_heading(subject: str, unit: str) -> None:
    print(f"{subject:<12}{'native ' + unit:>11}{'ratio':>7}{'95% interval':>16}{'of best':>9}{'at most':>9}")


def print_ratio(name: str, measure: Callable[[Command], float], command: Command, most: float, rounds: int) -> None:
    print_pairs(name, take_turns(measure, [command, [*XPUSAN, *command]], rounds), most)


def print_pairs(name: str, pairs: list[list[float]], most: float) -> None:
    """The ratio is the median over pairs of runs: neighbours share the machine's load, and two best runs need not."""
    rounds = len(pairs)
    native, checked = (min(column) for column in zip(*pairs, strict=True))
    ratios = sorted(pair[1] / pair[0] for pair in pairs)
    outside = max(0, int(rounds / 2 - rounds**0.5))  # two standard deviations of the median's rank
    interval = f"{ratios[outside]:.3f} to {ratios[-1 - outside]:.3f}"
    typical = statistics.median(ratios)
    print(f"{name:<12}{native:>11.1f}{typical:>7.3f}{interval:>16}{checked / native:>9.3f}{most:>9}", flush=True)


def calls() -> None:
    print_ratio_heading("work", "ns")
    for work, (count, most) in CALLS.items():
        pairs = ROUNDS * (48 if work == "launch" else 4)  # the driver's threads make its runs differ by half
        print_ratio(work, nanoseconds, [built("callcost"), work, str(count // 4)], most, pairs)


def launches() -> None:
    """What the ratio of a launch is made of."""
    floor = ["env", f"LD_PRELOAD={built('forward_only', '-shared', '-fPIC', '-D_GNU_SOURCE')}"]
    basic = ["env", "POCL_DEVICES=basic"]
    print(f"{'launch':<24}{'native ns':>10}{'forwarding only':>18}{'xpusan':>18}")
    for name, (driver, work) in {
        "driver's threads": ([], "launch"),
        "  beside another queue": ([], "beside"),
        "on the calling thread": (basic, "launch"),
        "  and beside another": (basic, "beside"),
    }.items():
        launch = [built("callcost"), work, str(CALLS["launch"][0] // 4)]
        turns = take_turns(nanoseconds, [[*driver, *tool, *launch] for tool in ([], floor, XPUSAN)], 16 * ROUNDS)
        print(f"{name:<24}{statistics.median(turn[0] for turn in turns):>10.0f}", end="")
        for tool in (1, 2):
            added = statistics.median(turn[tool] - turn[0] for turn in turns)
            print(f"{added:>+12.0f}{statistics.median(turn[tool] / turn[0] for turn in turns):>6.2f}", end="")
        print()


def appends() -> None:
    os.environ["ZE_ENABLE_ALT_DRIVERS"] = str(ROOT / "build/lib/libze_test_driver.so")
    print(f"{'list':<12}{'native ns':>10}{'xpusan ns':>10}{'added':>7}")
    for work in ("append", "immediate"):
        native, checked = compare(nanoseconds, [built("appendcost"), work, "100000"], 4 * ROUNDS)
        print(f"{work:<12}{native:>10.0f}{checked:>10.0f}{checked - native:>7.0f}")


def described() -> None:
    library = built("describedcost", "-DLIBRARY", "-shared", "-fPIC")
    program, description = f"{FOLDER.name}/describedcost", Path(FOLDER.name, "toy.xpusan")
    subprocess.run(["gcc", "-O2", ROOT / "tests/bench/describedcost.c", library, "-o", program], check=True)
    description.write_text(
        "library describedcost*\ntoy_new: creates toy result\ntoy_use: uses toy $1\ntoy_execute: executes toy $1\n"
        "no-leaks toy\n"
    )
    print(f"{'call':<12}{'native ns':>10}{'xpusan ns':>10}{'added':>7}")
    for work, count in {"plain": 5_000_000, "use": 5_000_000, "execute": 200_000}.items():
        command = [program, work, str(count)]
        native, checked = best(nanoseconds, command, [*XPUSAN, "--describe", str(description), *command])
        print(f"{work:<12}{native:>10.1f}{checked:>10.1f}{checked - native:>7.1f}")


def peers() -> None:
    plain = built("callcost")
    tools = {
        "xpusan": [*XPUSAN, plain],
        "ASan": [built("callcost", "-fsanitize=address")],
        "TSan": ["setarch", "-R", built("callcost", "-fsanitize=thread")],
        "Helgrind": ["valgrind", "-q", "--tool=helgrind", plain],
        "heaptrack": ["heaptrack", "-o", f"{FOLDER.name}/heap", plain],
    }
    if shutil.which("oclgrind"):
        tools["Oclgrind"] = ["oclgrind", plain]
    else:
        print("Oclgrind is not installed, so it is left out.")
    print(f"{'over native':<12}" + "".join(f"{tool:>10}" for tool in tools))
    for work, (count, _) in CALLS.items():
        words = [work, str(count // 20)]
        native = best(nanoseconds, [plain, *words], rounds=3)[0]
        print(f"{work:<12}", end="")
        for tool, command in tools.items():
            try:
                time_taken = best(nanoseconds, [*command, *words], rounds=1 if tool == "Helgrind" else 3)[0]
                print(f"{time_taken / native:>10.2f}", end="", flush=True)
            except subprocess.CalledProcessError:
                print(f"{'fails':>10}", end="")
        print()


def programs() -> None:
    print_ratio_heading("program", "ms")
    for name, command in PROGRAMS.items():
        print_ratio(name, lambda words: 1e3 * seconds(words), command, 1.03, 4 * ROUNDS)
    starts = (["env", "true"], [*PRELOAD, "true"], [*XPUSAN, "env", "true"])
    native, preloaded, launched = (1e3 * taken for taken in best(seconds, *starts, rounds=50))
    print(f"start-up adds {preloaded - native:.1f} ms, and {launched - native:.1f} ms with the launcher")


def memory() -> None:
    def added_kilobytes(mode: str, count: int) -> float:
        native, checked = compare(lambda command: numbers(command)[0], [built("scale"), mode, str(count)], rounds=1)
        return checked - native

    print(f"2 million short-lived events add {added_kilobytes('events', 2_000_000) / 1024:.1f} MB")
    for_each = (added_kilobytes("handles", 1_100_000) - added_kilobytes("handles", 100_000)) * 1024 / 1_000_000
    print(f"a live handle adds {for_each:.0f} bytes")
    native, checked = compare(seconds, [built("scale"), "leaks", "1000000"], rounds=3)
    print(f"a million leaks from a thousand places add {checked - native:.2f} s to the run, their report included")


def growth() -> None:
    print(f"{'items':<24}{'added ns each':>14}")
    for mode, least in {"handles": 100_000, "locks": 10_000, "threads": 200, "findings": 1_000}.items():
        for count in (least, 10 * least):
            measure = (lambda c, n=count: seconds(c) * 1e9 / n) if mode == "findings" else nanoseconds
            native, checked = compare(measure, [built("scale"), mode, str(count)], rounds=3)
            print(f"{f'{count} {mode}':<24}{checked - native:>14.0f}")
    print(f"{'commands, queues':<24}{'native ns':>14}{'xpusan ns':>10}")
    for count, queues in ((10_000, 2), (100_000, 2), (1_000_000, 2), (100_000, 8), (100_000, 64)):
        native, checked = compare(nanoseconds, [built("scale"), "commands", str(count), str(queues)], rounds=3)
        print(f"{f'{count}, {queues}':<24}{native:>14.0f}{checked:>10.0f}")


def shape_cost(mode: str, count: int, options: list[str]) -> tuple[float, float, float, str]:
    """The added microseconds for each item, resident and mapped megabytes, and whether all was checked."""
    command, report = [built("scaling"), mode, str(count)], Path(FOLDER.name, "scaling.json")
    checked = [*XPUSAN, *options, "--json", str(report), *command]
    pairs = [(numbers(command), numbers(checked)) for _ in range(ROUNDS if options else 4 * ROUNDS)]
    resident, mapped, each = (statistics.median(pair[1][i] - pair[0][i] for pair in pairs) for i in range(3))
    said = json.loads(report.read_text())
    return each / 1e3, resident / 1024, mapped / 1024, "no" if said["findings"] or said["unchecked"] else "yes"


def shapes() -> None:
    """Flat means that ten times the items add at most 2.5 times as much for each."""
    print(f"{'items':<26}{'added us':>9}{'at most':>9}{'at a tenth':>12}{'MB':>6}{'mapped':>8}{'all checked':>13}")
    for mode, (count, options, most) in SHAPES.items():
        each, resident, mapped, is_checked = shape_cost(mode, count, options)
        at_a_tenth = shape_cost(mode, count // 10, options)[0]
        name = " ".join([str(count), mode, *options])
        print(f"{name:<26}{each:>9.2f}{most or '':>9}{at_a_tenth:>12.2f}{resident:>6.0f}{mapped:>8.0f}{is_checked:>13}")
    print_ratio_heading("work", "ns")
    for mode in ("heap", "busy-heap"):
        print_ratio(mode, nanoseconds, [built("scaling"), mode, "5000000"], 1.3, 4 * ROUNDS)


def transfers() -> None:
    """What --deep costs where a loop moves much memory."""
    print(f"{'--deep':<12}{'native us/MB':>13}{'ratio':>7}{'at most':>9}")
    for work in ("triad", "round-trips"):
        command = [built("transfers"), work, "10"]
        pairs = take_turns(nanoseconds, [command, [*XPUSAN, "--deep", *command]], 3)
        native = statistics.median(pair[0] for pair in pairs) / 1e3
        print(f"{work:<12}{native:>13.0f}{statistics.median(pair[1] / pair[0] for pair in pairs):>7.2f}{3:>9}")


def records() -> None:
    """What a run pays for what it writes down."""
    count, trace = 20_000, Path(FOLDER.name, "trace.json")
    launch = [built("callcost"), "launch", str(count)]
    plain, traced = ([*XPUSAN, *options, *launch] for options in ([], ["--trace", str(trace)]))
    untraced_ns, traced_ns = best(nanoseconds, plain, traced, rounds=3)
    untraced_s, traced_s = best(seconds, plain, traced, rounds=3)
    print(
        f"--trace adds {traced_ns - untraced_ns:.0f} ns to a launch, {(traced_s - untraced_s) * 1e6 / count:.0f} us "
        f"with the writing of the file, and {trace.stat().st_size / count:.0f} bytes to that"
    )
    count = 100_000
    one, many = (numbers([*XPUSAN, built("scale"), mode, str(count)]) for mode in ("stack", "stacks"))
    print(f"a distinct stack adds {(many[1] - one[1]) / 1e3:.1f} us and {(many[0] - one[0]) * 1024 / count:.0f} bytes")


def threads() -> None:
    width = min(16, len(os.sched_getaffinity(0)))
    print_ratio_heading(f"{width} threads", "ns")
    for work, (count, most) in CALLS.items():
        each = count // (4 * width if work == "launch" else 2)  # the driver's threads run all launches
        print_ratio(work, nanoseconds, [built("scale"), work, str(each), str(width)], most, ROUNDS)


def python() -> None:
    subprocess.run([sys.executable, "-B", ROOT / "tests/bench/python_frames.py"], check=True)


def cuda() -> None:
    subprocess.run([sys.executable, "-B", ROOT / "tests/bench/cuda.py"], check=True)


SECTIONS = {
    section.__name__: section
    for section in (
        *(calls, launches, appends, described, peers, programs, memory),
        *(growth, shapes, transfers, records, threads, suppressions, python, cuda, kernels),
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"bench: no section {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
        print(flush=True)
