"""Where nvcc is present, the code that only a build with CUDA has must compile."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarking import ROOT

NVCC = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
TOOLS = ROOT / ".deps/build"
SOURCES = ROOT / "src/backends/cuda/nvidia"
HEADERS = ["-std=c++20", f"-I{ROOT}/src", "-isystem", f"{TOOLS}/include"]

pytestmark = pytest.mark.skipif(NVCC is None, reason="there is no nvcc")


def compiled(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_the_kernels_compile_without_spills_and_with_16_byte_accesses(tmp_path):
    nvcc = [NVCC, *HEADERS, f"-ccbin={TOOLS}/bin/g++", "--expt-relaxed-constexpr", "--Werror=all-warnings"]
    targets = [f"-gencode=arch=compute_{target},code=sm_{target}" for target in (80, 90)]
    kept = ["--keep", f"--keep-dir={tmp_path}", "-o", tmp_path / "kernels.o"]
    report = compiled(*nvcc, *targets, *kept, "-Xptxas=-v", "-c", SOURCES / "start_kernel.cu")
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", report)
    assert len(frames) >= 2 * 19 and set(frames) == {("0", "0")}
    kernels = next(tmp_path.glob("*compute_90.ptx")).read_text().split(".entry ")
    wide = [kernel for kernel in kernels if re.match(r"\w*(Prepare|Finish)Kernel\w*Li8E", kernel)]
    assert len(wide) == 6
    for kernel in wide:
        assert re.search(r"ld\.global\.(nc\.)?v4\.\w32", kernel) and re.search(r"st\.global\.v4\.\w32", kernel)


def test_the_driver_compiles():
    toolkit = ["-isystem", Path(NVCC).resolve().parents[1] / "include", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    compiled(TOOLS / "bin/g++", *HEADERS, *toolkit, "-Wall", "-Werror", "-fsyntax-only", SOURCES / "nvidia_driver.cpp")
