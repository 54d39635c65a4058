# If LibTorch has CUDA, it has found the toolkit and enabled the language, and the library gets its driver.

if(NOT TARGET torch_cuda)
  return()
endif()

function(add_cuda_kernels name source)
  add_library(${name} OBJECT src/backends/cuda/nvidia/${source})
  set_target_properties(${name} PROPERTIES COMPILE_OPTIONS "" POSITION_INDEPENDENT_CODE ON CUDA_STANDARD 20)
  target_compile_options(${name} PRIVATE --expt-relaxed-constexpr -Xptxas=-warn-spills ${ARGN})
  target_include_directories(${name} PRIVATE src)
  target_link_libraries(${name} PRIVATE torch)
  target_sources(ddim_library PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

# LibTorch names its targets for every file, but the tiled convolution has instructions that only sm_90a knows.
set(target_flag "-gencode[ =]arch=[^ ]+")
string(REGEX MATCHALL "${target_flag}" cuda_targets "${CMAKE_CUDA_FLAGS}")
string(REGEX REPLACE "${target_flag}" "" CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}")
list(TRANSFORM cuda_targets REPLACE " " "=")
add_cuda_kernels(ddim_cuda_kernels start_kernel.cu ${cuda_targets})
add_cuda_kernels(ddim_cuda_tiles convolve_tiles.cu -gencode=arch=compute_90a,code=sm_90a)
target_sources(ddim_library PRIVATE src/backends/cuda/nvidia/nvidia_driver.cpp)
# It links with the C++ compiler, as without CUDA.
set_target_properties(ddim_library PROPERTIES LINKER_LANGUAGE CXX)
