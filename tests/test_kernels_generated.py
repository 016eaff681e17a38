"""Generated kernels: a twin computes what its kernel does, and finds the planted fault and no other."""

import pytest
from kernel_generator import generate
from kernel_support import assert_found, driver_env, notes, program
from support import run, sanitize

KINDS = {
    "bounds": ["out-of-bounds"],
    "all": ["out-of-bounds", "kernel-race", "barrier-divergence", "uninitialized-read"],
}
SWEEP = [
    pytest.param(driver, mode, seed, 8, marks=pytest.mark.full)
    for driver, seeds in {"pocl": range(1, 7), "intel": [7], "pocl7": [8]}.items()
    for seed in seeds
    for mode in KINDS
]


@pytest.mark.parametrize(("driver", "mode", "seed", "count"), [("pocl", "bounds", 0, 1), ("pocl", "all", 0, 2), *SWEEP])
def test_results_and_verdicts(driver, mode, seed, count, tmp_path):
    text, planted = generate(f"{mode} {seed}", count, KINDS[mode])
    source, env = tmp_path / "generated.cl", driver_env(driver)
    source.write_text(text)
    command = [program("launch_all"), source]
    native = run([*command, "-w -DFAULT=0"], env=env, timeout=600)
    assert native.returncode == 0 and len(native.stdout.splitlines()) == count, native.stdout
    correct = sanitize([*command, "-w -DFAULT=0"], f"--kernels={mode}", env=env, timeout=600)
    correct.assert_clean()
    assert (correct.stdout, notes(correct)) == (native.stdout, [])
    assert_found(sanitize([*command, "-w -DFAULT=1"], f"--kernels={mode}", env=env, timeout=600), planted)
