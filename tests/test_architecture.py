"""The worked example of docs/architecture.md."""

import platform
import re
import shutil

from support import BUILD, ROOT, XPUSAN, compile_program, run

TOY = ROOT / "tests/programs/toy"


def code_block(name):
    return re.search(rf"```c\n(/\* {name} \*/\n.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)[1]


def test_the_example_adapter_finds_what_the_page_says(tmp_path):
    assert code_block("toy.h") == (TOY / "toy.h").read_text()
    (tmp_path / "calls.c").write_text(code_block("interpose/toy/calls.c"))
    sources = [source for folder in ("tracer", "interpose") for source in (ROOT / folder).rglob("*.[cS]")]
    objects = [BUILD / "obj" / source.relative_to(ROOT).with_suffix(".o") for source in sources]
    objects = [built for built in objects if "arch" not in built.parts or platform.machine() in built.parts]
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}", f"-I{TOY}"]
    shutil.copytree(BUILD / "bin", tmp_path / "bin")
    (tmp_path / "lib").mkdir()
    preload = compile_program(tmp_path / "calls.c", tmp_path, *flags, "-Wl,-z,now,-Bsymbolic", *objects, "-liberty")
    preload.rename(tmp_path / "lib/libxpusan.so")
    compile_program(TOY / "library.c", tmp_path, *flags).rename(tmp_path / "libtoy.so")
    program = compile_program(TOY / "copies.c", tmp_path, f"-L{tmp_path}", "-ltoy", f"-Wl,-rpath,{tmp_path}")
    launcher = tmp_path / "bin" / XPUSAN.name

    correct = run([launcher, program])
    assert (correct.returncode, correct.stderr) == (0, "")
    kinds = set(re.findall(r"ERROR: xpusan: (\S+)", run([launcher, program, "faulty"]).stderr))
    assert kinds == {"queue-race", "host-race", "use-after-release", "handle-leak"}
