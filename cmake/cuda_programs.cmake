# add_cuda_program(NAME SOURCE [FLAG...]), with the static runtime, and PTX that the driver compiles for any GPU.
# The flag LIBTALLYMEM links the library, which is still found if the build's folder is moved.
function(add_cuda_program name source)
  set(flags ${ARGN})
  if(LIBTALLYMEM IN_LIST flags)
    list(REMOVE_ITEM flags LIBTALLYMEM)
    file(RELATIVE_PATH to_library ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR}/lib)
    list(APPEND flags -I${PROJECT_SOURCE_DIR}/include -L${PROJECT_BINARY_DIR}/lib -ltallymem
                      -Xlinker -rpath,$ORIGIN/${to_library})
    if(TALLYMEM_WERROR)
      list(APPEND flags --Werror=all-warnings)
    endif()
    set(library tallymem_library)
  endif()
  add_custom_command(OUTPUT ${name}
    COMMAND ${cuda_compiler} -std=c++20 -O2 -g -Wno-deprecated-declarations -Wno-deprecated-gpu-targets
            -L${cuda_folder}/lib64/stubs -MD -MF ${name}.d ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name} ${flags}
    DEPENDS ${source} DEPFILE ${name}.d VERBATIM)
  if(TALLYMEM_GPU_TESTS OR CMAKE_CURRENT_SOURCE_DIR STREQUAL ${PROJECT_SOURCE_DIR}/examples)
    set(when ALL)
  endif()
  add_custom_target(${name}_program ${when} DEPENDS ${name} ${library})
endfunction()
