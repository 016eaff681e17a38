"""Holds the races among CUDA's default, blocking and non-blocking streams to an oracle that knows only reachability."""

import itertools
import random

import pytest
from cuda_support import PROGRAMS, TEST_DRIVER_ENV, compile_cuda
from support import sanitize

LEGACY, PER_THREAD, STREAMS, EVENTS, BUFFERS = 0, 1, 6, 4, 3
PARTS, FILLS = 20, 24  # both show as frames of one stack
NON_BLOCKING = 1


def random_part(chance):
    steps = [("create", stream, chance.randrange(2), 0) for stream in range(2, STREAMS)]
    fills = 0
    while fills < FILLS:
        stream = chance.randrange(STREAMS)
        operation = chance.choices(
            ["fill", "record", "wait", "sync", "sync_event", "create", "sync_context"], [30, 20, 20, 4, 4, 4, 1]
        )[0]
        fills += operation == "fill"
        if operation != "create":
            steps.append((operation, stream, chance.randrange(BUFFERS if operation == "fill" else EVENTS), fills))
        elif stream > PER_THREAD:
            steps.append((operation, stream, chance.randrange(2), 0))
    return [*steps, ("end", 0, 0, 0)]


def oracle_races(steps):
    """Each piece of work gets the set of all that is before it, straight from the rules in CUDA's documentation."""
    streams = {LEGACY: ("legacy", 0), PER_THREAD: ("blocking", 1)}
    work, before, recorded, host, fills = [], [], {}, set(), []

    def awaited_on(stream):
        kinds = {"legacy": ("legacy", "blocking"), "blocking": ("legacy",), "alone": ()}[stream[0]]
        direct = [index for index, other in enumerate(work) if other == stream or other[0] in kinds]
        return set(direct).union(*(before[index] for index in direct))

    for place, (operation, slot, number, fill) in enumerate(steps):
        if operation == "create":
            streams[slot] = ("alone" if number == NON_BLOCKING else "blocking", place + 2)
        elif operation == "sync":
            host |= awaited_on(streams[slot])
        elif operation == "sync_event":
            host |= recorded.get(number, set())
        elif operation in ("sync_context", "end"):
            host |= set(range(len(work)))
        else:
            extra = recorded.get(number, set()) if operation == "wait" else set()
            before.append(host | awaited_on(streams[slot]) | extra)
            if operation == "record":
                recorded[number] = before[-1] | {len(work)}
            if operation == "fill":
                fills.append((len(work), number, fill))
            work.append(streams[slot])
    pairs = itertools.combinations(fills, 2)
    return {frozenset((a[2], b[2])) for a, b in pairs if a[1] == b[1] and a[0] not in before[b[0]]}


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return compile_cuda(PROGRAMS / "script.c", tmp_path_factory.mktemp("script"), "-O0")


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 4)) for seed in range(50)])
def test_random_streams_have_no_race_missed_and_none_invented(program, seed):
    def depth(stack, function):
        return sum(frame.get("function") == function for frame in stack["frames"])

    chance = random.Random(seed)
    parts = [random_part(chance) for _ in range(PARTS)]
    script = "\n".join(" ".join(map(str, step)) for steps in parts for step in steps)
    result = sanitize([program, "script", "fixed"], stdin=script, env=TEST_DRIVER_ENV)
    assert (result.status, result.report["unchecked"]) == (66, []), result.stderr
    races = [set() for _ in parts]
    for finding in result.findings:
        assert finding["kind"] == "queue-race", result.stderr
        sides = finding["stacks"][:2]
        races[depth(sides[0], "in_part") - 1].add(frozenset(depth(side, "at_fill") for side in sides))
    assert races == [oracle_races(steps) for steps in parts]
