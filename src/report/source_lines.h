#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/report.h"

namespace tallymem::report {

/// The lines around places in the program, from its files on this machine.
class SourceLines {
 public:
  struct Excerpt {
    int first_line = 0;
    std::vector<std::string> lines;
    /// The file was written after the run began, so these may be other lines than those that ran.
    bool is_newer = false;
  };

  /// Nothing unless the frame's file is named as source is, can be read and has that line.
  std::optional<Excerpt> around(const trace::SourceFrame& frame, const Run& run);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace tallymem::report
