"""xpusan as a user gets it: installed outside the checkout, and set up from docs/ci.md alone."""

import json
import os
import re
import shlex

import pytest
import yaml
from support import BUILD, ROOT, conda_prefix, run, tool

DESHAKE = (
    "ffmpeg -v error -init_hw_device opencl=d:0.0 -filter_hw_device d -f lavfi -i testsrc=s=128x128:d=0.2"
    " -vf format=yuv420p,hwupload,deshake_opencl,hwdownload,format=yuv420p -f null -"
)
APP = """#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
%s
static void load(cl_context context)
{
%s
    clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
}

int main(void)
{
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    load(context);
    return clReleaseContext(context);
}
"""


def documented(language, containing):
    """The one example of docs/ci.md in this language that has this text."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/ci.md").read_text(), re.M | re.S)
    (block,) = [block for block in blocks if containing in block]
    return block


def succeed(command, **options):
    done = run(command, **{"timeout": 900, **options})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def on_path(prefix):
    return {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """A tree that was installed under DESTDIR, and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    succeed(["flock", BUILD, "make", "-s", "install", "PREFIX=/opt/x", f"DESTDIR={folder}/a stage"], cwd=ROOT)
    return (folder / "a stage/opt/x").rename(folder / "moved")


def assert_finds_ffmpegs_leak_and_runs_xgraph(prefix, folder):
    done = run(["xpusan", "--json", "report.json", *DESHAKE.split()], env=on_path(prefix), cwd=folder, timeout=900)
    live = {row["type"]: row["live"] for row in json.loads((folder / "report.json").read_text())["balance"]}
    assert (done.returncode, live["cl_kernel"], live["cl_event"]) == (66, 1, 53), done.stderr
    assert "best_ms=" in succeed(["xpusan", "xgraph", "run", "--repeat", 1], env=on_path(prefix), cwd=folder)


def test_a_moved_tree_uses_its_own_files(prefix):
    assert f"{prefix}/lib/libxpusan.so" in succeed([prefix / "bin/xpusan", "cat", "/proc/self/maps"])
    assert f"{prefix}/bin/../lib/libxgraph.so" in succeed(["ldd", prefix / "bin/xgraph"])
    assert succeed(["man", "-w", "xpusan"], env=on_path(prefix)).startswith(str(prefix))
    assert (prefix / "share/bash-completion/completions/xpusan").exists()


def test_pkg_config_builds_a_user_of_the_headers(prefix, tmp_path):
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    assert f"xpusan {succeed(['pkg-config', '--modversion', 'xpusan'], env=env)}" == succeed(
        [prefix / "bin/xpusan", "--version"]
    )
    flags = shlex.split(succeed(["pkg-config", "--cflags", "--libs", "xpusan", "xgraph"], env=env))
    headers = "".join(f"#include <{header.name}>\n" for header in (BUILD / "include").iterdir())
    (tmp_path / "user.c").write_text(APP % (headers, ""))
    succeed(["gcc", "user.c", *flags, "-lOpenCL", "-o", "user"], cwd=tmp_path)
    alone = run(
        ["./user"], env={"LD_PRELOAD": prefix / "lib/libxpusan.so", "LD_LIBRARY_PATH": prefix / "lib"}, cwd=tmp_path
    )
    assert alone.returncode == 66 and "handle-leak" in alone.stderr


def test_a_cmake_project_from_the_docs_fails_only_on_leaks_that_are_new(prefix, tmp_path):
    def job():
        return run(["sh", "-ec", documented("sh", "cmake -B")], env=on_path(prefix), cwd=tmp_path)

    project = documented("cmake", "project(")
    (tmp_path / "CMakeLists.txt").write_text(project)
    (tmp_path / "app.c").write_text(APP % ("", ""))
    planted = job()
    assert (
        planted.returncode != 0
        and "SUMMARY: xpusan: handle-leak" in planted.stdout
        and "app.c:7 in load" in planted.stdout
    )

    succeed(["sh", "-c", documented("sh", "--json xpusan-baseline.json")], env=on_path(prefix), cwd=tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(re.sub(r"xpusan_add_test.*", documented("cmake", "--baseline"), project))
    assert job().returncode == 0

    (tmp_path / "app.c").write_text(APP % ("\n" * 9, "\n"))
    assert job().returncode == 0

    (tmp_path / "app.c").write_text(APP % ("", "    clCreateBuffer(context, CL_MEM_READ_ONLY, 32, NULL, NULL);"))
    second = job()
    assert (
        second.returncode != 0 and "1 error, 1 in the baseline" in second.stdout and "app.c:6 in load" in second.stdout
    )

    both = run(["xpusan", "ctest", "-j8"], env=on_path(prefix), cwd=tmp_path / "build")
    assert both.returncode != 0 and f"from: {tmp_path}/build/app" in both.stderr and "1 in the baseline" in both.stderr


def test_the_action_and_its_documented_workflow_pass_their_linters(tmp_path):
    succeed([tool("check-jsonschema"), "--builtin-schema", "github-actions", ROOT / "action.yml"])
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / "action.yml").write_text((ROOT / "action.yml").read_text())
    workflow = documented("yaml", "runs-on").replace("OWNER/xpusan@main", "./")
    (tmp_path / ".github/workflows/documented.yml").write_text(workflow)
    # actionlint looks into the steps of workflows only.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(steps))
    succeed([conda_prefix("actionlint") / "bin/actionlint"], cwd=tmp_path)


def test_the_gitlab_snippets_match_gitlabs_schema(tmp_path):
    (tmp_path / "job.yml").write_text(documented("yaml", "extends"))
    succeed(
        [
            tool("check-jsonschema"),
            "--builtin-schema",
            "gitlab-ci",
            ROOT / "packaging/gitlab-ci.yml",
            tmp_path / "job.yml",
        ]
    )


@pytest.mark.full
def test_the_debian_package_finds_ffmpegs_leak_and_runs_xgraph(tmp_path):
    package = succeed([ROOT / "scripts/make-deb", tmp_path]).strip()
    succeed(["apt-get", "install", "--simulate", package])
    succeed(["dpkg-deb", "--extract", package, tmp_path / "root"])
    assert_finds_ffmpegs_leak_and_runs_xgraph(tmp_path / "root/usr", tmp_path)


@pytest.mark.full
def test_the_action_installs_from_a_clone_and_annotates_a_leak(tmp_path):
    succeed(["git", "clone", "--depth=1", ROOT.as_uri(), tmp_path / "clone"])
    install, check = (step["run"] for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"])
    runner = {"RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": tmp_path / "clone", "GITHUB_PATH": tmp_path / "path"}
    succeed(["bash", "-ec", install], env=runner)
    (tmp_path / "clone").rename(tmp_path / "gone")
    assert (tmp_path / "path").read_text() == f"{tmp_path}/xpusan/bin\n"
    assert_finds_ffmpegs_leak_and_runs_xgraph(tmp_path / "xpusan", tmp_path)

    (tmp_path / "app.c").write_text(APP % ("", ""))
    inputs = {"INPUT_RUN": "gcc -g app.c -lOpenCL\n./a.out", "INPUT_OPTIONS": "sarif=x.sarif", "GITHUB_ACTIONS": "true"}
    done = run(["bash", "-ec", check], env=on_path(tmp_path / "xpusan") | inputs, cwd=tmp_path)
    assert done.returncode == 66 and "\n::error file=app.c,line=7," in done.stderr and (tmp_path / "x.sarif").exists()
