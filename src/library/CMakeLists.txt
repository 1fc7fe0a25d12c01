# libtallymem. It shares no code with the profiler, and links nothing of CUDA's: see driver.h and fft/cufft.h.
include(CMakePackageConfigHelpers)

# For the oldest GPU that CUDA 13 knows. The driver compiles it for the one that is there.
set(all_ptx)
function(add_ptx name source)
  add_custom_command(OUTPUT ${name}.ptx
    COMMAND ${kernel_compiler} -std=c++20 -ptx -arch=compute_75 -ccbin ${CMAKE_CXX_COMPILER} -allow-unsupported-compiler
            ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.ptx
    DEPENDS ${source} fft/butterfly.h fft/element.h fft/moves.h fft/parcel.h fft/shares.h fft/sweep.h VERBATIM)
  set(all_ptx ${all_ptx} ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx PARENT_SCOPE)
endfunction()
add_ptx(moves fft/moves.cu)
add_ptx(sweep_float fft/sweep.cu)
add_ptx(sweep_double fft/sweep.cu -DTALLYMEM_IN_DOUBLE)
set_source_files_properties(fft/kernels.cpp PROPERTIES OBJECT_DEPENDS "${all_ptx}")

function(add_tallymem_library target)
  add_library(${target} SHARED
    buffer_api.cpp cublas_api.cpp device_api.cpp fft_api.cpp slab_api.cpp stream_api.cpp
    arguments.cpp budget.cpp cache.cpp context.cpp device.cpp driver.cpp failure.cpp graph_uses.cpp holding.cpp
    pool.cpp queued_work.cpp run.cpp
    fft/cufft.cpp fft/factors.cpp fft/kernels.cpp fft/lanes.cpp fft/plan.cpp fft/schedule.cpp fft/transform.cpp
    slab/exchange.cpp slab/layout.cpp slab/mailboxes.cpp slab/slab_plan.cpp slab/team.cpp)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include> PRIVATE ..)
  target_include_directories(${target} SYSTEM PRIVATE ${cuda_headers})
  # The profiler knows what the library does by the C function in the stack, so that must stay there.
  target_compile_options(${target} PRIVATE
    -fno-optimize-sibling-calls -fvisibility=hidden -fno-semantic-interposition $<$<CONFIG:>:-O2> -Wa,-I${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE pthread ${CMAKE_DL_LIBS})
  # Its exit handler and its graphs' callbacks must stay loaded.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete,--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endfunction()

add_tallymem_library(tallymem_library)
add_library(tallymem::tallymem ALIAS tallymem_library)
set_target_properties(tallymem_library PROPERTIES
  OUTPUT_NAME tallymem EXPORT_NAME tallymem LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# A buffer's life passes through small functions in most of these files.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(tallymem_library PRIVATE -flto)
  target_link_options(tallymem_library PRIVATE -flto=auto)
endif()
set_source_files_properties(fft/kernels.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)  # for its assembly
if(PROJECT_IS_TOP_LEVEL AND (TALLYMEM_PORTABLE OR SKBUILD))
  target_link_options(tallymem_library PRIVATE -static-libstdc++ -static-libgcc)
endif()

if(TALLYMEM_TESTS)
  add_tallymem_library(tallymem_with_tsan)
  target_compile_options(tallymem_with_tsan PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(tallymem_with_tsan PUBLIC -fsanitize=thread)
  set_target_properties(tallymem_with_tsan PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/library)
  add_dependencies(tallymem_with_tsan tallymem_library)  # for the kernels
endif()

install(TARGETS tallymem_library EXPORT tallymem LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tallymem DESTINATION include)
install(EXPORT tallymem NAMESPACE tallymem:: FILE tallymemConfig.cmake DESTINATION lib/cmake/tallymem)
write_basic_package_version_file(tallymemConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tallymemConfigVersion.cmake DESTINATION lib/cmake/tallymem)
if(PROJECT_IS_TOP_LEVEL AND SKBUILD)
  # A copy for the module, which is then whole wherever it is put.
  install(TARGETS tallymem_library LIBRARY DESTINATION ${SKBUILD_PLATLIB_DIR}/tallymem)
endif()
