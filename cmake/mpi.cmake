# add_mpi_program(NAME SOURCE), for the programs that transform over ranks. The library itself needs no MPI.
if(kernel_compiler AND NOT TALLYMEM_PORTABLE AND NOT SKBUILD)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  # The toolkit's stub will do to link with.
  find_library(CUDA_DRIVER_TO_LINK NAMES libcuda.so.1 cuda HINTS ENV LD_LIBRARY_PATH PATHS /usr/lib/wsl/lib ${cuda_folder}/lib64/stubs)
endif()

function(add_mpi_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tallymem::tallymem MPI::MPI_CXX cuda_headers)
  set_target_properties(${name} PROPERTIES BUILD_RPATH_USE_ORIGIN ON SKIP_BUILD_RPATH OFF)
endfunction()
