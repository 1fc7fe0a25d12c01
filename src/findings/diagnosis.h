#pragma once

#include <map>
#include <tuple>

#include "findings/forecast.h"
#include "findings/ranks.h"

namespace tallymem::findings {

/// There is one finding for each kind, space, owner and site.
using Key = std::tuple<std::string, trace::Space, std::string, FrameIdentity>;
inline Key key_of(const Finding& finding) {
  return {finding.kind, finding.space, finding.owner, finding.origin.identity().second};
}

/// What every rule has found in one process.
struct Examination {
  std::vector<Finding> findings;
  Footprint footprint;
};

/// Needs nothing but the subject, so processes can be examined side by side.
Examination examine(Subject subject, Whereabouts where = {});

/// Keeps one finding for each key, and adds what shows only across processes.
class Diagnosis {
 public:
  /// Processes are numbered from 0 as they are added.
  void add(Examination examination);

  /// Problems first: crashes and failed requests, and then the rest by size.
  [[nodiscard]] std::vector<Finding> findings() const;

  [[nodiscard]] std::optional<OddRank> odd_peak() const { return find_odd_peak(processes_); }

 private:
  struct Merged {
    Finding worst;
    std::map<std::size_t, Bytes> by_process;
  };
  using Table = std::map<Key, Merged>;

  static void merge(Table& table, Finding finding, std::size_t process);

  Table merged_;
  std::vector<Footprint> processes_;
  std::vector<Piled> piled_;
};

}  // namespace tallymem::findings
