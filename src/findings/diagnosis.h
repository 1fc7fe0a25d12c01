#pragma once

#include <map>
#include <tuple>

#include "findings/forecast.h"
#include "findings/ranks.h"

namespace tallymem::findings {

/// What every rule has found in one process.
struct Examination {
  std::vector<Finding> findings;
  Footprint footprint;
};

/// Needs nothing but the subject, so processes can be examined side by side.
Examination examine(Subject subject, Whereabouts where = {});

/// Keeps one finding for each kind, space, owner and site, and adds what shows only across processes.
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
    std::size_t worst_process = 0;
    std::map<std::size_t, Bytes> by_process;
  };
  using Table = std::map<std::tuple<std::string, trace::Space, std::string, FrameIdentity>, Merged>;

  static void merge(Table& table, Finding finding, std::size_t process);

  Table merged_;
  std::vector<Footprint> processes_;
  std::vector<Piled> piled_;
};

}  // namespace tallymem::findings
