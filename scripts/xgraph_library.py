"""Just enough of libxgraph.so to time ONNX models on a device, for the tuning and benchmark scripts."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[np.float32]
BUILD = Path(os.environ.get("XGRAPH_BUILD", Path(__file__).resolve().parent.parent / "build"))
LIBRARY = ctypes.CDLL(str(BUILD / "lib/libxgraph.so"))
LIBRARY.xgraph_last_error.restype = c_char_p
# The depth and the columns of the products in a layer of ViT-B/16.
VIT_PRODUCTS = [(768, 768), (768, 2304), (768, 3072), (3072, 768)]
VIT_TOKENS = 197


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("backend", c_char_p),
        ("device", c_int),
        ("threads", c_int),
        ("rest", c_void_p * 2),
    )


class Desc(ctypes.Structure):
    _fields_ = (("type", c_int), ("rank", c_int), ("dims", c_int64 * 8), ("padding", c_int64), ("fixed", c_int64))


class Step(ctypes.Structure):
    _fields_ = (("node", c_char_p), ("operation", c_char_p), ("backend", c_char_p), ("figures", c_int64 * 3))


LIBRARY.xgraph_executable_output.restype = ctypes.POINTER(Desc)


def call(name: str, *arguments: object) -> None:
    if getattr(LIBRARY, f"xgraph_{name}")(*arguments):
        raise RuntimeError(LIBRARY.xgraph_last_error().decode())


def make(name: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def open_context(backend: str, device: int) -> c_void_p:
    return make("context_create", byref(Options(ctypes.sizeof(Options), backend.encode(), device, 1)))


def describe(x: NDArray[np.generic]) -> Desc:
    return Desc(helper.np_dtype_to_tensor_dtype(x.dtype), x.ndim, (c_int64 * 8)(*x.shape))


class Model:
    """A model with float32 outputs, compiled for its inputs. It lives until the process ends."""

    def __init__(self, context: c_void_p, path: Path, inputs: Sequence[NDArray[np.generic]]) -> None:
        self.queue = make("queue_create", context, 0)
        partition = make("partition_create", make("graph_load", bytes(path)), None, c_size_t(0), None, c_size_t(0))
        descs = (Desc * len(inputs))(*map(describe, inputs))
        self.executable = make("compile", context, partition, descs, None, c_size_t(len(inputs)))
        count = LIBRARY.xgraph_partition_output_count(partition)
        self.results = [LIBRARY.xgraph_executable_output(self.executable, c_size_t(i)).contents for i in range(count)]
        tensors = [make("tensor_create", context, byref(desc), 0) for desc in [*descs, *self.results]]
        for tensor in tensors:
            call("tensor_allocate", tensor)
        for tensor, x in zip(tensors, inputs, strict=False):
            call("queue_write", self.queue, tensor, c_void_p(x.ctypes.data), c_size_t(x.nbytes))
        self.wait()
        self.outputs = tensors[len(inputs) :]
        self.arguments = [
            argument
            for group in (tensors[: len(inputs)], self.outputs)
            for argument in ((c_void_p * len(group))(*group), c_size_t(len(group)))
        ]

    def execute(self) -> None:
        call("execute", self.queue, self.executable, *self.arguments)

    def wait(self) -> None:
        call("queue_wait", self.queue)

    def record(self) -> Callable[[], None]:
        """Gives the function that replays one execution."""
        call("queue_begin_recording", self.queue)
        self.execute()
        recording = make("queue_end_recording", self.queue)
        return lambda: call("queue_replay", self.queue, recording)

    def uses_cpu(self) -> bool:
        steps = [Step() for _ in range(LIBRARY.xgraph_executable_step_count(self.executable))]
        for i, step in enumerate(steps):
            call("executable_step", self.executable, c_size_t(i), byref(step))
        return any(step.backend == b"cpu" for step in steps)

    def first_output(self) -> Array:
        result = np.empty(self.results[0].dims[: self.results[0].rank], np.float32)
        call("queue_read", self.queue, self.outputs[0], c_void_p(result.ctypes.data), c_size_t(result.nbytes))
        self.wait()
        return result


def seconds_per_call(submit: Callable[[], object], wait: Callable[[], object], calls: int, rounds: int = 5) -> float:
    """The median over some rounds of calls in a row, after one round to warm up."""
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        for _ in range(calls):
            submit()
        wait()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[1:])


def seeded(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)


def save_model(path: Path, nodes: list[onnx.NodeProto], constants: dict[str, Array], outputs: list[str]) -> None:
    """Its one input is "x"."""
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None)]
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "timed", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def assert_close(actual: Array, expected: Array) -> None:
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
