"""The readers of kernels in SPIR-V and OpenCL C, under ASan and UBSan."""

import array
import re

import pytest
from support import BUILD, ROOT, compile_spirv, llvm_tool, run

KERNELS = ROOT / "tests/programs/level_zero/kernels.cl"
FLOW = ROOT / "tests/programs/rules/flow.cl"
CHOICES = FLOW.with_name("choices.cl")
READER = BUILD / "tests/fuzz_spirv"
EVERY_KIND = "every_kind table:read scratch:value source:read target:write sampler:handle number:value unused:"


@pytest.fixture(scope="module", autouse=True)
def reader():
    built = run(["flock", BUILD, "make", "-s", READER.relative_to(ROOT)], cwd=ROOT, timeout=600)
    assert built.returncode == 0, built.stderr


def signatures(module):
    done = run([READER, module], env={"PRINT_SIGNATURES": 1})
    assert done.returncode == 0, done.stderr
    return sorted(set(done.stdout.splitlines()))


def test_it_reads_names_const_address_spaces_and_image_access(tmp_path):
    clear_range, every_kind, twice = signatures(compile_spirv(KERNELS, tmp_path))
    assert every_kind.startswith(EVERY_KIND)
    assert twice == "twice in:read out:may-write"
    assert clear_range.startswith("clear_range begin:may-write")


def test_it_reads_either_byte_order(tmp_path):
    module = compile_spirv(KERNELS, tmp_path)
    words = array.array("I", module.read_bytes())
    words.byteswap()
    (tmp_path / "swapped").write_bytes(words.tobytes())
    assert signatures(tmp_path / "swapped") == signatures(module) != []


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_with_no_const_the_code_tells_what_is_read_and_written(tmp_path, optimization):
    assert signatures(compile_spirv(FLOW, tmp_path, optimization)) == [
        "in_a_struct from:read unused:handle to:may-write",
        "stored_for_later kept:pointer table:may-write",
        "swapped_in_a_loop first:may-write second:may-write steps:read",
        "through_one_helper in:read out:may-write",
        "vectors_and_atomics in:read out:may-write count:atomic",
    ]


@pytest.mark.parametrize("form", ["source", "-O0", "-O2"])
def test_source_and_spirv_agree_on_which_pointers_a_launch_cannot_leave_alone(tmp_path, form):
    source = CHOICES.read_text()
    (tmp_path / CHOICES.name).write_text("#define LEAVE_BY_OPTION if (!uses) return\n" + source)
    text = {"SOURCE": source, "OPTIONS": '-w -D LEAVE_BY_OPTION="if (!uses) return"'} if form == "source" else {}
    module = compile_spirv(tmp_path / CHOICES.name, tmp_path, "-O0" if text else form)
    for arguments, needing, optional in (
        ({"LOW": "uses"}, "needs", "none"),
        ({"LOW": "none"}, "needs|if_positive", "unclear(?!_if_large)"),
        ({"LOW": "none", "LARGE": 1}, "needs|if_positive|if_large", "unclear"),
    ):
        done = run([READER, module], env={"PRINT_NEEDS": 1, **arguments, **text})
        needy = set(re.findall(rf"^(?!(?:{optional})_)(\w+) in$", done.stdout, re.MULTILINE))
        assert needy == set(re.findall(rf"void ((?:{needing})_\w+)", source)), done.stderr


def test_no_text_makes_the_reader_of_source_misbehave(tmp_path):
    start, *kernels = re.split(r"kernel void \w+", CHOICES.read_text())
    for number, kernel in enumerate([*kernels, "(in) {" + "{(" * 5000, "(in) { k(in); }"]):
        (tmp_path / str(number)).write_text(f"{start} k{kernel}")
    done = run([READER, "-runs=5000", "-seed=1", "-timeout=20", "."], cwd=tmp_path, env={"FUZZ_TEXT": 1})
    assert done.returncode == 0 and "Done 5000 runs" in done.stderr, done.stderr[-4000:]


def test_a_pointer_that_is_lost_from_sight_is_known_by_its_qualifiers_if_those_were_kept(tmp_path):
    plain = compile_spirv(FLOW, tmp_path, "-O0")
    kept = tmp_path / "kept.spv"
    command = [llvm_tool("llvm-spirv"), "--preserve-ocl-kernel-arg-type-metadata-through-string"]
    assert run([*command, plain.with_suffix(".bc"), "-o", kept]).returncode == 0
    assert "stored_for_later kept:may-write table:may-write" in signatures(kept)


@pytest.mark.parametrize("runs", [20000, pytest.param(1000000, marks=pytest.mark.full)])
def test_no_input_makes_it_misbehave(tmp_path, runs):
    (tmp_path / "corpus").mkdir()
    compile_spirv(KERNELS, tmp_path).rename(tmp_path / "corpus/seed")
    compile_spirv(FLOW, tmp_path, "-O0").rename(tmp_path / "corpus/flow")
    done = run([READER, f"-runs={runs}", "-seed=1", "-timeout=20", "corpus"], cwd=tmp_path, timeout=1800)
    assert done.returncode == 0 and f"Done {runs} runs" in done.stderr, done.stderr[-4000:]
