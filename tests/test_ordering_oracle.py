"""Holds the race reports for whole command graphs to a brute-force oracle that knows only reachability."""

import itertools
import random
from dataclasses import dataclass, replace

import pytest
from support import ROOT, compile_program, sanitize

PROGRAMS = ROOT / "tests/programs/opencl"
BYTES, BUFFERS = 1024, 4
GRAPHS_PER_RUN, MOST_IDS = 24, 34  # both show as frames of one stack
MOST_OVERLAPS = 4
COPIES = ("copy", "download", "upload", "kernel")  # a download's target and an upload's source are a buffer's array
COMMANDS = (*COPIES, "fill", "read", "blocking_read", "marker", "barrier")


@dataclass(frozen=True)
class Step:
    operation: str
    id: int = 0
    queue: int = 0
    source: tuple = (0, 0)
    target: tuple = (0, 0)
    size: int = BYTES
    waits: tuple = ()

    def line(self):
        words = (self.operation, self.id, self.queue, *self.source, *self.target, self.size, len(self.waits))
        return " ".join(map(str, (*words, *self.waits)))

    def accesses(self):
        if self.operation in (*COPIES, "read", "blocking_read"):
            yield (*self.source, False)
        if self.operation in (*COPIES, "fill"):
            yield (*self.target, True)


class Oracle:
    """What happens before what, as plain edges between the host's steps, commands and gates."""

    def __init__(self):
        self.before = {}
        self.host = ("host", 0)
        self.in_order, self.commands, self.shut = {}, [], set()

    def ancestors(self, nodes):
        found, todo = set(), list(nodes)
        while todo:
            if (node := todo.pop()) not in found:
                found.add(node)
                todo += self.before.get(node, [])
        return found

    def awaited_by(self, step):
        earlier = [command for command in self.commands if command.queue == step.queue]
        if step.operation in ("wait", "poll", "callback"):
            return [step.id]
        if step.operation == "finish":
            return [command.id for command in earlier]
        joins = self.in_order[step.queue] or (step.operation in ("marker", "barrier") and not step.waits)
        return [*step.waits, *(command.id for command in earlier if joins or command.operation == "barrier")]

    def would_hang(self, step):
        blocks = step.operation in ("wait", "poll", "callback", "finish", "blocking_read")
        return blocks and bool(self.shut & self.ancestors(self.awaited_by(step)))

    def add(self, step):
        now = ("host", self.host[1] + 1)
        self.before[now] = [self.host]
        if step.operation in ("in_order", "out_of_order"):
            self.in_order[step.queue] = step.operation == "in_order"
        elif step.operation == "gate":
            self.shut.add(step.id)
        elif step.operation == "open":
            self.shut.remove(step.id)
            self.before[step.id] = [self.host]
        elif step.operation in COMMANDS:
            self.before[step.id] = [self.host, *self.awaited_by(step)]
            self.commands.append(step)
            if step.operation == "blocking_read":
                self.before[now].append(step.id)
        else:
            self.before[now] += self.awaited_by(step)
        self.host = now

    def races(self):
        after = {command.id: self.ancestors([command.id]) for command in self.commands}
        return {
            frozenset((a.id, b.id))
            for a, b in itertools.combinations(self.commands, 2)
            if a.id not in after[b.id] and b.id not in after[a.id]
            for buffer, offset, writes in a.accesses()
            for other, other_offset, other_writes in b.accesses()
            if buffer == other and (writes or other_writes)
            if offset < other_offset + b.size and other_offset < offset + a.size
        }


def oracle_races(steps):
    """None if the program would hang."""
    oracle = Oracle()
    for step in steps:
        if oracle.would_hang(step):
            return None
        oracle.add(step)
    return oracle.races()


def random_step(chance, oracle, context_of, queue, contexts):
    next_id = len(context_of) + 1
    ids = [earlier for earlier, context in context_of.items() if context == queue % contexts]
    copies = ["copy", "download", "upload"] if contexts > 1 else 3 * ["copy"]
    operation = chance.choice(copies + 3 * ["fill", "read"] + ["blocking_read", "marker", "barrier", "gate", "open"])
    if ids and chance.random() < 0.1:
        return Step(chance.choice(["wait", "poll", "callback", "finish"]), chance.choice(ids), queue)
    if operation == "open":
        return Step("open", chance.choice(sorted(oracle.shut))) if oracle.shut else None
    # No two sizes are equal: a later equal access stands in for an earlier one, which changes the pair that is named.
    size = chance.randrange(1, 12) * MOST_IDS + next_id
    source, target = ((buffer, chance.randrange(BYTES - size)) for buffer in chance.sample(range(BUFFERS), 2))
    waits = tuple(chance.sample(ids[-8:], min(len(ids), chance.choice([0, 0, 1, 1, 2, 3]))))
    return Step(operation, next_id, queue, source, target, size, waits)


def random_graph(chance, contexts=1):
    queues = chance.randint(contexts, 5)
    steps = [Step(chance.choice(["in_order", "out_of_order"]), queue=queue) for queue in range(queues)]
    oracle, context_of = Oracle(), {}
    for step in steps:
        oracle.add(step)
    while len(context_of) < MOST_IDS:
        step = random_step(chance, oracle, context_of, chance.randrange(queues), contexts)
        if step and not oracle.would_hang(step):
            oracle.add(step)
            steps.append(step)
            if step.operation in (*COMMANDS, "gate"):
                context_of[step.id] = step.queue % contexts
    return steps + [Step("open", gate) for gate in sorted(oracle.shut)]


def random_bursts(chance):
    """Mostly plain work on one in-order queue, which xpusan puts off until another step needs it."""
    steps = [Step("in_order", queue=queue) for queue in range(2)]
    oracle, context_of, queue = Oracle(), {}, 0
    for step in steps:
        oracle.add(step)
    while len(context_of) < MOST_IDS:
        if chance.random() < 0.15:
            queue = 1 - queue
        step = random_step(chance, oracle, context_of, queue, 1)
        if not step or step.operation == "gate" or (step.operation == "read" and chance.random() < 0.8):
            continue
        if step.operation in ("wait", "poll") and chance.random() < 0.5:
            step = replace(step, id=len(context_of))
        more = [Step("finish", queue=0), Step("finish", queue=1)] if chance.random() < 0.1 else []
        for each in (step, *more):
            oracle.add(each)
            steps.append(each)
        if step.operation in COMMANDS:
            context_of[step.id] = 0
    return steps


def random_overlaps(chance, steps):
    """The places of some neighbours on one queue that two threads can enqueue at once."""
    places = []
    for place, (a, b) in enumerate(itertools.pairwise(steps)):
        can_overlap = {a.operation, b.operation} <= set(COMMANDS) - {"blocking_read"} and a.id not in b.waits
        if can_overlap and a.queue == b.queue and place - 1 not in places:
            places.append(place)
    return chance.sample(places, min(len(places), MOST_OVERLAPS))


def swapped(steps, places):
    steps = list(steps)
    for place in places:
        steps[place : place + 2] = steps[place + 1], steps[place]
    return steps


@pytest.fixture(scope="session")
def reported_races(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    program = compile_program(PROGRAMS / "graph.c", folder, "-lOpenCL")
    compile_program(PROGRAMS / "idle_loader.c", folder, "-shared", "-fPIC").rename(folder / "libOpenCL.so.1")

    def depth(stack, function):
        return sum(frame.get("function") == function for frame in stack["frames"])

    def report(graphs, idle=False, contexts=1):
        script = "\n".join(step.line() for steps in graphs for step in [*steps, Step("end")])
        result = sanitize([program, contexts], stdin=script, env={"LD_LIBRARY_PATH": folder} if idle else {})
        assert result.status in (0, 66), result.stderr
        assert result.report["unchecked"] == []
        races = [set() for _ in graphs]
        for finding in result.findings:
            assert finding["kind"] == "queue-race", result.stderr
            sides = finding["stacks"][:2]
            races[depth(sides[0], "in_graph") - 1].add(frozenset(depth(side, "at_command") for side in sides))
        return races

    return report


SEEDS = [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 4)) for seed in range(50)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("contexts", [1, 3])
def test_random_graphs_have_no_race_missed_and_none_invented(reported_races, contexts, seed):
    chance = random.Random(seed)
    graphs = [random_graph(chance, contexts) for _ in range(GRAPHS_PER_RUN)]
    expected = [oracle_races(steps) for steps in graphs]
    assert sum(map(len, expected)) > GRAPHS_PER_RUN
    assert reported_races(graphs, idle=True, contexts=contexts) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_work_that_was_put_off_races_as_any_other(reported_races, seed):
    chance = random.Random(seed)
    graphs = [random_bursts(chance) for _ in range(GRAPHS_PER_RUN)]
    expected = [oracle_races(steps) for steps in graphs]
    assert sum(map(len, expected)) > GRAPHS_PER_RUN / 2
    assert reported_races(graphs, idle=True) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_threads_that_share_a_queue_race_as_in_some_order_that_the_driver_may_take(reported_races, seed):
    chance, contexts = random.Random(seed), 1 + seed % 2
    scripts, outcomes = [], []
    for _ in range(GRAPHS_PER_RUN):
        steps = random_graph(chance, contexts)
        places = random_overlaps(chance, steps)
        choices = (choice for count in range(len(places) + 1) for choice in itertools.combinations(places, count))
        outcomes.append([races for choice in choices if (races := oracle_races(swapped(steps, choice))) is not None])
        script = swapped(steps, [place for place in places if chance.random() < 0.5])
        for place in sorted(places, reverse=True):
            script.insert(place, Step("overlap"))
        scripts.append(script)
    assert any(set.union(*races) != set.intersection(*races) for races in outcomes)
    for reported, races in zip(reported_races(scripts, idle=True, contexts=contexts), outcomes, strict=True):
        assert set.intersection(*races) <= reported <= set.union(*races)


UPLOAD, COMPUTE, DOWNLOAD = range(3)
INPUT, OTHER_INPUT, OUTPUT, ARCHIVE = ((buffer, 0) for buffer in range(BUFFERS))
PIPELINE = [
    Step("in_order", queue=UPLOAD),
    Step("in_order", queue=COMPUTE),
    Step("out_of_order", queue=DOWNLOAD),
    Step("fill", 1, UPLOAD, target=INPUT),
    Step("kernel", 2, COMPUTE, INPUT, OUTPUT, waits=(1,)),
    Step("fill", 3, UPLOAD, target=OTHER_INPUT, waits=(1,)),
    Step("read", 4, DOWNLOAD, OUTPUT, waits=(1, 2)),
    Step("kernel", 5, COMPUTE, OTHER_INPUT, OUTPUT, waits=(2, 3, 4)),
    Step("fill", 6, UPLOAD, target=INPUT, waits=(2,)),
    Step("copy", 7, DOWNLOAD, OUTPUT, ARCHIVE, waits=(5,)),
    Step("barrier", 8, DOWNLOAD),
    Step("read", 9, DOWNLOAD, ARCHIVE),
    Step("wait", 9),
    Step("finish", queue=COMPUTE),
    Step("finish", queue=UPLOAD),
    Step("kernel", 10, COMPUTE, INPUT, ARCHIVE),
]
NEEDED = {"2 waits for 1", "4 waits for 2", "5 waits for 3", "5 waits for 4", "6 waits for 2", "7 waits for 5"}
NEEDED |= {"barrier 8 on 2", "wait 9 on 0", "finish 0 on 0"}
REDUNDANT = {"3 waits for 1", "4 waits for 1", "5 waits for 2", "finish 0 on 1"}


def test_removing_an_event_or_wait_is_reported_exactly_when_it_is_needed(reported_races):
    mutants = {"nothing": PIPELINE}
    for index, step in enumerate(PIPELINE):
        head, tail = PIPELINE[:index], PIPELINE[index + 1 :]
        for event in step.waits:
            fewer = tuple(wait for wait in step.waits if wait != event)
            mutants[f"{step.id} waits for {event}"] = [*head, replace(step, waits=fewer), *tail]
        if step.operation in ("barrier", "wait", "finish"):
            mutants[f"{step.operation} {step.id} on {step.queue}"] = head + tail
    assert set(mutants) == NEEDED | REDUNDANT | {"nothing"}
    assert {name for name, steps in mutants.items() if oracle_races(steps)} == NEEDED
    assert {name for name, races in zip(mutants, reported_races(mutants.values()), strict=True) if races} == NEEDED


@pytest.mark.parametrize(("queue", "holds_back"), [("in_order", "marker"), ("out_of_order", "barrier")])
def test_a_wait_for_one_threads_command_does_not_open_the_gate_of_anothers(reported_races, queue, holds_back):
    """The driver takes command 3 before 4, whose call returns first. Random graphs seldom depend on that."""
    head = [
        Step("in_order", queue=0),
        Step(queue, queue=1),
        Step("gate", 1),
        Step("fill", 2, 0, target=OUTPUT),
        Step("overlap"),
        Step("marker", 3, 1),
        Step(holds_back, 4, 1, waits=(1,)),
        Step("read", 5, 1, OUTPUT),
        Step("wait", 3),
    ]
    graphs = [[*head, Step("wait", 2), Step("open", 1)], [*head, Step("open", 1), Step("wait", 2)]]
    assert reported_races(graphs, idle=True) == [set(), {frozenset((2, 5))}]
