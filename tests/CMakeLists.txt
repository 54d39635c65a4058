find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(ddim_tests ${test_sources})
target_include_directories(ddim_tests PRIVATE .)
target_link_libraries(ddim_tests PRIVATE ddim_library GTest::gtest_main)
target_precompile_headers(ddim_tests PRIVATE <ATen/ATen.h> <gtest/gtest.h>)
gtest_discover_tests(ddim_tests DISCOVERY_MODE PRE_TEST)
