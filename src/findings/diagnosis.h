#pragma once

#include <map>
#include <tuple>

#include "findings/finding.h"

namespace tallymem::findings {

/// Runs every rule on each process, and keeps one finding for each kind, space, owner and site.
class Diagnosis {
 public:
  void examine(const Subject& subject, std::size_t process);

  /// Problems first, then by size.
  [[nodiscard]] std::vector<Finding> findings() const;

 private:
  std::map<std::tuple<std::string, trace::Space, std::string, Origin::Identity>, Finding> merged_;
};

}  // namespace tallymem::findings
