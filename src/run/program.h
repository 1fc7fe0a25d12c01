#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "trace/error.h"

namespace tallymem::run {

/// The program cannot be started. `status` is what a shell would exit with.
class StartError : public Error {
 public:
  StartError(const std::string& program, int error);
  int status;
};

struct Program {
  std::filesystem::path path;
  /// False if loading the recorder into it would fail, or make it fail.
  bool takes_recorder = true;
  /// On what will not be seen, and how to see it.
  std::vector<std::string> notes;
};

/// Finds a command's program as a shell would, and looks at what kind it is. Throws `StartError`.
Program find_program(std::span<const std::string> command, const std::filesystem::path& installation);

}  // namespace tallymem::run
