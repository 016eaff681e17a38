"""The build backend of pyproject.toml: a wheel of what `make install` installs.

The tree goes into the environment's prefix as it is, so its files find each other as in any other installation.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[0]
NAME = f"xpusan-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: xpusan
Version: {VERSION}
Summary: A sanitizer for compute runtimes, and the graph runtime xgraph
Description-Content-Type: text/markdown

{(ROOT / "README.md").read_text(encoding="utf-8")}"""
ADVICE = """xpusan could not be built. From source it needs a C compiler and the packages of scripts/packages/build.apt,
which scripts/setup in a clone installs on Debian and Ubuntu. A wheel from scripts/make-wheel needs none of them."""


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def pack(tree: Path, folder: Path, system: str) -> Path:
    """Makes a wheel in `folder` of an installed tree, for a platform tag."""
    tag = f"py3-none-{system}"
    shutil.rmtree(tree / "lib/python3")  # the plugin goes to site-packages instead
    files = {f"{NAME}.data/data/{path.relative_to(tree)}": path for path in sorted(tree.rglob("*")) if path.is_file()}
    files["pytest_xpusan.py"] = ROOT / "packaging/pytest/pytest_xpusan.py"
    texts = {
        "METADATA": METADATA,
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: xpusan\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "[pytest11]\nxpusan = pytest_xpusan\n",
    }
    record = "".join(record_line(name, path.read_bytes()) for name, path in files.items())
    record += "".join(record_line(f"{NAME}.dist-info/{name}", text.encode()) for name, text in texts.items())
    texts["RECORD"] = f"{record}{NAME}.dist-info/RECORD,,\n"
    wheel = folder / f"{NAME}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, path in files.items():
            archive.write(path, name)
        for name, text in texts.items():
            archive.writestr(f"{NAME}.dist-info/{name}", text)
    return wheel


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """For this machine only: it links the system's libraries."""
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    with tempfile.TemporaryDirectory() as tree:
        command = ["make", "-s", jobs, "install", f"PREFIX={tree}", "DESTDIR=", "BUILD=build/pip", "CFLAGS=-O2"]
        if not shutil.which("make") or subprocess.run(command, cwd=ROOT).returncode:
            sys.exit(ADVICE)
        return pack(Path(tree), Path(wheel_directory), f"linux_{platform.machine()}").name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    path = Path(sdist_directory) / f"{NAME}.tar.gz"
    with tarfile.open(path, "w:gz") as archive, tempfile.TemporaryDirectory() as folder:
        for name in names:
            archive.add(ROOT / name, f"{NAME}/{name}")
        (Path(folder) / "PKG-INFO").write_text(METADATA, encoding="utf-8")
        archive.add(Path(folder) / "PKG-INFO", f"{NAME}/PKG-INFO")
    return path.name


if __name__ == "__main__":
    print(pack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
