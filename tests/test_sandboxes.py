"""Programs that shut themselves in, or that look for the C library's newer functions."""

import pytest
from support import ROOT, compile_program, names_line, run, sanitize

FOLDER = ROOT / "tests/programs/platforms"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return compile_program(FOLDER / "sandbox.c", tmp_path_factory.mktemp("sandbox"))


def shut_in(sandbox, kind, variant):
    result = sanitize([sandbox, kind, variant], cwd=sandbox.parent)
    if result.status == 77:
        pytest.skip(f"this kernel does not offer {kind} to this user")
    assert result.stdout == "done", result.stderr
    return result


@pytest.mark.parametrize("kind", ["chroot", "landlock", "seccomp"])
def test_a_sandboxed_program_runs_as_before_and_stays_checked(sandbox, kind):
    for variant in ("fixed", "child"):
        result = shut_in(sandbox, kind, variant)
        assert (result.status, result.stderr) == (0, "")
    assert names_line(shut_in(sandbox, kind, "bug").only("bad-unlock"), FOLDER / "sandbox.c", "HERE")


def test_a_filter_that_forbids_nearly_everything_ends_the_checks_and_not_the_program(sandbox):
    result = shut_in(sandbox, "only-output", "fixed")
    result.assert_clean()
    assert "a seccomp filter forbade system calls that xpusan needs" in result.stderr


def test_xz_runs_in_its_own_sandbox():
    sanitize(["xz", "-T2"], stdin="hi\n").assert_clean()


def test_a_newer_function_is_found_only_where_glibc_has_it_and_its_child_is_checked(sandbox, tmp_path):
    command = [compile_program(FOLDER / "newer_functions.c", tmp_path), sandbox, "seccomp", "bug"]
    native, result = run(command), sanitize(command)
    assert result.stdout == native.stdout
    assert result.kinds == [("bad-unlock", "error")] * ("pidfd_spawnp" in native.stdout)
