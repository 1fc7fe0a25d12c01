find_package(GTest REQUIRED)

add_executable(accuracy_test accuracy_test.cpp)
target_include_directories(accuracy_test PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_directories(accuracy_test PRIVATE ${cuda_folder}/lib64)
target_link_libraries(accuracy_test PRIVATE
  tallymem::tallymem cuda_headers cufft cudart_static GTest::gtest_main ${STATIC_fftw3l})
set_target_properties(accuracy_test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

add_cuda_program(large_test large_test.cu LIBTALLYMEM -lgtest_main -lgtest -Xcompiler -O0)
add_cuda_program(owners_test owners_test.cu LIBTALLYMEM -lgtest_main -lgtest -lcublas -lcuda -Xcompiler -O0)
