#!/usr/bin/env python3
"""xgraph's OpenCL back end against CLBlast, cuBLAS and eager PyTorch on one NVIDIA GPU, in float32 with TF32 off.

Needs `make`, CLBlast's library, and PyTorch with CUDA, torchvision and onnx. The GPU must be OpenCL's only device.
All results are checked against PyTorch's. The contestants take turns, and each figure is a median.
"""

import argparse
import ctypes
import re
import statistics
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import torch
import torchvision
from onnx import helper

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
from xgraph_library import (
    BUILD,
    VIT_PRODUCTS,
    VIT_TOKENS,
    Model,
    assert_close,
    open_context,
    save_model,
    seconds_per_call,
    seeded,
)

BATCHES = (1, 32)


class CLBlast:
    ALL_DEVICES, COPY_HOST_POINTER, ROW_MAJOR, NOT_TRANSPOSED = 0xFFFFFFFF, 32, 101, 111

    def __init__(self):
        self.cl, self.blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        self.cl.clCreateContext.restype = self.cl.clCreateCommandQueue.restype = c_void_p
        self.cl.clCreateBuffer.restype = c_void_p
        platform, device = c_void_p(), c_void_p()
        assert self.cl.clGetPlatformIDs(1, byref(platform), None) == 0
        assert self.cl.clGetDeviceIDs(platform, c_uint64(self.ALL_DEVICES), 1, byref(device), None) == 0
        self.context = c_void_p(self.cl.clCreateContext(None, 1, byref(device), None, None, None))
        self.queue = c_void_p(self.cl.clCreateCommandQueue(self.context, device, c_uint64(0), None))

    def wait(self):
        assert self.cl.clFinish(self.queue) == 0

    def buffer(self, x):
        flags, data = c_uint64(self.COPY_HOST_POINTER), c_void_p(x.ctypes.data)
        return c_void_p(self.cl.clCreateBuffer(self.context, flags, c_size_t(x.nbytes), data, None))

    def product(self, x, w, expected):
        """Gives the function that submits it. It keeps its temporary buffer, which is CLBlast's fastest way."""
        y = np.zeros_like(expected)
        sizes = [c_size_t(n) for n in (*y.shape, len(w))]
        layout = [self.ROW_MAJOR, self.NOT_TRANSPOSED, self.NOT_TRANSPOSED, *sizes]
        a, b, c = ([self.buffer(m), c_size_t(0), c_size_t(m.shape[1])] for m in (x, w, y))
        needed, queue = c_size_t(), byref(self.queue)
        assert self.blas.CLBlastSGemmTempBufferSize(*layout, *a[1:], *b[1:], *c[1:], queue, byref(needed)) == 0
        arguments = [*layout, c_float(1), *a, *b, c_float(0), *c, queue, None]
        arguments.append(self.buffer(np.zeros(needed.value + 1, np.uint8)))

        def submit():
            assert self.blas.CLBlastSgemmWithTempBuffer(*arguments) == 0

        submit()
        place = [c_size_t(0), c_size_t(y.nbytes), c_void_p(y.ctypes.data)]
        assert self.cl.clEnqueueReadBuffer(self.queue, c[0], 1, *place, 0, None, None) == 0
        assert_close(y, expected)
        return submit


def race(contestants, calls, turns=3, rounds=3):
    times = [[seconds_per_call(*contestant, calls, rounds) for contestant in contestants] for _ in range(turns)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def checked_model(context, path, x, expected):
    model = Model(context, path, [x])
    assert not model.uses_cpu()
    model.execute()
    assert_close(model.first_output(), expected)
    return model


def race_product(context, clblast, folder, rows, depth, columns):
    x, w = seeded(rows, depth), seeded(depth, columns, seed=1)
    a, b = torch.from_numpy(x).cuda(), torch.from_numpy(w).cuda()
    c = a @ b
    expected, path = c.cpu().numpy(), folder / f"{rows}x{depth}x{columns}.onnx"
    save_model(path, [helper.make_node("MatMul", ["x", "w"], ["y"])], {"w": w}, ["y"])
    model = checked_model(context, path, x, expected)
    contestants = [
        (model.execute, model.wait),
        (clblast.product(x, w, expected), clblast.wait),
        (lambda: torch.mm(a, b, out=c), torch.cuda.synchronize),
    ]
    times = race(contestants, 100 if rows == VIT_TOKENS else 20)
    print(f"{rows:5} {depth:5} {columns:7}", *(f"{2 * rows * depth * columns / t / 1e12:8.1f}" for t in times))


def seeded_vit():
    torch.manual_seed(0)
    vit = torchvision.models.vit_b_16().eval().requires_grad_(False)
    for weight in vit.parameters():
        if weight.min() == weight.max():  # the exporter would fold constant weights away
            weight.add_(0.02 * torch.randn_like(weight))
    return vit


def export(vit, path):
    torch.backends.mha.set_fastpath_enabled(False)
    example, axes = (torch.zeros(2, 3, 224, 224),), {"x": {0: "batch"}}
    torch.onnx.export(vit, example, path, input_names=["x"], dynamic_axes=axes, opset_version=17, dynamo=False)
    torch.backends.mha.set_fastpath_enabled(True)


def host_seconds(submits, wait):
    """How long each function takes to return, on an idle queue."""
    times = [[] for _ in submits]
    for _ in range(200):
        for submit, own in zip(submits, times, strict=True):
            start = time.perf_counter()
            submit()
            own.append(time.perf_counter() - start)
            wait()
    return [statistics.median(own) for own in times]


def race_vit(context, vit, path, batch):
    x = seeded(batch, 3, 224, 224)
    image = torch.from_numpy(x).cuda()
    model = checked_model(context, path, x, vit(image).cpu().numpy())
    replay = model.record()
    contestants = [(model.execute, model.wait), (replay, model.wait), (lambda: vit(image), torch.cuda.synchronize)]
    eager, replayed, peer = (1e3 * t for t in race(contestants, 1, rounds=50 if batch == 1 else 7))
    print(f"ViT-B/16, batch {batch}: xgraph {eager:.2f} ms, replayed {replayed:.2f} ms, PyTorch {peer:.2f} ms")
    if batch == 1:
        eager, replayed = (1e6 * t for t in host_seconds([model.execute, replay], model.wait))
        print(f"  the host's time to submit it: {eager:.0f} us, to replay it: {replayed:.0f} us")


def race_sanitizer(path, folder, batch, turns):
    np.save(folder / "x.npy", seeded(batch, 3, 224, 224))
    command = [BUILD / "bin/xgraph", "run", path, "--backend=opencl", f"--input=x={folder}/x.npy"]
    command.append(f"--repeat={300 if batch == 1 else 20}")

    def median_ms(*launcher):
        done = subprocess.run([*launcher, *command], capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return float(re.search(r"median_ms=(\S+)", done.stdout)[1])

    times = [(median_ms(), median_ms(BUILD / "bin/xpusan")) for _ in range(turns)]
    alone, watched = (statistics.median(own) for own in zip(*times, strict=True))
    print(f"xgraph run, batch {batch}: {alone:.3f} ms, under xpusan {watched:.3f} ms ({watched / alone - 1:+.1%})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="where the exported ViT is kept between runs")
    parser.add_argument("--sanitizer-turns", type=int, default=3)
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        folder, context, clblast, vit = Path(name), open_context("opencl", 0), CLBlast(), seeded_vit()
        print(" rows depth columns   xgraph  CLBlast   cuBLAS  (TFLOP/s)")
        for batch in BATCHES:
            for depth, columns in VIT_PRODUCTS:
                race_product(context, clblast, folder, batch * VIT_TOKENS, depth, columns)
        path = options.model or folder / "vit.onnx"
        if not path.exists():
            export(vit, path)
        for batch in BATCHES:
            race_vit(context, vit.cuda(), path, batch)
        for batch in BATCHES if options.sanitizer_turns else ():
            race_sanitizer(path, folder, batch, options.sanitizer_turns)


if __name__ == "__main__":
    main()
