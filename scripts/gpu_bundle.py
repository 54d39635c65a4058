"""Gather into .gpu/bundle.tar.xz what scripts/check-gpu needs beside PyTorch, nvcc, CMake and g++."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX = ROOT / ".deps/build"
LIMIT = 50_000_000
# The other machine has these. The libraries were built with a newer C++ library than it may have, so that goes along.
TOOLS = {"libtorch", "gxx", "cmake", "ninja", "mold", "libgomp", "_openmp_mutex"}
# Behind the machine's own packages, which were chosen to suit each other.
SITE_HOOK = "import pathlib, sys\nsys.path.append(str(pathlib.Path(__file__).parents[1] / 'site'))\n"


def library_files() -> set[str]:
    """Of the packages that the build lists, and of those that they need."""
    packages = {meta["name"]: meta for meta in map(json.loads, map(Path.read_text, PREFIX.glob("conda-meta/*.json")))}
    wanted = re.findall(r"^([\w-]+)=", (ROOT / "scripts/setup/build.txt").read_text(), re.M)
    taken: set[str] = set()
    while wanted:
        name = wanted.pop()
        if name in packages and name not in taken | TOOLS:
            taken.add(name)
            wanted += [need.split()[0] for need in packages[name]["depends"]]
    unused = re.compile(
        r"lib/(lib\w*san\.|libicu(i18n|io|tu|test)|lib(crypto|ssl)\.a|libquadmath|libitm)|include/unicode/"
    )
    # CMake checks that a package's programs exist.
    kept = re.compile(r"include/|lib/|share/cmake/|bin/(zip|png|[cd]jpeg|jpegtran|tjbench|..jpgcom)")
    return {file for name in taken for file in packages[name]["files"] if kept.match(file) and not unused.match(file)}


def gather_libraries(target: Path) -> None:
    for file in library_files():
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(PREFIX / file, target / file, follow_symlinks=False)
        if ".so" in file and not (target / file).is_symlink():
            subprocess.run([PREFIX / "bin/x86_64-conda-linux-gnu-strip", target / file], capture_output=True)
    # These name the folder in which they were installed.
    for config in [*target.glob("lib/cmake/**/*.cmake"), *target.glob("lib/pkgconfig/*.pc")]:
        if str(PREFIX) in config.read_text():
            config.unlink()
    stb = [ROOT / ".deps/stb/usr/include/stb", ROOT / "build/_deps/stb-src"]
    shutil.copytree(next(folder for folder in stb if folder.exists()), target / "include/stb")


def gather_packages(target: Path, python: str) -> None:
    platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in (17, 27, 28)]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--root-user-action=ignore"]
    options = ["--only-binary=:all:", f"--python-version={python}", *platforms, f"--target={target / 'site'}"]
    subprocess.run([*pip, *options, "-r", str(ROOT / "scripts/setup/gpu-bundle-pip.txt")], check=True)
    for unused in [*target.glob("site/numpy/**/tests"), *target.glob("site/hf_xet*")]:
        shutil.rmtree(unused, ignore_errors=True)
    (target / "hook").mkdir()
    (target / "hook/sitecustomize.py").write_text(SITE_HOOK)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="3.12", help="the version of the other machine's Python")
    python = parser.parse_args().python
    if not (PREFIX / "conda-meta").exists():
        sys.exit("the libraries are not installed yet; call scripts/run --version first")
    bundle = ROOT / ".gpu/bundle.tar.xz"
    bundle.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        gather_libraries(Path(folder))
        gather_packages(Path(folder), python)
        subprocess.run(
            ["tar", "--create", "--use-compress-program=xz -T0", "-f", bundle, "-C", folder, "."], check=True
        )
    print(f"wrote {bundle}, of {bundle.stat().st_size / 1e6:.1f} MB")
    if bundle.stat().st_size > LIMIT:
        sys.exit(f"that is over the limit of {LIMIT / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
