"""Small workloads of large programs, by default and with --deep. docs/gallery.md has the findings."""

import shutil

import pytest
from support import ROOT, TOOLS, conda_prefix, run, sanitize, tool

pytestmark = [pytest.mark.full, pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])]

ENVIRONMENTS = {
    "tinygrad": {"DEV": "CL"},
    "opencv": {"OPENCV_OPENCL_DEVICE": ":CPU:"},
    "dpnp": {"OCL_ICD_VENDORS": "/nonexistent", "OCL_ICD_FILENAMES": TOOLS / "venv/lib/libintelocl.so"},
}


def workload(name, options, folder):
    shutil.copy("/etc/OpenCL/vendors/pocl.icd", folder)  # the loaders in wheels take only a folder
    python = "/usr/bin/python3" if name == "opencv" else tool("python")
    env = {"OCL_ICD_VENDORS": f"{folder}/", **ENVIRONMENTS.get(name, {})}
    result = sanitize([python, ROOT / f"tests/programs/third_party/with_{name}.py"], *options, env=env, timeout=900)
    assert result.stdout.endswith("True\n") and result.report["balance"], result.stderr
    return result


@pytest.mark.parametrize(
    ("name", "keepers"),
    [
        ("openmm", []),
        ("tinygrad", ["tinygrad"]),
        ("pyclesperanto", ["pyclesperanto_opencl"]),
        ("dpnp", ["dpctl", "the SYCL runtime"]),
        ("opencv", ["libopencv_core.so"]),
    ],
)
def test_a_correct_program_passes_with_a_warning_for_each_library_that_keeps_handles(name, keepers, options, tmp_path):
    result = workload(name, options, tmp_path)
    found = sorted(finding["message"].split(" kept ")[0] for finding in result.findings)
    assert (result.status, found) == (0, keepers), result.stderr


def test_lightgbm_frees_pinned_memory_under_a_pending_unmap(options, tmp_path):
    result = workload("lightgbm", options, tmp_path)
    assert set(result.kinds) == {("free-in-flight", "error")}, result.stderr
    assert all("clEnqueueUnmapMemObject" in finding["message"] for finding in result.findings)
    assert "~GPUTreeLearner" in str(result.findings) and "AllocateGPUMemory" in str(result.findings)


def test_gromacs_leaks_its_two_pruning_kernels(options, tmp_path):
    gmx = [conda_prefix("gromacs") / "bin/gmx", "-quiet"]
    assert run([*gmx, "solvate", "-cs", "spc216.gro", "-box", "1.9", "-o", "conf.gro"], cwd=tmp_path).returncode == 0
    waters = (tmp_path / "conf.gro").read_text().count("OW")
    includes = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n'
    (tmp_path / "topol.top").write_text(f"{includes}[ system ]\nwater\n[ molecules ]\nSOL {waters}\n")
    (tmp_path / "grompp.mdp").write_text("nsteps=2\ndt=0.0005\nrcoulomb=0.7\nrvdw=0.7\ncoulombtype=reaction-field\n")
    assert run([*gmx, "grompp", "-maxwarn", "5"], cwd=tmp_path).returncode == 0
    env = {
        "OCL_ICD_VENDORS": conda_prefix("sycl") / "etc/OpenCL/vendors",  # PoCL does not build its kernels
        "GMX_OCL_FORCE_CPU": 1,
        "GMX_GPU_DISABLE_COMPATIBILITY_CHECK": 1,
    }
    result = sanitize([*gmx, "mdrun", "-nb", "gpu", "-nt", "1"], *options, env=env, cwd=tmp_path, timeout=900)
    assert result.only("handle-leak", "warning")["message"] == "libgromacs.so kept 2 handles until exit: 2 cl_kernel"
