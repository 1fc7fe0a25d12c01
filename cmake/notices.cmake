# Installs the notices of the code that tallymem is built from, as the packages give them, in a folder for each.
set(notices share/doc/tallymem/notices)

# The licence of NVIDIA's headers is the comment with which they start.
file(READ ${cuda_headers}/cuda.h header LIMIT 8192)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} cuda_notice)
file(WRITE ${PROJECT_BINARY_DIR}/cuda-notice "${cuda_notice}*/\n")
install(FILES ${PROJECT_BINARY_DIR}/cuda-notice DESTINATION ${notices}/cuda-headers RENAME LICENSE)

foreach(module ${d3_modules})
  install(FILES ${D3_MODULES}/${module}/LICENSE DESTINATION ${notices}/d3/${module})
endforeach()

if(NOT TALLYMEM_PORTABLE)
  # Such a build is for the machine that made it. Debian and Ubuntu keep the notices here.
  file(GLOB packages RELATIVE /usr/share/doc /usr/share/doc/node-d3* /usr/share/doc/gcc-*-base)
  foreach(package ${packages} ${debian_packages})
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${notices}/${package} OPTIONAL)
  endforeach()
  return()
endif()

# Sets `info` to the folder that has a package's licences and recipe, and `version`.
function(find_conda_package package)
  file(GLOB record ${TALLYMEM_TOOLCHAIN}/conda-meta/${package}-[0-9]*.json)
  file(READ ${record} record)
  string(JSON folder GET "${record}" extracted_package_dir)
  string(JSON version GET "${record}" version)
  if(NOT EXISTS ${folder}/info/licenses)
    message(FATAL_ERROR "micromamba's cache has lost the licence of ${package}. Remove ${TALLYMEM_TOOLCHAIN} and build again.")
  endif()
  set(info ${folder}/info PARENT_SCOPE)
  set(version ${version} PARENT_SCOPE)
endfunction()

set(versions "")
foreach(package bzip2 cli11 d3 elfutils fmt liblzma libzlib nlohmann_json opencl-headers tsl_robin_map zstd)
  find_conda_package(${package})
  install(DIRECTORY ${info}/licenses/ DESTINATION ${notices}/${package})
  string(APPEND versions "    ${package} ${version}\n")
endforeach()

# The LGPL and GCC's exception are both additions to the GPL, whose text neither package has.
find_conda_package(binutils_impl_linux-64)
foreach(package elfutils gcc)
  install(FILES ${info}/licenses/COPYING3 DESTINATION ${notices}/${package} RENAME COPYING-GPLV3)
endforeach()
install(FILES ${TALLYMEM_TOOLCHAIN}/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION DESTINATION ${notices}/gcc)

find_conda_package(elfutils)
install(DIRECTORY ${info}/recipe DESTINATION ${notices}/elfutils PATTERN rendered_recipe.yaml EXCLUDE)
configure_file(cmake/notices.txt.in notices.txt @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/notices.txt DESTINATION ${notices} RENAME README)
