#!/usr/bin/env python3
"""Times xgraph and ONNX Runtime on the same models, taking turns in one process.

usage: xgraph_vs_onnxruntime.py [--threads N]... [--rounds N] FOLDER...
Each FOLDER holds model.onnx and a .npy file for each input, as tests/programs/xgraph/export_models.py writes them.
"""

import argparse
import ctypes
import statistics
import subprocess
import sys
import time
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import onnxruntime

BUILD = Path(__file__).resolve().parents[2] / "build"
TYPES = {"float32": 1, "int32": 6, "int64": 7, "bool": 9}


class Desc(ctypes.Structure):
    _fields_ = [("type", c_int), ("rank", c_int), ("dims", c_int64 * 8), ("padding", c_int64), ("fixed", c_int64)]


class Options(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("backend", c_char_p),
        ("device", c_int),
        ("threads", c_int),
        ("rest", c_void_p * 2),
    ]


def describe(array):
    return Desc(TYPES[array.dtype.name], array.ndim, (c_int64 * 8)(*array.shape))


class Xgraph:
    library = ctypes.CDLL(str(BUILD / "lib/libxgraph.so"))
    library.xgraph_last_error.restype = c_char_p
    library.xgraph_executable_output.restype = ctypes.POINTER(Desc)

    def __init__(self, model, inputs, threads):
        self.made, self.inputs = [], inputs
        self.context = self.make("context", "context_create", byref(Options(ctypes.sizeof(Options), threads=threads)))
        graph = self.make("graph", "graph_load", bytes(model))
        names, count = (c_char_p * len(inputs))(*(name.encode() for name in inputs)), c_size_t(len(inputs))
        partition = self.make("partition", "partition_create", graph, names, count, None, c_size_t(0))
        descs = (Desc * len(inputs))(*map(describe, inputs.values()))
        self.executable = self.make("executable", "compile", self.context, partition, descs, None, count)
        self.queue = self.make("queue", "queue_create", self.context, 0)
        self.outputs = []
        while desc := self.library.xgraph_executable_output(self.executable, c_size_t(len(self.outputs))):
            self.outputs.append(np.empty(desc.contents.dims[: desc.contents.rank], np.float32))
        self.arguments = [*self.tensors(list(inputs.values())), *self.tensors(self.outputs)]

    def call(self, function, *arguments):
        if getattr(self.library, f"xgraph_{function}")(*arguments):
            sys.exit(self.library.xgraph_last_error().decode())

    def make(self, kind, function, *arguments):
        handle = c_void_p()
        self.call(function, *arguments, byref(handle))
        self.made.append((kind, handle))
        return handle

    def tensors(self, arrays):
        handles = [self.make("tensor", "tensor_create", self.context, byref(describe(array)), 0) for array in arrays]
        for handle, array in zip(handles, arrays, strict=True):
            self.call("tensor_import", handle, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return (c_void_p * len(handles))(*handles), c_size_t(len(handles))

    def run(self):
        self.call("execute", self.queue, self.executable, *self.arguments)
        self.call("queue_wait", self.queue)
        return self.outputs

    def __del__(self):
        for kind, handle in reversed(self.made):
            getattr(self.library, f"xgraph_{kind}_destroy")(handle)


class OnnxRuntime:
    def __init__(self, model, inputs, threads):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Its workers spin within a run, as by default, but not on into xgraph's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session, self.inputs = onnxruntime.InferenceSession(str(model), options), inputs

    def run(self):
        return self.session.run(None, self.inputs)


def milliseconds(action, *arguments):
    time.sleep(0.005)
    start = time.perf_counter()
    result = action(*arguments)
    return (time.perf_counter() - start) * 1e3, result


def peak_bytes(model, files, threads):
    """A child's peak starts at its parent's size, so a small process stands between."""
    program = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
    command = [BUILD / "bin/xgraph", "run", model, f"--threads={threads}", *(f"--input={f.stem}={f}" for f in files)]
    return int(subprocess.check_output([sys.executable, "-S", "-c", program, *command]).split()[-1]) * 1024


def race(folder, threads, rounds):
    model, files = folder / "model.onnx", [path for path in folder.glob("*.npy") if path.stem != "expected"]
    inputs = {path.stem: np.load(path) for path in files}
    loads, runners, times = {Xgraph: [], OnnxRuntime: []}, {}, {Xgraph: [], OnnxRuntime: []}
    for kind in [Xgraph, OnnxRuntime] * 3:
        runners[kind] = None
        taken, runners[kind] = milliseconds(kind, model, inputs, threads)
        loads[kind].append(taken)
    ours, theirs = (runner.run()[0] for runner in runners.values())
    if not np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max():
        sys.exit(f"{folder}: the results differ")
    for _ in range(rounds):
        for kind, runner in runners.items():
            times[kind].append(milliseconds(runner.run)[0])
    ours, theirs = times.values()
    paired = statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
    memory = peak_bytes(model, files, threads) / sum(path.stat().st_size for path in folder.glob("model.onnx*"))
    figures = [f"{min(ours):.2f}", f"{min(theirs):.2f}", f"{min(theirs) / min(ours):.2f}", f"{paired:.2f}"]
    return [folder.name, threads, *figures, *(f"{min(taken):.0f}" for taken in loads.values()), f"{memory:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, action="append")
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    row = "{:22} {:>7} {:>9} {:>9} {:>10} {:>12} {:>11} {:>11} {:>12}".format
    print(f"ONNX Runtime {onnxruntime.__version__}; times are the best, in ms; speed-ups are of xgraph")
    print(
        row("model", "threads", "xgraph", "ORT", "of bests", "median pair", "xgraph load", "ORT load", "peak/weights")
    )
    for folder in arguments.folders:
        for threads in arguments.threads or [1, 2]:
            print(row(*race(folder, threads, arguments.rounds)), flush=True)


if __name__ == "__main__":
    main()
