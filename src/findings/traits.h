// All that the rules can tell from the user's text, apart from whether two texts are equal. `share` chooses stand-ins
// that have the same traits, so a rule that asks something new of a frame or a range must add its question here.
#pragma once

#include <fmt/format.h>

#include "findings/owner.h"
#include "findings/script_code.h"
#include "findings/steps.h"

namespace tallymem::findings {

inline std::string traits_of(const trace::SourceFrame& frame) {
  std::string traits = nearness_to_landmarks(frame) + release_hint(frame);
  for (const std::optional<Library>& library : {library_of(frame), linked_library_of(frame)})
    traits += library ? fmt::format("({} {})", library->name, static_cast<int>(library->is)) : "()";
  const bool is_library = is_shared_library(frame.module);
  for (const bool is_so :
       {is_library, is_library && is_named_by_package(frame.module),
        is_library && is_cupys(unlisted_library_name(frame.module)), is_installed_program(frame.module),
        is_foreign(frame), is_entry(frame), is_launch_stub(frame), is_loader(frame), runs_backward(frame),
        is_julias_top_level(frame), hands_out_memory(frame), scratch_of(frame) != nullptr})
    traits += is_so ? 'y' : 'n';
  return fmt::format("{} {} {}", traits, static_cast<int>(language_of(frame)), static_cast<int>(author_of(frame)));
}

inline std::string traits_of_range(const std::string& name) {
  return fmt::format("{} {}", is_named_as_step(name), is_step_call(name));
}

}  // namespace tallymem::findings
