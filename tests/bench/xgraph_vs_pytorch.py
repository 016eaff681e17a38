#!/usr/bin/env python3
"""Times xgraph's OpenCL back end and eager PyTorch on one NVIDIA GPU, taking turns in one process.

usage: xgraph_vs_pytorch.py FOLDER...
Each FOLDER is one that tests/programs/xgraph/export_models.py wrote with this PyTorch. The GPU must be OpenCL's first
device. Inputs and outputs stay on the GPU, and each run is waited for. PyTorch runs with TF32 off, which is xgraph's
arithmetic, and with its defaults, which allow TF32 in convolutions.
"""

import argparse
import statistics
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "scripts"), str(ROOT / "tests/programs/xgraph")]
from export_models import build  # noqa: E402
from xgraph_library import Model, assert_close, open_context, seconds_per_call  # noqa: E402


def race(context, folder, turns):
    module, inputs = build(folder.name.rsplit("_", 1)[0])
    model = Model(context, folder / "model.onnx", [x.numpy() for x in inputs.values()])
    module, on_gpu = module.cuda(), [x.cuda() for x in inputs.values()]

    def eager(tf32):
        torch.backends.cudnn.allow_tf32 = tf32
        return module(*on_gpu)

    assert not model.uses_cpu()
    model.execute()
    assert_close(model.first_output(), eager(False).cpu().numpy())
    contestants = [
        (model.execute, model.wait),
        (lambda: eager(False), torch.cuda.synchronize),
        (lambda: eager(True), torch.cuda.synchronize),
    ]
    times = [[seconds_per_call(*contestant, calls=1, rounds=20) for contestant in contestants] for _ in range(turns)]
    ours, *theirs = (1e3 * statistics.median(own) for own in zip(*times, strict=True))
    return [folder.name, *(f"{figure:.2f}" for figure in (ours, *theirs, min(theirs) / ours))]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    context, row = open_context("opencl", 0), "{:22} {:>8} {:>9} {:>9} {:>9}".format
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; medians in ms; speed-ups over the faster")
    print(row("model", "xgraph", "TF32 off", "defaults", "speed-up"))
    with torch.no_grad():
        for folder in arguments.folders:
            print(row(*race(context, folder, arguments.turns)), flush=True)


if __name__ == "__main__":
    main()
