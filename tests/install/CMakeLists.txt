# The test programs and the test driver, made by a portable build to run on the C library in TALLYMEM_TEST_LIBC, with
# the C++ library and the allocators in TALLYMEM_TEST_LIBRARIES.
add_link_options(
  LINKER:--disable-new-dtags,-rpath,${TALLYMEM_TEST_LIBC}:${TALLYMEM_TEST_LIBRARIES}
  $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,static>:LINKER:--no-dynamic-linker>
  $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,static>>:LINKER:--dynamic-linker,${TALLYMEM_TEST_LIBC}/ld-linux-x86-64.so.2>)
# As the real driver and nvcc's programs do, whether they use them or not.
link_libraries(pthread dl rt)
add_subdirectory(../driver ${PROJECT_BINARY_DIR}/tests/driver)
add_subdirectory(../programs ${PROJECT_BINARY_DIR}/tests/programs)
# They link the system's FFTW and OpenCL.
set_target_properties(host_objects opencl PROPERTIES EXCLUDE_FROM_ALL ON)
