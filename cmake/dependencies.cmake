find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tsl-robin-map REQUIRED)

# Only the driver's headers are needed, from CUDA 13 on. Where there is no such toolkit, `make` fetches them.
find_program(NVCC nvcc HINTS /usr/local/cuda/bin)
cmake_path(GET NVCC PARENT_PATH nvcc_folder)
foreach(folder ${CUDA_HEADERS} ${PROJECT_SOURCE_DIR}/build/deps/nvidia/cu13/include ${nvcc_folder}/../include)
  if(NOT cuda_headers AND EXISTS ${folder}/cudaTypedefs.h)
    file(STRINGS ${folder}/cuda.h cuda_is_recent REGEX "^#define CUDA_VERSION 1[3-9]...")
    if(cuda_is_recent)
      set(cuda_headers ${folder})
    endif()
  endif()
endforeach()
if(NOT cuda_headers)
  message(FATAL_ERROR "No cuda.h of CUDA 13 or later. Run `make`, which fetches it, or set -DCUDA_HEADERS=FOLDER.")
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_headers})

find_path(OPENCL_HEADERS CL/cl_ext.h REQUIRED)
add_library(opencl_headers INTERFACE)
target_include_directories(opencl_headers SYSTEM INTERFACE ${OPENCL_HEADERS})
target_compile_definitions(opencl_headers INTERFACE
  CL_TARGET_OPENCL_VERSION=300 CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS)

# Linked statically, so that an installed folder runs where these are missing.
add_library(elfutils INTERFACE)
foreach(name dw elf z zstd lzma bz2)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  target_link_libraries(elfutils INTERFACE ${STATIC_${name}})
endforeach()

find_path(ZSTD_HEADERS zstd.h REQUIRED)
add_library(zstd INTERFACE)
target_include_directories(zstd SYSTEM INTERFACE ${ZSTD_HEADERS})
target_link_libraries(zstd INTERFACE ${STATIC_zstd})

# D3 5, which the HTML page embeds: Debian's node-d3, or conda-forge's d3.
find_file(D3_JS d3.min.js PATH_SUFFIXES share/nodejs/d3/dist lib/node_modules/d3/dist REQUIRED)

# The programs that test and time a real GPU are built where nvcc is that of those headers.
if(NVCC AND cuda_headers STREQUAL "${nvcc_folder}/../include")
  set(cuda_compiler ${NVCC})
  cmake_path(GET nvcc_folder PARENT_PATH cuda_folder)
endif()

# add_cuda_program(NAME SOURCE [FLAG...]), with the static runtime, and PTX that the driver compiles for any GPU.
function(add_cuda_program name source)
  add_custom_command(OUTPUT ${name}
    COMMAND ${cuda_compiler} -std=c++20 -O2 -g -Wno-deprecated-declarations -Wno-deprecated-gpu-targets
            -L${cuda_folder}/lib64/stubs -MD -MF ${name}.d ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name} ${ARGN}
    DEPENDS ${source} DEPFILE ${name}.d VERBATIM)
  add_custom_target(${name}_program ALL DEPENDS ${name})
endfunction()
