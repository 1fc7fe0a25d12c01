find_package(GTest REQUIRED)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_library(working_cufft SHARED ../libraries/working_cufft.cpp)
target_link_libraries(working_cufft PRIVATE working_test_driver fftw3)
target_link_options(working_cufft PRIVATE -static-libstdc++ LINKER:-Bsymbolic,--exclude-libs,ALL)
set_target_properties(working_cufft PROPERTIES
  OUTPUT_NAME cufft SOVERSION 12 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/working_driver)

# Compiled once: what ThreadSanitizer has to watch is in the library.
add_library(library_test_objects OBJECT
  budget_test.cpp buffer_test.cpp cache_test.cpp failure_test.cpp fft_test.cpp fixture.cpp threads_test.cpp)
target_include_directories(library_test_objects PRIVATE ${PROJECT_SOURCE_DIR}/include stand_in)
target_link_libraries(library_test_objects PUBLIC working_test_driver working_cufft GTest::gtest fftw3l)
target_compile_options(library_test_objects PRIVATE -O0)
target_precompile_headers(library_test_objects PRIVATE <gtest/gtest.h> <random> <thread>)
set_target_properties(library_test_objects PROPERTIES UNITY_BUILD ${TALLYMEM_UNITY})
add_executable(library_tests)
target_link_libraries(library_tests PRIVATE library_test_objects tallymem_library)
add_executable(library_tests_with_tsan)
target_link_libraries(library_tests_with_tsan PRIVATE library_test_objects tallymem_with_tsan)

# Static, so that the tests can be taken to a machine that has a GPU and no FFTW.
find_library(STATIC_fftw3l libfftw3l.a REQUIRED)
if(MPI_FOUND)
  add_mpi_program(slab_test slab_test.cpp)
  target_compile_options(slab_test PRIVATE -O0)
  target_link_libraries(slab_test PRIVATE GTest::gtest ${STATIC_fftw3l} ${CMAKE_DL_LIBS})
endif()

foreach(program leases lost_buffers)
  add_executable(${program} ${program}.cpp)
  target_include_directories(${program} PRIVATE stand_in)
  target_compile_options(${program} PRIVATE -g -O0)
  target_link_libraries(${program} PRIVATE working_test_driver tallymem_library)
endforeach()
