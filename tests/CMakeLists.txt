find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/fuzz/[^/]*$")
add_executable(ddim_tests ${test_sources})
target_include_directories(ddim_tests PRIVATE .)
target_link_libraries(ddim_tests PRIVATE ddim_library ddim_internals GTest::gtest_main)
target_precompile_headers(ddim_tests PRIVATE <ATen/ATen.h> <gtest/gtest.h>)
gtest_discover_tests(ddim_tests DISCOVERY_MODE PRE_TEST)

# These are compiled only on request, and are here so that the linter has their commands.
add_library(ddim_example OBJECT EXCLUDE_FROM_ALL ../example/main.cpp ../example/control_loop.cpp)
target_link_libraries(ddim_example PRIVATE ddim::ddim)
add_executable(ddim_time_requests EXCLUDE_FROM_ALL ../scripts/benchmarking/time_requests.cpp)
target_link_libraries(ddim_time_requests PRIVATE ddim_library ddim_internals)
add_executable(ddim_fuzzer EXCLUDE_FROM_ALL fuzz/targets.cpp)
target_link_libraries(ddim_fuzzer PRIVATE ddim_commands ${ZIP_LIBRARY})
target_link_options(ddim_fuzzer PRIVATE -fsanitize=fuzzer)
