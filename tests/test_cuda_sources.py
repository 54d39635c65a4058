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


def kernel_count(source, targets, folder):
    nvcc = [NVCC, *HEADERS, f"-ccbin={TOOLS}/bin/g++", "--expt-relaxed-constexpr", "--Werror=all-warnings"]
    codes = [f"-gencode=arch=compute_{target},code=sm_{target}" for target in targets]
    kept = ["--keep", f"--keep-dir={folder}", "-o", folder / "kernels.o"]
    report = compiled(*nvcc, *codes, *kept, "-Xptxas=-v", "-c", SOURCES / source)
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", report)
    assert set(frames) == {("0", "0")} and "Performance Loss" not in report
    return len(frames)


def test_the_tiled_convolution_compiles_without_spills_or_waits_between_products(tmp_path):
    assert kernel_count("convolve_tiles.cu", ["90a"], tmp_path) == 12


def test_the_kernels_compile_without_spills_and_with_16_byte_accesses(tmp_path):
    assert kernel_count("start_kernel.cu", [80, 90], tmp_path) >= 2 * 19
    kernels = next(tmp_path.glob("*compute_90.ptx")).read_text().split(".entry ")
    wide = [kernel for kernel in kernels if re.match(r"\w*(Prepare|Finish)Kernel\w*Li8E", kernel)]
    assert len(wide) == 6
    for kernel in wide:
        assert re.search(r"ld\.global\.(nc\.)?v4\.\w32", kernel) and re.search(r"st\.global\.v4\.\w32", kernel)


def test_the_driver_compiles():
    toolkit = ["-isystem", Path(NVCC).resolve().parents[1] / "include", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    compiled(TOOLS / "bin/g++", *HEADERS, *toolkit, "-Wall", "-Werror", "-fsyntax-only", SOURCES / "nvidia_driver.cpp")
