add_executable(leaky_server leaky_server.cpp)
target_compile_options(leaky_server PRIVATE -g -O0)

find_library(CUDA_DRIVER libcuda.so.1 HINTS ENV LD_LIBRARY_PATH PATHS /usr/lib/wsl/lib)
if(CUDA_DRIVER)
  add_executable(leaky_solver leaky_solver.cpp)
  target_compile_options(leaky_solver PRIVATE -g)
  target_link_libraries(leaky_solver PRIVATE cuda_headers ${CUDA_DRIVER})
endif()
