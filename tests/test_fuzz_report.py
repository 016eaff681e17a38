"""Seeded libFuzzer runs over everything that the xpusan command parses, under ASan and UBSan."""

import pytest
from logs import launch, varied_log
from support import BUILD, ROOT, run

FUZZER = BUILD / "tests/fuzz_report"
TARGETS = ["options", "suppressions", "descriptions", "baseline", "saved", "log"]


def write_seeds(folder):
    launch(folder, varied_log(), "--save", "saved", "--trace", "trace.json")
    seeds = {
        "options": b"deep=1:disable=lock-order,deadlock json='a b'\"c\",exitcode=9",
        "suppressions": b"\xef\xbb\xbf# why\r\nhandle-leak:^audio*d$\n * : load.c # too\n",
        "descriptions": (ROOT / "tests/programs/described/plan.xpusan").read_bytes(),
        "baseline": (folder / "launched.json").read_bytes(),
        "log": bytes(varied_log()),
    }
    for target, seed in seeds.items():
        (folder / target).mkdir()
        (folder / target / "seed").write_bytes(seed)


@pytest.mark.parametrize("runs", [600, pytest.param(30000, marks=pytest.mark.full)])
def test_no_input_makes_a_parser_misbehave(tmp_path, runs):
    built = run(["flock", BUILD, "make", "-s", "-j2", FUZZER.relative_to(ROOT)], cwd=ROOT, timeout=600)
    assert built.returncode == 0, built.stderr
    write_seeds(tmp_path)
    # A report's memory lives until the command ends, so leaks are no fault here.
    limits = [f"-runs={runs}", "-seed=1", "-timeout=20", "-rss_limit_mb=4096", "-detect_leaks=0", "-close_fd_mask=2"]
    for target in TARGETS:
        env = {"FUZZ_TARGET": target, "ASAN_OPTIONS": "detect_leaks=0"}
        done = run([FUZZER, *limits, target], env=env, cwd=tmp_path, timeout=1800)
        assert done.returncode == 0 and f"Done {runs} runs" in done.stderr, f"{target}: {done.stderr[-4000:]}"
