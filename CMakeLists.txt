cmake_minimum_required(VERSION 3.24)
project(ddim VERSION 0.2.0 LANGUAGES CXX)

option(DDIM_BUILD_TESTS "Build the unit tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
include(GNUInstallDirs)

# Without a list, a LibTorch with CUDA would ask this machine's GPU, and it may have none. Newer GPUs compile the PTX.
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0+PTX")
endif()
find_package(Torch REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(fmt REQUIRED)
find_package(GIF 5.2.2 REQUIRED)
find_package(hwy 1.2 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_path(WEBP_INCLUDE_DIR webp/demux.h REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb)
if(NOT STB_INCLUDE_DIR)
  include(FetchContent)
  FetchContent_Declare(stb URL https://github.com/nothings/stb/archive/8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55.tar.gz)
  FetchContent_MakeAvailable(stb)
  set(STB_INCLUDE_DIR ${stb_SOURCE_DIR})
endif()

# The command takes the library's options too, so that they share a precompiled header.
add_compile_options(-Wall -Wextra -fPIC -fno-semantic-interposition -fvisibility-inlines-hidden)
# LibTorch is built with NDEBUG, and its headers lay out some classes differently without it.
add_compile_definitions($<$<NOT:$<CONFIG:Release>>:NDEBUG>)
include(cmake/kernels.cmake)
# A program that fetches ddim may have no build type, and its kernels should still be fast.
target_compile_options(ddim_kernels PRIVATE $<$<CONFIG:>:-O3>)
include(cmake/pages.cmake)

# The rest spends its time in the kernels or in LibTorch, and only has to compile quickly.
add_compile_options($<$<CONFIG:Release,>:-O1>)
add_compile_definitions(DDIM_VERSION="${PROJECT_VERSION}")
add_library(ddim_internals INTERFACE)
target_link_libraries(ddim_internals INTERFACE ddim_kernels nlohmann_json::nlohmann_json Threads::Threads)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|backends/cuda/nvidia)/[^/]*$")
list(REMOVE_ITEM library_sources ${kernel_sources})
add_library(ddim_library SHARED ${library_sources} $<TARGET_OBJECTS:ddim_kernels>)
add_library(ddim::ddim ALIAS ddim_library)
set_target_properties(ddim_library PROPERTIES OUTPUT_NAME ddim EXPORT_NAME ddim DEFINE_SYMBOL ""
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib>)
target_compile_features(ddim_library PUBLIC cxx_std_20)
target_include_directories(ddim_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(ddim_library SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated ${STB_INCLUDE_DIR}
                           ${EXIF_INCLUDE_DIR} ${WEBP_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(ddim_library PUBLIC torch fmt::fmt
                      PRIVATE ddim_internals CURL::libcurl GIF::GIF JPEG::JPEG OpenSSL::Crypto PNG::PNG ZLIB::ZLIB ${EXIF_LIBRARY}
                              ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY} ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
# PyTorch's wheels export a copy of std::filesystem that crashes, so the C++ library's own must be found first.
target_link_options(ddim_library PUBLIC "LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state")
target_precompile_headers(ddim_library PRIVATE <ATen/core/Tensor.h> <ATen/core/dispatch/Dispatcher.h> <fmt/format.h>
                          <fmt/ranges.h> <nlohmann/json.hpp> <filesystem>)
include(cmake/cuda.cmake)
# The library looks for the bundled models beside itself.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ddim)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/models ${PROJECT_BINARY_DIR}/lib/ddim/models SYMBOLIC)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER command_sources EXCLUDE REGEX "/main.cpp$")
add_library(ddim_commands OBJECT ${command_sources})
target_link_libraries(ddim_commands PUBLIC ddim_library ddim_internals CLI11::CLI11)
add_executable(ddim src/cli/main.cpp)
target_link_libraries(ddim PRIVATE ddim_commands)
target_precompile_headers(ddim_commands REUSE_FROM ddim_library)
target_precompile_headers(ddim REUSE_FROM ddim_library)

include(cmake/install.cmake)
if(DDIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
