# shellcheck shell=bash
# Installs dependencies under .deps and builds. Everything here prints to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=$root/.deps
lists=$root/scripts/setup
micromamba_version=2.3.2-0

# Runs a command while no other script sets up or builds this checkout.
locked() {
  mkdir -p "$deps"
  (
    if command -v flock >/dev/null; then flock 9; fi
    "$@"
  ) 9>"$deps/lock" >&2 </dev/null
}

find_conda() {
  command -v micromamba || command -v mamba || command -v conda || {
    if [[ ! -x $deps/micromamba ]]; then
      local platform=linux-64
      [[ $(uname -m) == aarch64 ]] && platform=linux-aarch64
      curl -fsSL -o "$deps/micromamba.part" \
        "https://github.com/mamba-org/micromamba-releases/releases/download/$micromamba_version/micromamba-$platform" || {
        echo "could not download micromamba; put micromamba, mamba or conda on the PATH" >&2
        return 1
      }
      chmod +x "$deps/micromamba.part"
      mv "$deps/micromamba.part" "$deps/micromamba"
    fi
    echo "$deps/micromamba"
  }
}

run_conda() {
  local conda
  conda=$(find_conda)
  MAMBA_ROOT_PREFIX=$deps/mamba CONDA_PKGS_DIRS=$deps/mamba/pkgs "$conda" "$@"
}

# A copy of the list marks a finished installation, so a changed list or an interrupted run installs again.
install_environment() {
  local prefix=$deps/$1 list=${2:-$lists/$1.txt}
  cmp -s "$list" "$prefix/$1.txt" && return
  echo "Installing the $1 dependencies into $prefix"
  rm -rf "$prefix"
  run_conda create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge --file "$list"
  cp "$list" "$prefix/$1.txt"
}

# install_wheels LIST [ENVIRONMENT]
install_wheels() {
  local list=$lists/$1-pip.txt prefix=$deps/${2:-python}
  cmp -s "$list" "$prefix/$1-pip.txt" && return
  "$prefix/bin/python" -m pip install --quiet --no-cache-dir --root-user-action=ignore --requirement "$list"
  cp "$list" "$prefix/"
}

# DDIM_CUDA=1 or 0 overrules the driver, and is remembered: a cluster's nodes share a checkout and differ in this.
# The wheel's CUDA 13 needs a driver of version 580.
wants_cuda() {
  [[ -n ${DDIM_CUDA:-} ]] && echo "$DDIM_CUDA" >"$deps/cuda-choice"
  if [[ -f $deps/cuda-choice ]]; then
    [[ $(<"$deps/cuda-choice") == 1 ]]
    return
  fi
  [[ -f $deps/build/cuda-pip.txt ]] && return
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || return 1
  ((${driver%%.*} >= 580)) && return
  echo "The NVIDIA driver is version ${driver%%.*}; with 580 or later, ddim would be built for the GPU"
  return 1
}

install_build() {
  if wants_cuda; then
    { grep -v '^libtorch=' "$lists/build.txt" && cat "$lists/cuda.txt"; } >"$deps/build-with-cuda.txt"
    install_environment build "$deps/build-with-cuda.txt"
    install_wheels cuda build
  else
    install_environment build
  fi
}

install_python() {
  install_environment python
  install_wheels python
}

# unpack_debian FOLDER APT-COMMAND...: unpacks what the command downloads under .deps, without root.
unpack_debian() {
  local target=$deps/$1 work=$deps/apt package
  [[ -d $target ]] && return
  command -v apt-get >/dev/null || return 0
  local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "Dir::Cache::Archives=$work"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  mkdir -p "$work/lists/partial" "$work/partial"
  if (cd "$work" && { "${apt[@]}" update || true; } && "${apt[@]}" "${@:2}"); then
    for package in "$work"/*.deb; do dpkg -x "$package" "$work/unpacked"; done
    mv "$work/unpacked" "$target"
  fi
  rm -rf "$work"
}

# conda-forge has no stb. Where apt cannot supply it, CMake fetches the same commit.
install_stb() { unpack_debian stb download libstb-dev; }

# Nor has it Chromium, which tests the pages.
install_chromium() {
  command -v chromium-headless-shell chromium google-chrome >/dev/null && return
  unpack_debian chromium install --download-only --no-install-recommends --yes chromium-headless-shell
}

# What Clang needs to use the standard library of the build's GCC.
clang_flags() {
  echo "--gcc-install-dir=$(dirname "$("$deps/build/bin/g++" -print-libgcc-file-name)")"
  echo "--sysroot=$("$deps/build/bin/g++" -print-sysroot)"
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  install_build
  [[ $1/build.ninja -nt $deps/build/build.txt ]] && return
  install_stb
  local prefixes="$deps/build;$deps/stb/usr" cuda=()
  if [[ -f $deps/build/cuda-pip.txt ]]; then
    prefixes+=";$(echo "$deps"/build/lib/python3.??/site-packages/torch)"
    cuda=(-DCMAKE_CUDA_COMPILER="$deps/build/bin/nvcc" -DCMAKE_CUDA_HOST_COMPILER="$deps/build/bin/g++"
      -DCUDA_TOOLKIT_ROOT_DIR="$(echo "$deps"/build/targets/*-linux)" -DCUDA_NVCC_EXECUTABLE="$deps/build/bin/nvcc")
  fi
  PATH=$deps/build/bin:$PATH cmake --fresh --log-level=ERROR -S "$root" -B "$1" -G Ninja \
    -DCMAKE_CXX_COMPILER="$deps/build/bin/g++" -DCMAKE_LINKER_TYPE=MOLD -DDDIM_BUILD_TESTS=ON \
    -DCMAKE_PREFIX_PATH="$prefixes" "${cuda[@]}" "${@:2}"
}

build() {
  configure "$root/build"
  cd "$root/build" || return
  PATH=$deps/build/bin:$PATH ninja -j "$(nproc)" "$@" | sed -u '/Re-checking globbed/d; /no work to do/d'
}
