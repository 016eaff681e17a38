"""The reader of kernels' declarations in SPIR-V, under ASan and UBSan."""

import array

import pytest
from support import BUILD, ROOT, compile_spirv, llvm_tool, run

KERNELS = ROOT / "tests/programs/level_zero/kernels.cl"
FLOW = ROOT / "tests/programs/rules/flow.cl"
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
    every_kind, twice = signatures(compile_spirv(KERNELS, tmp_path))
    assert every_kind.startswith(EVERY_KIND)
    assert twice == "twice in:read out:may-write"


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


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_the_code_tells_which_pointers_a_launch_cannot_leave_alone(tmp_path, optimization):
    done = run(
        [READER, compile_spirv(FLOW.with_name("choices.cl"), tmp_path, optimization)], env={"PRINT_ALWAYS_USED": 1}
    )
    sure = {line.split()[0] for line in done.stdout.splitlines() if line.endswith(" in")}
    assert sure == {"straight", "bounded", "looped"}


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
