cmake_minimum_required(VERSION 3.24)
project(ddim VERSION 0.1.0 LANGUAGES CXX)

option(DDIM_BUILD_TESTS "Build the unit tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_package(Torch REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy 1.2 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb)
if(NOT STB_INCLUDE_DIR)
  include(FetchContent)
  FetchContent_Declare(stb URL https://github.com/nothings/stb/archive/8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55.tar.gz)
  FetchContent_MakeAvailable(stb)
  set(STB_INCLUDE_DIR ${stb_SOURCE_DIR})
endif()

# Without contraction the compiler cannot round a loop's body and its tail differently.
add_compile_options(-Wall -Wextra -ffp-contract=off)

# Kernels and layers take pointers and sizes, and need nothing of LibTorch.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/kernels/*.cpp src/cpu/layers/*.cpp src/graph/layout.cpp)
add_library(ddim_kernels OBJECT ${kernel_sources})
target_include_directories(ddim_kernels PUBLIC src)
target_link_libraries(ddim_kernels PUBLIC hwy::hwy)
target_compile_options(ddim_kernels PRIVATE -fno-math-errno)
# GCC interleaves independent chains of arithmetic only when asked to.
set_source_files_properties(src/cpu/kernels/pointwise.cpp src/cpu/kernels/reductions.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# These add nothing that the kernels use, or have vectors of no fixed size.
target_compile_definitions(ddim_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_NEON_BF16|HWY_RVV)")

# The rest spends its time in the kernels or in LibTorch, and only has to compile quickly.
add_compile_options($<$<CONFIG:Release>:-O1>)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/[^/]*$")
list(REMOVE_ITEM library_sources ${kernel_sources})
add_library(ddim_library STATIC ${library_sources})
set_target_properties(ddim_library PROPERTIES OUTPUT_NAME ddim)
target_include_directories(ddim_library PUBLIC include src)
target_include_directories(ddim_library SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${TURBOJPEG_INCLUDE_DIR}
                                                       ${ZIP_INCLUDE_DIR})
target_compile_definitions(ddim_library PUBLIC DDIM_VERSION="${PROJECT_VERSION}"
                                               DDIM_MODELS="${PROJECT_SOURCE_DIR}/models")
target_link_libraries(ddim_library PUBLIC ddim_kernels torch fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
                      PRIVATE CURL::libcurl PNG::PNG ZLIB::ZLIB ${TURBOJPEG_LIBRARY} ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
target_precompile_headers(ddim_library PRIVATE <ATen/core/Tensor.h> <ATen/core/dispatch/Dispatcher.h> <fmt/format.h>
                          <fmt/ranges.h> <nlohmann/json.hpp> <filesystem>)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(ddim ${cli_sources})
target_link_libraries(ddim PRIVATE ddim_library CLI11::CLI11)
target_precompile_headers(ddim REUSE_FROM ddim_library)

if(DDIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
