package:
  name: ddim
  version: 0.2.0

source:
  path: ..

build:
  skip: not linux
  script:
    env:
      # Without it, CMake fetches stb.
      STB_INCLUDE_DIR: ${{ env.get("STB_INCLUDE_DIR", default="NOTFOUND") }}
    content:
      - cmake -B package-build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DSTB_INCLUDE_DIR=$STB_INCLUDE_DIR
      - cmake --build package-build --parallel $CPU_COUNT
      - cmake --install package-build

requirements:
  build:
    - gxx_${{ target_platform }} 14.*
    - sysroot_${{ target_platform }} 2.28.*
    - cmake
    - ninja
  host:
    - libtorch 2.14.* cpu*
    - cli11
    - fmt
    - giflib
    - libcurl
    - libexif
    - libhwy
    - libjpeg-turbo
    - libpng
    - libwebp-base
    - libzip
    - nlohmann_json
    - openssl
    - xxhash
    - zlib

tests:
  - script:
      - ddim --version
      - ddim sample --steps 5

about:
  summary: A fast command-line sampler for diffusion models
