"""What the xpusan command reads from a CUDA kernel's code. It needs nvcc, and no GPU."""

import functools
import random
import re
import subprocess
import sysconfig

import pytest
from support import ROOT, XPUSAN, run

SOURCE = ROOT / "tests/programs/frameworks/kernels.cu"
EXPECTED = {
    name: set(filter(None, says.strip().split(", ")))
    for says, name in re.findall(r"//(.*)\nKERNEL (\w+)", SOURCE.read_text())
}
DISASSEMBLER = f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin:/usr/local/cuda/bin"
PTX_ONLY = ("-fatbin", "-gencode=arch=compute_80,code=compute_80")
FORMS = {
    "ptx": ("-ptx", "-arch=sm_90", "-lineinfo"),
    "zstd": (*PTX_ONLY, "-Xfatbin=-compress-all", "--compress-mode=size"),
    "lz4": (*PTX_ONLY, "-Xfatbin=-compress-all", "--compress-mode=speed"),
    **{f"sm_{number}": ("-cubin", f"-arch=sm_{number}") for number in (75, 90, 120)},
}
USES = {2: "reads", 3: "writes", 4: "updates", 5: "polls"}
REACHES = {1: "elsewhere", 3: "likely", 4: "first"}
FAILURE_BYTES = 160

pytestmark = pytest.mark.usefixtures("nvcc")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(*flags):
        image = tmp_path_factory.mktemp("code") / "image"
        done = run(["nvcc", *flags, SOURCE, "-o", image])
        assert done.returncode == 0, done.stderr
        return image.read_bytes()

    return build


def read(image, kernel, architecture=120, path=DISASSEMBLER):
    """Why it failed, or what it found in the words of kernels.cu."""
    command = [XPUSAN, "--read-kernel", kernel, str(architecture)]
    env = {"PATH": path, "CUDA_HOME": "/nonexistent"}
    answer = subprocess.run(command, input=image, capture_output=True, check=True, env=env, timeout=60).stdout
    waits, words = answer[FAILURE_BYTES], answer[FAILURE_BYTES + 1 :]
    uses = enumerate(zip(words[::2], words[1::2], strict=True))
    found = {f"{word} {USES[use]} {REACHES[reach]}" for word, (use, reach) in uses if use in USES}
    return answer[:FAILURE_BYTES].rstrip(b"\0").decode() or found | ({"waits"} if waits else set())


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=[pytest.mark.full] * (form in ("sm_75", "sm_120"))) for form in FORMS]
)
def test_each_pointer_is_told_by_its_use(built, form):
    kernels = EXPECTED if form not in ("zstd", "lz4") else ["guarded"]
    assert {name: read(built(*FORMS[form]), name) for name in kernels} == {name: EXPECTED[name] for name in kernels}


def test_ptx_stands_in_for_a_missing_disassembler(built):
    both = built(*PTX_ONLY, "-gencode=arch=compute_90,code=sm_90")
    assert read(both, "twice", path="/nonexistent") == EXPECTED["twice"]


def test_a_failure_names_its_cause(built):
    assert "nvdisasm" in read(built(*FORMS["sm_90"]), "twice", path="/nonexistent")
    assert "not in its module's cubin" in read(built(*FORMS["sm_90"]), "absent")
    assert "not in its module's PTX" in read(built(*FORMS["ptx"]), "twic")
    assert "no code for this device" in read(built(*FORMS["zstd"]), "twice", architecture=75)
    assert "cannot be unpacked" in read(built(*FORMS["zstd"]).replace(b"\x28\xb5\x2f\xfd", b"junk"), "twice")


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, len(data) // 200)):
        at = chance.randrange(min(len(data), chance.choice([128, len(data)])))
        data[at : at + chance.randint(0, 3)] = bytes(
            chance.choices(b"\0\xff\n ,.;:[]{}()@!-+%9R", k=chance.randint(0, 3))
        )
    return bytes(data[: chance.choice([None, None, chance.randrange(len(data))])])


@pytest.mark.parametrize("form", ["ptx", "zstd", "lz4", "sm_90"])
def test_damaged_code_gets_an_answer(built, form):
    chance = random.Random(form)
    for _ in range(100):
        answer = read(damaged(built(*FORMS[form]), chance), chance.choice(list(EXPECTED)), path="/nonexistent")
        assert isinstance(answer, str) or all(int(found.split()[0]) < 4096 for found in answer - {"waits"})
