"""For each count on stdin, takes that many training steps, and prints the nanoseconds for one and the resident bytes.

usage: cuda_step.py transformer|logged|tiny

`logged` is the transformer, and downloads its loss in each step.
"""

import resource
import sys
import time
from pathlib import Path

import torch
from torch import nn

if sys.argv[1] != "tiny":
    model = nn.Sequential(*(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True) for _ in range(4))).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
else:
    model = nn.Linear(64, 8).cuda()
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
batch = torch.randn(8, 32, 64, device="cuda")

for line in sys.stdin:
    start = time.perf_counter_ns()
    for _ in range(int(line)):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=sys.argv[1] != "tiny"):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        if sys.argv[1] == "logged":
            loss.item()
    torch.cuda.synchronize()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    print((time.perf_counter_ns() - start) / int(line), resident, flush=True)
