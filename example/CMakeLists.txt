cmake_minimum_required(VERSION 3.24)
project(ddim_example LANGUAGES CXX)

set(DDIM_GIT_URL "" CACHE STRING "Build ddim from this repository, and do not look for an installed one")
if(DDIM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(ddim GIT_REPOSITORY ${DDIM_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(ddim)
else()
  find_package(ddim 0.1 REQUIRED)
endif()

add_executable(example main.cpp)
target_link_libraries(example PRIVATE ddim::ddim)

add_executable(control_loop control_loop.cpp)
target_link_libraries(control_loop PRIVATE ddim::ddim)
