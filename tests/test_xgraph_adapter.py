"""xgraph under xpusan: correct programs, programs that misuse it, and builds of it with a fault."""

import re

import pytest
from support import BUILD, ROOT, compile_program, names_line, run, sanitize
from xgraph_support import EXPORTS, XGRAPH, exported_model

MISUSE = ROOT / "tests/programs/xgraph/misuse.c"
FAULTS = ROOT / "tests/xgraph_faults"
SERVER = FAULTS / "serve_vit.c"


@pytest.fixture(scope="module")
def misuse(tmp_path_factory):
    link = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lxgraph"]
    return compile_program(MISUSE, tmp_path_factory.mktemp("xgraph"), "-O2", "-fno-optimize-sibling-calls", *link)


def assert_silent(result):
    assert (result.status, result.stderr) == (0, "")
    assert [row for row in result.report["balance"] if row["live"]] == []


@pytest.mark.parametrize("options", [[], ["--deep"]])
def test_correct_use_is_silent(misuse, options):
    result = sanitize([misuse, "correct"], *options)
    assert_silent(result)
    assert result.stdout == "7\n7\n"


@pytest.mark.parametrize(
    "scenario, kind",
    [
        ("leak", "handle-leak"),
        ("leaked_memory", "handle-leak"),
        ("destroyed_executable", "use-after-release"),
        ("destroyed_context", "use-after-release"),
        ("destroyed_pool", "use-after-release"),
        ("freed_import", "use-after-release"),
        ("stale_recording", "use-after-release"),
        ("destroyed_twice", "double-release"),
        ("freed_by_libc", "invalid-free"),
        ("foreign_memory", "cross-context"),
        ("changed_description", "external-mutation"),
        ("freed_before_wait", "free-in-flight"),
        ("two_queues", "queue-race"),
        ("replay_beside_a_queue", "queue-race"),
        ("freed_under_replay", "free-in-flight"),
        ("changed_under_replay", "host-race"),
        ("freed_array", "use-after-release"),
        ("shared_queue", "concurrent-use"),
    ],
)
def test_a_misuse_is_one_finding_at_its_line(misuse, scenario, kind):
    result = sanitize([misuse, scenario])
    finding = result.only(kind)
    assert names_line(finding, MISUSE, scenario) and finding["api"] == "xgraph"
    assert (result.status, result.stdout) == (66, "1\n" if kind == "use-after-release" else "")


def test_the_built_in_vit_is_silent_and_its_allocations_are_seen():
    result = sanitize([XGRAPH, "run", "--threads=2", "--repeat=2"])
    assert_silent(result)
    assert {"internal memory", "xgraph_executable"} <= {row["type"] for row in result.report["balance"]}


@pytest.mark.full
@pytest.mark.parametrize("export", EXPORTS)
def test_every_model_is_silent(export):
    model, inputs, _ = exported_model(export)
    assert_silent(sanitize([XGRAPH, "run", model, *(f"--input={name}={path}" for name, path in inputs.items())]))


def serve_vit(fault, *options):
    return sanitize([BUILD / "faults" / fault / "serve_vit"], *options)


def test_the_server_is_right_and_silent_on_the_real_library():
    result = serve_vit("none")
    assert_silent(result)
    assert result.stdout.count(": 0 of 1000 logits wrong") == 2 and "can be padded" in result.stdout


def test_a_shared_instance_under_the_stealing_pool_is_reentrant_execution():
    finding = serve_vit("shared_instance").only("reentrant-execution")
    assert names_line(finding, SERVER, "execute", "inner") and names_line(finding, SERVER, "execute", "outer")
    assert "request 1: 0 of" not in run([BUILD / "faults/shared_instance/serve_vit"]).stdout


def test_a_lock_across_the_visitor_is_a_double_lock():
    assert names_line(serve_vit("locked_visitor").only("double-lock"), SERVER, "visit again")


def test_an_import_that_changes_a_borrowed_description_is_external_mutation():
    result = serve_vit("changing_import", "--deep")
    finding = result.only("external-mutation")
    assert names_line(finding, SERVER, "import") and "can no longer be padded" in result.stdout
    assert names_line(finding, FAULTS / "changing_import.c", "fault") or "refused a hardware" in result.stderr


@pytest.mark.full
def test_every_function_of_the_library_has_a_row():
    symbols = run(["nm", "--dynamic", "--defined-only", "--format=just-symbols", BUILD / "lib/libxgraph.so"]).stdout
    tables = "".join(table.read_text() for table in (ROOT / "interpose/xgraph").glob("*.c"))
    rows = re.findall(r"^(?:XG_|WRAPPER|NEEDS_NO_CHECK)[^\n]*?\b(xgraph_\w+)(?:,\s+\(\(|\);)", tables, re.M)
    assert sorted(rows) == sorted(symbols.split())
