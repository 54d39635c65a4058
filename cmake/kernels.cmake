# Kernels and layers take pointers and sizes, and need nothing of LibTorch.

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
file(GLOB kernel_sources CONFIGURE_DEPENDS ${root}/src/backends/cpu/kernels/*.cpp ${root}/src/backends/cpu/layers/*.cpp
                                           ${root}/src/graph/layout.cpp)
add_library(ddim_kernels OBJECT ${kernel_sources})
target_include_directories(ddim_kernels PUBLIC ${root}/src)
target_link_libraries(ddim_kernels PUBLIC hwy::hwy)
# Without contraction the compiler cannot round a loop's body and its tail differently.
target_compile_options(ddim_kernels PUBLIC -ffp-contract=off PRIVATE -fno-math-errno)
# GCC interleaves independent chains of arithmetic only when asked to.
set_source_files_properties(${root}/src/backends/cpu/kernels/pointwise.cpp ${root}/src/backends/cpu/kernels/reductions.cpp
                            ${root}/src/backends/cpu/kernels/softmax_runs.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# These add nothing that the kernels use, or have vectors of no fixed size.
set(unused "HWY_SSSE3|HWY_SSE4|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_NEON_BF16|HWY_RVV")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # It adds only AES to the baseline, and GCC cannot make a std::array of its vectors.
  string(APPEND unused "|HWY_NEON")
endif()
target_compile_definitions(ddim_kernels PUBLIC "HWY_DISABLED_TARGETS=(${unused})")
