#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "trace/folder.h"

namespace tallymem::share {
class Scratch;
}

namespace tallymem::cli {

/// The runs in trace folders and shared files. They can be read for as long as this lives.
class Sources {
 public:
  /// `names` is the file that maps a shared file's stand-ins back, or empty. Throws `Error`.
  explicit Sources(std::span<const std::filesystem::path> paths, const std::filesystem::path& names = {});

  [[nodiscard]] std::span<const trace::Run> runs() const { return runs_; }

 private:
  std::vector<std::shared_ptr<share::Scratch>> unpacked_;
  std::vector<trace::Run> runs_;
};

}  // namespace tallymem::cli
