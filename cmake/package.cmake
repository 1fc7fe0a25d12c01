# What an installed folder has beside the command and the recorder.

# Before glibc 2.34, these are libraries of their own.
target_link_libraries(trace PUBLIC pthread ${CMAKE_DL_LIBS})

if(TALLYMEM_PORTABLE)
  # elfutils is under the LGPL, so it stays a library that can be replaced. It has a folder of its own because the
  # recorder's may be put in the program's LD_LIBRARY_PATH.
  foreach(name libdw.so.1 libelf.so.1 libz.so.1 libzstd.so.1 liblzma.so.5 libbz2.so.1.0)
    file(REAL_PATH ${TALLYMEM_TOOLCHAIN}/lib/${name} library)
    install(PROGRAMS ${library} DESTINATION lib/tallymem/elfutils RENAME ${name})
  endforeach()
  # An RPATH, unlike a RUNPATH, comes before the LD_LIBRARY_PATH that the user has set for the program.
  target_link_options(tallymem PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(tallymem PROPERTIES INSTALL_RPATH $ORIGIN/../lib/tallymem/elfutils BUILD_WITH_INSTALL_RPATH ON)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tallymem)
  file(CREATE_LINK ${TALLYMEM_TOOLCHAIN}/lib ${PROJECT_BINARY_DIR}/lib/tallymem/elfutils SYMBOLIC)
endif()

if(TALLYMEM_PORTABLE OR SKBUILD)
  include(cmake/notices.cmake)
endif()
