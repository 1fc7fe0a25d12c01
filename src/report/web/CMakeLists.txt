# Joins the page's files and D3 into one, which html.cpp embeds.
function(read_joined variable)
  set(joined "")
  foreach(name ${ARGN})
    file(READ ${name} text)
    string(APPEND joined "${text}\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

read_joined(page_style page.css)
read_joined(page_library ${D3_JS})
read_joined(page_script
  elements.js books.js bands.js choices.js plot.js steering.js timeline.js findings.js balance.js flame.js pool.js main.js)
set(shell ${CMAKE_CURRENT_BINARY_DIR}/shell.html)
configure_file(shell.html ${shell} @ONLY)
set_source_files_properties(../html.cpp TARGET_DIRECTORY report PROPERTIES
  OBJECT_DEPENDS ${shell} COMPILE_DEFINITIONS TALLYMEM_PAGE_SHELL="${shell}")
