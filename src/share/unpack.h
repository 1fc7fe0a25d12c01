#pragma once

#include <vector>

#include "share/container.h"
#include "share/names.h"
#include "trace/folder.h"

namespace tallymem::share {

struct Unpacked {
  std::string id;
  std::vector<trace::Run> runs;
};

/// Writes the runs of a shared file under `folder`, which must be empty. Throws `Error`.
Unpacked unpack(const std::filesystem::path& file, const std::filesystem::path& folder, const Advance& advance);

/// Puts the real names into a run that was unpacked, and into its files. Throws `Error`.
void restore(trace::Run& run, const Names& names);

}  // namespace tallymem::share
