#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "trace/format.h"

namespace tallymem::run {

/// The folder that has this program in its `bin`, wherever it has been moved.
std::filesystem::path installation();

/// Throws `Error` if it is not there.
std::filesystem::path find_recorder();

/// Ours, as "NAME=value".
std::vector<std::string> own_environment();

/// Adds what makes a program load the recorder and write into `run`. Throws `Error`.
void add_recorder(std::vector<std::string>& environment, const std::filesystem::path& recorder,
                  const std::filesystem::path& run, trace::HostMode host);

}  // namespace tallymem::run
