"""The oneDNN adapter, against Debian's oneDNN 2 and conda-forge's oneDNN 3."""

import re
import sys
from pathlib import Path

import pytest
from support import ROOT, compile_program, conda_prefix, names_line, run, sanitize

PRIMITIVES = ROOT / "tests/programs/onednn/primitives.c"
ATTENTION = ROOT / "tests/programs/onednn/attention.cpp"
ONE_THREAD = {"OMP_NUM_THREADS": 1}
TYPES = {
    "engine": "ENGINE",
    "stream": "STREAM",
    "memory": "MEMORY",
    "memory_desc": "MD",
    "primitive_desc": "PD",
    "primitive_desc_iterator": "ITERATOR",
    "primitive": "PRIMITIVE",
    "primitive_attr": "ATTR",
    "post_ops": "POST_OPS",
    "graph_allocator": "ALLOCATOR",
    "graph_tensor": "TENSOR",
    "graph_op": "OP",
    "graph_graph": "GRAPH",
    "graph_partition": "PARTITION",
    "graph_compiled_partition": "COMPILED",
    "ukernel_attr_params": "UKERNEL_PARAMS",
    "brgemm": "BRGEMM",
    "transform": "TRANSFORM",
}


def prefix(major):
    if major == 3:
        return conda_prefix("onednn")
    if not re.search(r"DNNL_VERSION_MAJOR +2", Path("/usr/include/oneapi/dnnl/dnnl_version.h").read_text()):
        pytest.skip("this distribution no longer has oneDNN 2")
    return Path("/usr")


def flags(major):
    where = [f"-I{prefix(3)}/include", f"-L{prefix(3)}/lib", f"-Wl,-rpath,{prefix(3)}/lib"] if major == 3 else []
    return [*where, "-ldnnl"]


@pytest.fixture(scope="module", params=[2, 3])
def primitives(request, tmp_path_factory):
    return compile_program(PRIMITIVES, tmp_path_factory.mktemp("onednn"), *flags(request.param))


@pytest.fixture(scope="module")
def attention(tmp_path_factory):
    # Unoptimised, the program has copies of the C++ API's inline functions that the library may be bound to.
    return compile_program(ATTENTION, tmp_path_factory.mktemp("onednn"), "-std=c++17", "-O0", *flags(3))


def declarations(major):
    """Each function's parameters, but for the floats."""
    text = "".join(header.read_text() for header in (prefix(major) / "include/oneapi/dnnl").glob("*.h"))
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.S)
    return {
        name: [
            " ".join(word.split()) for word in words.split(",") if not re.fullmatch(r"\s*(const )?float\s+\w+", word)
        ]
        for name, words in re.findall(r"DNNL_API[\s*\w]*?\b(dnnl_\w+)\s*\((.*?)\);", text, re.S)
    }


def rows(major):
    text = "".join(table.read_text() for table in (ROOT / "interpose/onednn").glob("*.c"))
    found = {}
    for name, roles in re.findall(r"^DNNL\w*\([^d]*(dnnl_\w+),(.*(?:\n +.*)*)\)$", text, re.M):
        lists = re.findall(r"^ +\((.*)\),?$", roles, re.M)
        found[name] = [role.strip() for role in (lists[major - 2] if lists else roles).split(",")]
    return found


def handle_type(parameter, major):
    found = re.search(r"dnnl_(\w+)_t\b", parameter)
    return TYPES.get(found[1]) if found and (found[1], major) != ("memory_desc", 2) else None


@pytest.mark.parametrize("major", [2, 3])
def test_every_entry_point_with_a_handle_has_a_row_that_fits_it(major):
    declared, table = declarations(major), rows(major)
    assert len(declared) > 150
    for name, parameters in declared.items():
        types = [handle_type(parameter, major) for parameter in parameters]
        assert name in table or not (any(types) or re.search("_(create|clone|destroy|execute)", name)), name
        roles = table.get(name, ["_"] * len(parameters))
        assert len(roles) >= len(parameters), name
        for parameter, kind, role in zip(parameters, types, roles, strict=False):
            if not kind:
                assert role in ("_", "ANSWER", "ARGUMENTS") or (major == 2 and "MD" in role), (name, parameter)
            elif "*" not in parameter:
                assert re.fullmatch(rf"{kind}|(DESTROYS|EXECUTES|REBINDS)\({kind}\)", role), (name, parameter)
            elif not parameter.endswith("src_descs"):
                assert re.fullmatch(rf"(MAKES|MAKES_EACH|GIVES|EACH)\({kind}\)", role), (name, parameter)
        assert name.endswith("_destroy") == roles[0].startswith("DESTROYS"), name
        assert roles[0].startswith("MAKES") or not (types[0] and re.search("_(create|clone)", name)), name


def test_correct_primitives_are_silent_and_compute_the_same(primitives):
    result = sanitize([primitives, "correct"], env=ONE_THREAD)
    assert (result.status, result.stderr, result.stdout) == (0, "", "35\n" * 20)
    assert {"api": "onednn", "type": "dnnl_primitive_t", "created": 20, "live": 0} in result.report["balance"]


def test_a_leak_and_uses_after_destroy_are_found_and_refused(primitives):
    result = sanitize([primitives, "misuse"], env=ONE_THREAD)
    findings = {finding["kind"]: finding for finding in result.findings}
    assert (len(result.findings), result.stdout) == (3, "2\n2\n")
    for kind, mark in (("handle-leak", "leak"), ("use-after-release", "use"), ("double-release", "destroy again")):
        assert names_line(findings[kind], PRIMITIVES, mark)


def test_deep_finds_a_memory_that_leaves_its_heap_block_and_allows_a_view_that_ends_with_one(primitives):
    finding = sanitize([primitives, "short_block"], "--deep", env=ONE_THREAD).only("out-of-bounds")
    assert names_line(finding, PRIMITIVES, "copy") and "takes 128 bytes" in finding["message"]
    sanitize([primitives, "view"], "--deep", env=ONE_THREAD).assert_clean()


def test_deep_allows_views_that_repeat_their_elements_or_have_four_bits_for_each(primitives):
    result = sanitize([primitives, "halves"], "--deep", env=ONE_THREAD)
    result.assert_clean()
    assert "otherwise hidden" not in result.stderr


def test_threads_may_share_a_primitive_only_with_scratchpads_of_their_own(primitives):
    result = sanitize([primitives, "library_scratchpad"], env=ONE_THREAD)
    (finding,) = [finding for finding in result.findings if "whose scratchpad belongs" not in finding["message"]]
    assert (finding["kind"], finding["severity"]) == ("concurrent-use", "error")
    assert names_line(finding, PRIMITIVES, "execute", "other") and names_line(finding, PRIMITIVES, "create")
    sanitize([primitives, "user_scratchpad"], env=ONE_THREAD).assert_clean()


def test_executions_may_share_a_user_scratchpad_only_in_turns(primitives):
    finding = sanitize([primitives, "common_scratchpad"], env=ONE_THREAD).only("concurrent-use")
    assert "used as a scratchpad" in finding["message"] and names_line(finding, PRIMITIVES, "execute", "other")
    sanitize([primitives, "common_scratchpad_in_turns"], env=ONE_THREAD).assert_clean()


def test_two_versions_in_one_process_each_keep_their_own_callers(tmp_path):
    modules = []
    for major in (3, 2):  # conda-forge's needs its own, newer libstdc++
        (tmp_path / str(major)).mkdir()
        modules.append(compile_program(PRIMITIVES, tmp_path / str(major), "-shared", "-fPIC", *flags(major)))
    script = "from ctypes import *; import sys\n"
    script += "for path in sys.argv[1:] * 2: assert CDLL(path).main(2, (c_char_p * 2)(b'', b'correct')) == 0"
    result = sanitize([sys.executable, "-c", script, *modules], env=ONE_THREAD)
    assert (result.status, result.stderr, result.stdout) == (0, "", "35\n" * 80)


def test_a_copy_whose_calls_are_hidden_is_listed_once_it_makes_a_primitive(tmp_path):
    module = compile_program(PRIMITIVES, tmp_path, "-shared", "-fPIC", *flags(3))
    # The module's calls go straight to the library, as those to a static copy do.
    script = "from ctypes import *; import os, sys; CDLL(sys.argv[1]); module = CDLL(sys.argv[2], os.RTLD_DEEPBIND)\n"
    script += "module.main(2, (c_char_p * 2)(b'', sys.argv[3].encode()))"
    command = [sys.executable, "-c", script, prefix(3) / "lib/libdnnl.so", module]
    assert "linked statically or otherwise hidden" in sanitize([*command, "correct"], env=ONE_THREAD).stderr
    assert sanitize([*command, "nothing"], env=ONE_THREAD).stderr == ""


@pytest.mark.full
def test_the_static_copy_in_pytorch_is_listed():
    script = "import torch; torch.nn.Conv2d(8, 8, 3)(torch.ones(2, 8, 32, 32))"
    result = sanitize([conda_prefix("torch") / "bin/python", "-c", script])
    assert result.status == 0 and "the oneDNN in libtorch_cpu.so is linked statically" in result.stderr


@pytest.mark.parametrize("scenario", ["one_thread", "four_threads", "pool", "steal_other"])
def test_correct_attention_is_silent(attention, scenario):
    result = sanitize([attention, scenario])
    assert (result.status, result.stderr, set(result.stdout.split())) == (0, "", {"right"})
    assert result.stdout == run([attention, scenario]).stdout


@pytest.mark.parametrize("scenario", ["steal_same", "steal_twin"])
def test_a_stolen_request_is_one_finding_with_the_pool_between_the_calls(attention, scenario):
    finding = sanitize([attention, scenario]).only("reentrant-execution")
    assert names_line(finding, ATTENTION, "steal", "inner") and names_line(finding, ATTENTION, "execute", "outer")
    assert not names_line(finding, ATTENTION, "steal", "outer")
