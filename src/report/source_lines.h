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

  explicit SourceLines(const Report& report);

  /// Nothing unless all runs are the user's own or the frame's file lies in the source folder, and that file is named
  /// as source is, can be read and has that line.
  std::optional<Excerpt> around(const trace::SourceFrame& frame, const Run& run);

  /// Whether a place has had none because a run may be a stranger's.
  [[nodiscard]] bool has_withheld() const { return has_withheld_; }

 private:
  std::filesystem::path allowed_;
  /// Of all runs, since a finding or a frame on the page may stand for several.
  bool are_own_;
  bool has_withheld_ = false;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace tallymem::report
