"""Writes logs in the format of tracer/log/record.h, for reports that no small program would cause."""

import json
import os
import re
import select
import signal
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import ROOT, XPUSAN, Sanitized, run

KINDS = re.findall(r'X\(KIND_\w+, "([a-z-]+)"', (ROOT / "tracer/options/kinds.h").read_text())
PROCESS, MODULE, STACK, FINDING, SITE, UNCHECKED, CHECKPOINT, WAIT, CALL, COMMAND, EDGE = range(1, 12)
TEXT, PART = 0, 4
NO_SUCH_PROCESS = 2**22 + 1


def as_bytes(text):
    return text if isinstance(text, bytes) else str(text).encode(errors="surrogateescape")


def fact(key, text="", number=0, type=TEXT, in_group=False):
    return struct.pack("QiHH", number, 0, type, in_group) + as_bytes(key) + b"\0" + as_bytes(text) + b"\0"


class Log:
    def __init__(self, *command, pid=NO_SUCH_PROCESS, exited=True):
        self.pid, self.exited = pid, exited
        self.records, self.modules, self.ids = [], {}, 0
        words = command or ["./app"]
        self.add(PROCESS, struct.pack("QII", 1000, 1, len(words)), "/", *words)

    def add(self, record_type, fields, *strings):
        body = fields + b"".join(as_bytes(string) + b"\0" for string in strings)
        body += bytes(-len(body) % 8)
        self.records.append(struct.pack("II", record_type, 8 + len(body)) + body)

    def new_id(self):
        self.ids += 1
        return self.ids

    def module(self, path, build_id=""):
        if path not in self.modules:
            self.modules[path] = len(self.modules) + 1
            self.add(MODULE, struct.pack("II", self.modules[path], 0), path, build_id)
        return self.modules[path]

    def stack(self, frames):
        """`frames` are (module, offset) pairs. A number stands for one frame in a module that is no file."""
        frames = [("[app]", frames)] if isinstance(frames, int) else frames
        packed = b"".join(struct.pack("Q", self.module(module) << 48 | offset) for module, offset in frames)
        self.add(STACK, struct.pack("II", self.new_id(), len(frames)) + packed)
        return self.ids

    def finding(self, kind, *parts, message="it went wrong", help="mend it", count=1, size=0, severity="error"):
        """A part is frames, or a dict of frames, role, heading, actor and subject."""
        plain = {"role": "used", "heading": "used", "actor": "", "subject": ""}
        parts = [plain | (part if isinstance(part, dict) else {"frames": part}) for part in parts]
        facts = [fact("api", "opencl"), fact("rule", "stated"), fact("message", message), fact("help", help)]
        for part in parts:
            facts.append(fact(part["role"] + "/stated", number=self.stack(part["frames"]), type=PART))
            facts += [fact(key, part[key], in_group=True) for key in ("heading", "actor", "subject")]
        fields = struct.pack("QQQHHI", count, size, 5000, KINDS.index(kind), severity == "error", len(facts))
        self.add(FINDING, fields + b"".join(facts))
        return self

    def site(self, frames, created, released, type="cl_mem", creator="clCreateBuffer", destroyer="clReleaseMemObject"):
        stack = self.stack(frames)
        fields = struct.pack("QQQIIQQ", created, released, 0, self.new_id(), stack, 0, 0)
        self.add(SITE, fields, "opencl", type, creator, destroyer)
        return self.ids

    def unchecked(self, message, count=1):
        self.add(UNCHECKED, struct.pack("QII", count, 0, 0), message)

    def checkpoint(self, live_by_site):
        counts = b"".join(struct.pack("QQQ", site, live, 0) for site, live in live_by_site.items())
        self.add(CHECKPOINT, struct.pack("QII", 0, 0, len(live_by_site)) + counts)

    def wait(self, thread, what, frames, holds):
        fields = struct.pack("IiII120s", 1, thread, self.stack(frames), 1, what.encode())
        self.add(WAIT, fields + struct.pack("24siI", holds.encode(), thread, self.stack(frames)) + bytes(8 * 32 + 8))

    def call(self, name, begin, end, thread=0):
        self.add(CALL, struct.pack("QQiI", begin, end, thread, 0), name)

    def command(self, number, queue, name, submitted, seen_complete):
        self.add(COMMAND, struct.pack("QQQiI", number, submitted, seen_complete, 0, 0), queue, name)

    def edge(self, source, target):
        self.add(EDGE, struct.pack("QQ", source, target))

    def __bytes__(self):
        body = b"".join(self.records)
        return b"xpusan\0\1" + struct.pack("QIIII", 32 + len(body), self.pid, self.exited, 0, 0) + body


def program_leaving(folder, *logs, then="true"):
    """A command that puts these logs in its run's folder, and goes on with a line of shell."""
    paths = [Path(folder) / f"{NO_SUCH_PROCESS}.{number}.log" for number in range(len(logs))]
    for path, log in zip(paths, logs, strict=True):
        path.write_bytes(bytes(log))
    deliver = 'run=${XPUSAN_RUN#*:}; for log; do cp "$log" "$run/part"; mv "$run/part" "$run/${log##*/}"; done'
    return ["sh", "-c", f"{deliver}; {then}", "sh", *paths]


def launch(folder, logs, *options, then="true", **run_options):
    """Runs the launcher in `folder` on a program that leaves these logs."""
    report = Path(folder) / "launched.json"
    program = program_leaving(folder, *(logs if isinstance(logs, list) else [logs]), then=then)
    done = run([XPUSAN, "--json", report, *options, *program], **{"cwd": folder, **run_options})
    assert report.exists(), done.stderr
    return Sanitized(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()))


def stack_printed_by(program):
    """The frames that a build of tests/programs/report/places.cpp prints."""
    lines = run([program]).stdout.splitlines()
    return [(line.rpartition(" ")[0], int(line.rpartition(" ")[2])) for line in lines]


def varied_log(frames=1, name="fill"):
    """A log with one record of each type and each kind of drawing. `name` stands wherever the user's text can."""
    log = Log("./app", name)

    def part(role, actor, subject):
        return {"frames": frames, "role": role, "heading": name, "actor": actor, "subject": subject}

    log.finding("queue-race", part("used", "Q2", name), part("previous", "Q1", "write"), message=f"race in {name}")
    cycle = [part("held", "T1", "M1"), part("wanted", "T1", name), part("held", "T2", name), part("wanted", "T2", "M1")]
    log.finding("lock-order", *cycle, severity="warning", help=name)
    log.finding("handle-leak", frames, message="2 cl_mem were never released", count=2, size=64)
    log.checkpoint({log.site(frames, created=5, released=3, type=name): 2})
    log.unchecked(f"kernel {name} has no source")
    log.wait(1, "in clFinish", frames, holds="mutex M1")
    log.call("clEnqueueWriteBuffer", 1500, 2500)
    log.command(1, "Q1", "write", 2000, 9000)
    log.command(2, "Q1", name, 3000, 9000)
    log.command(3, "Q2", name, 4000, 0)
    log.edge(1, 3)
    return log


class Running:
    """A command that a test talks to. `text` is its stderr so far."""

    def __init__(self, process):
        self.process, self.text = process, ""

    def read_until(self, wanted):
        while wanted not in self.text:
            assert select.select([self.process.stderr], [], [], 120)[0], f"no '{wanted}' in:\n{self.text}"
            more = os.read(self.process.stderr.fileno(), 65536)
            assert more, f"it ended without '{wanted}':\n{self.text}"
            self.text += more.decode(errors="backslashreplace")

    def send(self, line):
        os.write(self.process.stdin.fileno(), line.encode())

    def finish(self, line=""):
        self.send(line)
        self.process.stdin.close()
        status = self.process.wait(120)
        self.text += self.process.stderr.read().decode(errors="backslashreplace")
        return status


@contextmanager
def started(command, cwd=None):
    # A job in the background of a shell ignores SIGINT, and its children would too.
    words = ["env", "--default-signal", *map(str, command)]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=cwd, start_new_session=True, **pipes) as process:
        try:
            yield Running(process)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
