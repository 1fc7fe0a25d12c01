# Each in a folder of its own, so that a test can have the driver without NVML. Neither is installed.
set(sources contexts.cpp look_up.cpp memory.cpp stream_ordered.cpp unmodelled.cpp virtual_memory.cpp)
add_library(driver_objects OBJECT ${sources})
target_include_directories(driver_objects PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(driver_objects PRIVATE cuda_headers)
target_compile_options(driver_objects PRIVATE -fPIC -Wno-deprecated-declarations)

function(add_stand_in target name folder)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PUBLIC . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC cuda_headers)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
endfunction()

# As the real one is linked; and a second that calls itself through the loader, and has only a GNU hash table.
add_stand_in(test_driver cuda driver $<TARGET_OBJECTS:driver_objects>)
target_link_options(test_driver PRIVATE -static-libstdc++ LINKER:-Bsymbolic,--hash-style=both,--exclude-libs,ALL)
add_stand_in(lazy_test_driver cuda lazy_driver $<TARGET_OBJECTS:driver_objects>)
target_link_options(lazy_test_driver PRIVATE LINKER:-z,lazy,--hash-style=gnu)
add_stand_in(test_nvml nvidia-ml nvml nvml.cpp)

# The same devices and contexts, with memory and streams that work. Its `new` is its own, since tests make theirs fail.
add_stand_in(working_test_driver cuda working_driver
  contexts.cpp working/device.cpp working/kernels.cpp working/memory.cpp working/streams.cpp)
target_compile_options(working_test_driver PRIVATE -Wno-deprecated-declarations)
target_link_options(working_test_driver PRIVATE -static-libstdc++ LINKER:-Bsymbolic,--exclude-libs,ALL)

# Libraries that a test program opens by name.
add_stand_in(opened_cublas_lt cublasLt programs ../libraries/cublas_lt.cpp)
add_stand_in(opened_nccl nccl programs ../libraries/nccl.cpp)
