"""The table of known libraries takes only those for what they are, and not others with similar names."""

import pytest
from support import ROOT, compile_program, marked_line, sanitize

ROBOT = ROOT / "tests/programs/report/robot.c"


def robot_program(folder, name):
    library = compile_program(ROBOT, folder, "-shared", "-fPIC").rename(folder / name)
    return compile_program(ROBOT, folder, "-DPROGRAM", library)


def run_robot(folder, name):
    return sanitize([robot_program(folder, name)])


@pytest.mark.parametrize("name", ["libur_robot.so", "libsycl_helpers.so.1", "libpi_camera.so", "libompl.so.17"])
def test_a_users_library_with_a_name_like_a_runtimes_has_its_lock_cycles_and_its_lines(tmp_path, name):
    finding = run_robot(tmp_path, name).only("lock-order", "warning")
    assert (finding["location"]["function"], finding["location"]["line"]) == ("grip", marked_line(ROBOT, "INVERTED"))


@pytest.mark.parametrize("name", ["libur_loader.so.0", "libur_adapter_cuda.so.0.12.0", "libsycl-0f3a9c1e.so.8"])
def test_a_cycle_inside_a_runtime_that_orders_its_locks_itself_is_no_finding(tmp_path, name):
    run_robot(tmp_path, name).assert_clean()
