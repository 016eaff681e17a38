"""Correct programs for an NVIDIA GPU. usage: correct.py NAME. Each prints its results."""

import sys
import tempfile


def seeded_torch():
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    return torch


def small_transformer():
    nn = seeded_torch().nn
    layers = [nn.TransformerEncoderLayer(64, 4, 128, batch_first=True) for _ in range(2)]
    return nn.Sequential(nn.Embedding(100, 64), *layers, nn.Linear(64, 100)).cuda()


def small_network():
    nn = seeded_torch().nn
    return nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.LayerNorm(128), nn.Linear(128, 8)).cuda()


def fit(model, batches, **options):
    import torch

    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, **options)
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            output = model(batch)
        loss = (output[0] if isinstance(output, tuple) else output).float().square().mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()


def noise(*shape, count=40):
    import torch

    return (torch.randn(*shape, device="cuda") for _ in range(count))


def training():
    torch, model = seeded_torch(), small_transformer()
    return fit(model, (torch.randint(100, (8, 32), device="cuda") for _ in range(40)))


def convolutions():
    nn = seeded_torch().nn
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 5, groups=4)]
    return fit(nn.Sequential(*layers).cuda(), noise(8, 3, 32, 32), fused=True)


def lstm():
    return fit(seeded_torch().nn.LSTM(32, 64, num_layers=3, bidirectional=True).cuda(), noise(20, 8, 32))


def loader():
    torch, model = seeded_torch(), small_network()
    side = torch.cuda.Stream()

    def prefetched():
        ready = None
        for batch in torch.utils.data.DataLoader(torch.randn(2048, 64), 32, num_workers=2, pin_memory=True):
            with torch.cuda.stream(side):
                upcoming = batch.to("cuda", non_blocking=True) * 2
            if ready is not None:
                yield ready
            torch.cuda.current_stream().wait_stream(side)
            upcoming.record_stream(torch.cuda.current_stream())
            ready = upcoming

    return fit(model, prefetched())


def streams():
    """Two streams share the weights and write the halves of one tensor."""
    torch, model = seeded_torch(), small_network()
    convolution = torch.nn.Conv1d(4, 4, 1).cuda()
    sides = [torch.cuda.Stream() for _ in range(2)]
    results = torch.zeros(2, 16, 8, device="cuda")
    with torch.no_grad():
        for batch in noise(2, 16, 64):
            for half, side in enumerate(sides):
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    features = convolution(torch.cat([batch[half], batch[0]]).view(32, 4, 16))
                    results[half] += model(features.view(32, 64))[:16]
            for side in sides:
                torch.cuda.current_stream().wait_stream(side)
    return results.sum().item()


def compiled():
    torch, model = seeded_torch(), small_network()
    torch.use_deterministic_algorithms(True, warn_only=True)  # or Inductor picks its reductions by timing them
    torch.utils.deterministic.fill_uninitialized_memory = False
    return fit(torch.compile(model, mode="reduce-overhead"), noise(16, 64))


def graphs():
    torch, model = seeded_torch(), small_network()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    batch = torch.randn(16, 64, device="cuda")

    def step():
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    optimizer.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    for fresh in noise(16, 64):
        batch.copy_(fresh)
        graph.replay()
        torch.cuda.empty_cache()
    return loss.item()


def profiler():
    torch, model = seeded_torch(), small_network()
    with torch.profiler.profile(profile_memory=True) as profile:
        losses = fit(model, noise(16, 64, count=5))
    events = profile.events()
    kernels = sum(event.device_type == torch.autograd.DeviceType.CUDA for event in events)
    assert kernels and any(event.device_memory_usage for event in events)
    return losses, kernels


def on_one_rank(wrap):
    import torch.distributed as distributed

    model = small_network()
    with tempfile.TemporaryDirectory() as folder:
        distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=0, world_size=1)
        losses = fit(wrap(model), noise(16, 64))
        distributed.destroy_process_group()
    return losses


def ddp():
    return on_one_rank(seeded_torch().nn.parallel.DistributedDataParallel)


def fsdp():
    from torch.distributed.fsdp import fully_shard

    def shard(model):
        for part in (model[0], model[3], model):
            fully_shard(part)
        return model

    return on_one_rank(shard)


def generate(**options):
    torch = seeded_torch()
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=500, **sizes)).cuda().eval()
    prompt = torch.randint(3, 500, (2, 16), device="cuda")
    return model.generate(prompt, min_new_tokens=40, max_new_tokens=40, do_sample=False, **options).tolist()


def cupy():
    import cupy as cp

    shared = cp.arange(1 << 16, dtype=cp.float32).reshape(256, 256) / (1 << 16)
    cp.cuda.Device().synchronize()
    sides = [cp.cuda.Stream(non_blocking=True) for _ in range(2)]
    totals = []
    for step in range(40):
        with sides[step % 2]:
            totals.append(cp.abs(cp.fft.fft(shared @ (shared + step))).sum())
    cp.cuda.Device().synchronize()
    return [float(total) for total in totals]


def jax():
    import jax
    import jax.numpy as jnp

    assert jax.default_backend() == "gpu"

    @jax.jit
    def step(weights, batch):
        loss, gradients = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(batch @ w[0]) @ w[1]) ** 2))(weights)
        return loss, [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)]

    keys = jax.random.split(jax.random.key(0), 42)
    weights, losses = [jax.random.normal(key, (64, 64)) / 8 for key in keys[:2]], []
    for key in keys[2:]:
        loss, weights = step(weights, jax.device_put(jax.device_get(jax.random.normal(key, (32, 64)))))
        losses.append(loss)
    return [float(loss) for loss in losses]


def triton_kernel():
    import triton
    import triton.language as tl

    @triton.jit
    def add(source, target, first, end, BLOCK: tl.constexpr):  # noqa: N803
        at = first + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + at, tl.load(target + at, at < end) + tl.load(source + at, at < end), at < end)

    return add


def triton():
    """Two streams get the same pointers, and different offsets."""
    torch, add = seeded_torch(), triton_kernel()
    source, target = torch.randn(4096, device="cuda"), torch.zeros(4096, device="cuda")
    torch.cuda.synchronize()
    sides = [torch.cuda.Stream() for _ in range(2)]
    for step in range(40):
        with torch.cuda.stream(sides[step % 2]):
            add[(8,)](source, target, step % 2 * 2048, (step % 2 + 1) * 2048, 256)
    torch.cuda.synchronize()
    return target.sum().item()


def numba():
    import numpy
    from numba import cuda

    numpy.row_stack = numpy.vstack  # numba-cuda needs a name that NumPy 2.5 has dropped

    @cuda.jit
    def add_one(array):
        if cuda.grid(1) < array.size:
            array[cuda.grid(1)] += 1

    host = cuda.pinned_array(4096, numpy.float32)
    host[:] = numpy.arange(4096)
    device = cuda.device_array_like(host)
    sides = [cuda.stream() for _ in range(2)]
    for step in range(40):
        half, side = slice(step % 2 * 2048, (step % 2 + 1) * 2048), sides[step % 2]
        device[half].copy_to_device(host[half], stream=side)
        add_one[8, 256, side](device[half])
        device[half].copy_to_host(host[half], stream=side)
    cuda.synchronize()
    return float(host.sum())


if __name__ == "__main__":
    print(globals()[sys.argv[1]]())
