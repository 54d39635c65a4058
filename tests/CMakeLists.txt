find_package(GTest REQUIRED)
include(GoogleTest)

# The small networks on which every pass and back end is tried.
add_library(ddim_cases OBJECT graph/cases.cpp graph/random_network.cpp)
target_include_directories(ddim_cases PUBLIC .)
target_link_libraries(ddim_cases PUBLIC ddim_library ddim_internals GTest::gtest_main)
target_precompile_headers(ddim_cases PRIVATE <ATen/ATen.h> <gtest/gtest.h>)

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ddim_cases)
  target_precompile_headers(${name} REUSE_FROM ddim_cases)
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER test_sources EXCLUDE REGEX "/backends/cuda/[^/]*$")
add_test_program(ddim_tests ${test_sources})
gtest_discover_tests(ddim_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)

# Loading the simulated device changes LibTorch for the whole process, so its tests are a program of their own.
file(GLOB simulation_sources CONFIGURE_DEPENDS backends/cuda/simulated/*.cpp)
add_library(ddim_simulated_device SHARED ${simulation_sources})
target_include_directories(ddim_simulated_device PRIVATE .)
target_link_libraries(ddim_simulated_device PRIVATE ddim_library ddim_internals)
set(device_tests backends/cuda/backend_test.cpp backends/cuda/kernels_test.cpp backends/cuda/tiles_test.cpp)
add_test_program(ddim_simulated_tests ${device_tests} backends/cuda/simulated_test.cpp)
target_link_libraries(ddim_simulated_tests PRIVATE ddim_simulated_device)
set_source_files_properties(backends/cuda/kernels_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,ddim_simulated_tests>:DDIM_HAS_SIMULATED_DEVICE>)
gtest_discover_tests(ddim_simulated_tests DISCOVERY_MODE PRE_TEST)
if(TARGET torch_cuda)
  add_test_program(ddim_gpu_tests ${device_tests})
endif()

# These are compiled only on request, and are here so that the linter has their commands.
add_library(ddim_example OBJECT EXCLUDE_FROM_ALL ../example/main.cpp ../example/control_loop.cpp)
target_link_libraries(ddim_example PRIVATE ddim::ddim)
add_executable(ddim_time_requests EXCLUDE_FROM_ALL ../scripts/benchmarking/time_requests.cpp)
target_link_libraries(ddim_time_requests PRIVATE ddim_library ddim_internals)
add_executable(ddim_fuzzer EXCLUDE_FROM_ALL fuzz/targets.cpp)
target_link_libraries(ddim_fuzzer PRIVATE ddim_commands ${ZIP_LIBRARY})
target_link_options(ddim_fuzzer PRIVATE -fsanitize=fuzzer)
