# Builds the targets with AddressSanitizer, UndefinedBehaviorSanitizer and the standard library's assertions.
# sanitize(TARGETS ... [FLAGS ...])
set(analysis_targets trace symbols run ledger checkpoints findings compact report share compare live cli tallymem)

function(sanitize)
  cmake_parse_arguments(PARSE_ARGV 0 with "" "" "TARGETS;FLAGS")
  set_target_properties(ledger PROPERTIES INTERFACE_LINK_OPTIONS "")
  foreach(target ${with_TARGETS})
    target_compile_options(${target} PRIVATE -fno-lto -gline-tables-only -fno-omit-frame-pointer
      -fsanitize=address,undefined -fno-sanitize-recover=all -Wno-deprecated-declarations ${with_FLAGS})
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endforeach()
endfunction()
