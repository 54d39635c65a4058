# The engine and its tests alone, for a processor whose only LibTorch at hand is that of an unpacked PyTorch wheel.
cmake_minimum_required(VERSION 3.24)
project(ddim_engine_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Torch REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF CACHE BOOL "")
add_subdirectory(${GOOGLETEST_SOURCE} googletest)

add_compile_options(-Wall -Wextra)
include(../../cmake/kernels.cmake)
file(GLOB_RECURSE sources ${root}/src/base/*.cpp ${root}/src/backends/cpu/*.cpp ${root}/src/backends/fusions/*.cpp
     ${root}/src/graph/*.cpp ${root}/tests/backends/cpu/*.cpp ${root}/tests/graph/cases.cpp
     ${root}/tests/graph/random_network.cpp)
list(REMOVE_ITEM sources ${kernel_sources} ${root}/src/backends/cpu/backend.cpp)
add_executable(engine_tests ${sources})
target_compile_options(engine_tests PRIVATE -O0)
target_include_directories(engine_tests PRIVATE ${root}/include ${root}/tests)
target_link_libraries(engine_tests PRIVATE ddim_kernels torch fmt::fmt gtest_main ${CMAKE_DL_LIBS})
target_precompile_headers(engine_tests PRIVATE <ATen/ATen.h>)
