# If LibTorch has CUDA, it has found the toolkit and enabled the language, and the library gets its driver.

if(NOT TARGET torch_cuda)
  return()
endif()

add_library(ddim_cuda_kernels OBJECT src/backends/cuda/nvidia/start_kernel.cu)
set_target_properties(ddim_cuda_kernels PROPERTIES COMPILE_OPTIONS "" POSITION_INDEPENDENT_CODE ON CUDA_STANDARD 20)
target_compile_options(ddim_cuda_kernels PRIVATE --expt-relaxed-constexpr -Xptxas=-warn-spills)
target_include_directories(ddim_cuda_kernels PRIVATE src)
target_link_libraries(ddim_cuda_kernels PRIVATE torch)
target_sources(ddim_library PRIVATE src/backends/cuda/nvidia/nvidia_driver.cpp $<TARGET_OBJECTS:ddim_cuda_kernels>)
# It links with the C++ compiler, as without CUDA.
set_target_properties(ddim_library PROPERTIES LINKER_LANGUAGE CXX)
