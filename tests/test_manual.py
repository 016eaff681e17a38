"""explain, doctor and --help, and the pages that share their text."""

import re

from logs import KINDS
from support import BUILD, ROOT, XPUSAN, ZE_TEST_DRIVER, run


def flags_in_help():
    text = run([XPUSAN, "--help"]).stdout
    entries = re.findall(r"^  (--\S+(?: \S+)?)  +(.*(?:\n {8}.*)*)", text, re.M)
    assert len(entries) == text.count("\n  --")
    return {flag: " ".join(meaning.split()) for flag, meaning in entries}


def test_every_kind_is_explained_with_a_wrong_and_a_right_example():
    assert [line.split()[0] for line in run([XPUSAN, "explain"]).stdout.splitlines()] == KINDS
    for kind in KINDS:
        text = run([XPUSAN, "explain", kind]).stdout
        assert re.fullmatch(rf"{kind}\n\n[A-Z][^\n]*\.\n\n.+\nWrong:\n\n    .+\nRight:\n\n    .+", text, re.S)
        assert "```" not in text and "## " not in text


def test_explain_names_the_nearest_kind():
    done = run([XPUSAN, "explain", "queue_rase"])
    assert done.returncode == 125 and "the nearest is 'queue-race'" in done.stderr


def test_the_options_page_says_what_help_says():
    rows = re.findall(r"^\| `(--.*?)` \| (.*) \|$", (ROOT / "docs/options.md").read_text(), re.M)
    assert {flag.replace("\\|", "|"): meaning for flag, meaning in rows} == flags_in_help()


def test_the_man_pages_are_valid_and_have_every_option_and_kind():
    pages = [BUILD / "packaging/xpusan.1", BUILD / "packaging/xgraph.1"]
    assert run(["mandoc", "-Tlint", "-Wwarning", *pages]).stdout == ""
    xpusan, xgraph = (
        " ".join(re.sub(".\b", "", run(["mandoc", "-Tascii", "-Owidth=999", page]).stdout).split()) for page in pages
    )
    assert [flag for flag, meaning in flags_in_help().items() if f"{flag} {meaning}" not in xpusan] == []
    assert [kind for kind in KINDS if kind not in xpusan] == []
    assert "--input NAME=FILE a .npy file" in xgraph


def test_bash_completes_flags_choices_and_kinds():
    def complete(*words):
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
        script += ' _xpusan "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
        return sorted(run(["bash", "-c", script, ROOT / "packaging/completion.bash", XPUSAN, *words]).stdout.split())

    assert complete("--json", "out", "--sa") == ["--sarif", "--save"]
    assert complete("report", "runs", "--ht") == ["--html"]
    assert complete("--leaks", "") == ["all", "off", "repeated"]
    assert complete("--disable", "deadlock,dou") == ["deadlock,double-lock", "deadlock,double-release"]
    assert complete("explain", "host") == ["host-access", "host-race"]
    assert "check-leaks" in complete("check-")
    assert complete("./app", "--sa") == []


def test_doctor_lists_the_drivers_and_judges_a_program():
    done = run([XPUSAN, "doctor", XPUSAN], env={"ZE_ENABLE_ALT_DRIVERS": ZE_TEST_DRIVER})
    assert done.returncode == 0, done.stdout
    for line in ("OpenCL platform: Portable Computing Language", "Level Zero has 1 driver", "has debug information"):
        assert line in done.stdout


def test_doctor_says_what_is_amiss(tmp_path):
    (tmp_path / "gone.icd").write_text("libgone.so\n")
    done = run([XPUSAN, "doctor", "no-such-program"], env={"OCL_ICD_VENDORS": tmp_path, "XPUSAN_OPTIONS": "dep=1"})
    assert done.returncode == 1
    for line in ("libgone.so: cannot open", "OpenCL has no platform", "XPUSAN_OPTIONS is wrong", "is no program"):
        assert line in done.stdout
