"""Threaded programs that use no accelerator run as they do without xpusan, and it has nothing to say about them."""

import pytest
from support import ROOT, run, sanitize, tool

PROGRAMS = ROOT / "tests/programs/locks"
GIT = """
    rm -rf repository; git init -q repository; cd repository
    for n in $(seq 60); do seq $n 3000 > file$n; done
    git add .; git -c user.name=a -c user.email=a@example.org commit -qm first
    git -c pack.threads=4 repack -adfq; git grep --threads 4 -c 77; git fsck; git rev-parse HEAD^{tree}"""
SCRIPTS = {
    "python": f"/usr/bin/python3 {PROGRAMS}/pools.py",
    "git": GIT,
    "sort": "seq 400000 > numbers; sort --parallel 4 -S 100M -r numbers | cksum",
    "xz": "seq 200000 | xz -T4 -1 --block-size 100000 | xz -d -T4 | cksum",
    "clang": f"clang -O2 -S -w -I{ROOT}/tests/cases {PROGRAMS}/faulty.c -o - | cksum",
    "x264": "ffmpeg -v error -f lavfi -i testsrc=s=320x240:d=1 -c:v libx264 -threads 4 -f h264 - | cksum",
    "onnxruntime": f"{tool('python')} {PROGRAMS}/onnx_threads.py",
    "node": f"node {PROGRAMS}/workers.js",
    "java": f"java {PROGRAMS}/Streams.java",
}
HEAVY = {"node", "java"}


@pytest.mark.parametrize(
    "options", [pytest.param([], id="default"), pytest.param(["--deep"], id="deep", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.full] * (name in HEAVY)) for name in SCRIPTS])
def test_the_output_is_the_same_and_nothing_is_found(name, options, tmp_path):
    command = ["bash", "-eo", "pipefail", "-c", SCRIPTS[name]]
    native = run(command, cwd=tmp_path)
    assert native.returncode == 0 and native.stdout, native.stderr
    result = sanitize(command, *options, cwd=tmp_path)
    result.assert_clean()
    assert (result.stdout, result.stderr) == (native.stdout, native.stderr)
