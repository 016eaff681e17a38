"""Programs that stay alive and take short turns, so that they share the machine's load.

Such a worker reads a count from each line of its input, does that much work, and answers with a line of numbers.
"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

Worker = subprocess.Popen[str]


@contextmanager
def started(command: Sequence[str]) -> Iterator[Worker]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        yield worker
    if worker.returncode:
        sys.exit(f"bench: {' '.join(command)} ended with status {worker.returncode}")


def begin_turn(worker: Worker, count: int) -> None:
    print(count, file=worker.stdin, flush=True)


def end_turn(worker: Worker) -> list[float]:
    line = worker.stdout.readline() if worker.stdout else ""
    if not line:
        sys.exit(f"bench: {worker.args!s} has ended early")
    return [float(word) for word in line.split()]


def turn(worker: Worker, count: int) -> list[float]:
    begin_turn(worker, count)
    return end_turn(worker)
