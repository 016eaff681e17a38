"""scripts/check-layers, on small trees of its own."""

import pytest
from support import ROOT, run


def check(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return run([ROOT / "scripts/check-layers"], cwd=tmp_path)


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("tracer/model/order/a.c", "tracer/log/log.h", True),
        ("tracer/model/order/a.c", "tracer/checks/locks/checks.h", False),
        ("tracer/os/a.h", "tracer/log/record.h", False),
        ("tracer/events/a.c", "interpose/entry.h", False),
        ("interpose/opencl/a.c", "tracer/events/events.h", True),
        ("interpose/opencl/a.c", "tracer/model/objects/call.h", False),
        ("report/a.c", "tracer/log/record.h", True),
        ("report/a.c", "tracer/log/log.h", False),
    ],
)
def test_a_folder_includes_only_what_it_may(tmp_path, source, header, allowed):
    done = check(tmp_path, {source: f'#include <stdio.h>\n#include "{header}"\n'})
    assert done.returncode == (0 if allowed else 1)
    assert (f"{source}:2: " in done.stderr) != allowed


def test_a_relative_path_hides_nothing(tmp_path):
    done = check(tmp_path, {"tracer/os/a.c": '#include "../log/b.h"\n', "tracer/log/b.h": ""})
    assert (done.returncode, done.stderr) == (1, "tracer/os/a.c:1: tracer/os/ may not include tracer/log/b.h\n")


def test_a_new_folder_must_be_given_a_rank(tmp_path):
    done = check(tmp_path, {"tracer/misc/a.c": ""})
    assert done.returncode == 1
    assert "tracer/misc/a.c: it is in none of the folders" in done.stderr


def test_a_declaration_by_hand_hides_nothing(tmp_path):
    files = {
        "tracer/os/a.c": "void above(void); void below(void) { above(); }",
        "tracer/log/b.c": "void below(void); void above(void) { below(); }",
    }
    assert check(tmp_path, files).returncode == 0
    for name in files:
        built = (tmp_path / "build/obj" / name).with_suffix(".o")
        built.parent.mkdir(parents=True)
        assert run(["gcc", "-c", "-fvisibility=hidden", tmp_path / name, "-o", built]).returncode == 0
    done = check(tmp_path, {})
    assert (done.returncode, done.stderr) == (1, "tracer/os/a.c: tracer/os/ may not use above of tracer/log/b.c\n")
