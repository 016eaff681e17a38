"""Races on an NVIDIA GPU. usage: faulty.py NAME bug|fixed. None has a delay: the results are mostly right."""

import sys

from correct import generate, seeded_torch, triton_kernel


def unordered(is_fixed, produce, consume):
    torch = seeded_torch()
    side = torch.cuda.Stream()
    for is_warming_up in (True, False):  # to load a kernel may wait for the device
        made = produce()
        if is_fixed or is_warming_up:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            consume(made)
        torch.cuda.synchronize()


def elementwise(is_fixed):
    numbers = seeded_torch().randn(4096, device="cuda")
    unordered(is_fixed, numbers.exp, lambda made: made + 1)  # elementwise


def reduction(is_fixed):
    numbers = seeded_torch().randn(64, 64, device="cuda")
    unordered(is_fixed, lambda: numbers.mean(1), lambda made: made + 1)  # reduction


def product(is_fixed):
    matrix = seeded_torch().randn(256, 256, device="cuda")
    unordered(is_fixed, lambda: matrix @ matrix, lambda made: made.relu())  # product


def linear(is_fixed):
    torch = seeded_torch()
    layer = torch.nn.Linear(256, 256).cuda().bfloat16().requires_grad_(False)
    batch = torch.randn(64, 256, device="cuda").bfloat16()
    unordered(is_fixed, batch.exp, lambda made: layer(made))  # linear


def convolution(is_fixed):
    torch = seeded_torch()
    weights, images = torch.randn(16, 8, 3, 3, device="cuda"), torch.randn(4, 8, 32, 32, device="cuda")
    unordered(is_fixed, lambda: torch.conv2d(images, weights), lambda made: made.sum())  # convolution


def triton(is_fixed):
    torch, add = seeded_torch(), triton_kernel()
    ones, total = torch.ones(4096, device="cuda"), torch.zeros(4096, device="cuda")
    pinned = torch.zeros(4096).pin_memory()
    produce = lambda: add[(16,)](ones, total, 0, 4096, 256)  # noqa: E731
    unordered(is_fixed, produce, lambda _: pinned.copy_(total, non_blocking=True))  # triton


def reused_block(is_fixed):
    """The second of two new tensors lies in the middle of the old one, so only the allocator's blocks show the race."""
    torch = seeded_torch()
    side = torch.cuda.Stream()
    old = torch.ones(1 << 16, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        doubled = old * 2
    if is_fixed:
        old.record_stream(side)
    del old
    first = torch.empty(1 << 10, device="cuda")
    second = torch.ones(1 << 10, device="cuda")  # reused_block
    torch.cuda.synchronize()
    return doubled, first, second


def cupy(is_fixed):
    import cupy as cp

    side = cp.cuda.Stream(non_blocking=True)
    for is_warming_up in (True, False):
        made = cp.arange(4096, dtype=cp.float32)
        if is_fixed or is_warming_up:
            side.wait_event(cp.cuda.get_current_stream().record())
        with side:
            cp.sqrt(made)  # cupy
        cp.cuda.Device().synchronize()


def offloaded_cache(is_fixed):
    import torch
    from transformers.cache_utils import Cache

    prefetch = Cache.prefetch

    def prefetch_after_waiting(cache, *arguments):
        cache.prefetch_stream.wait_stream(torch.cuda.current_stream())
        prefetch(cache, *arguments)

    if is_fixed:
        Cache.prefetch = prefetch_after_waiting
    generate(cache_implementation="offloaded")


if __name__ == "__main__":
    globals()[sys.argv[1]]({"bug": False, "fixed": True}[sys.argv[2]])
