#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "report/report.h"

namespace tallymem::report {

/// Gathers what a report must say about its own blind spots, each thing once and the gravest first.
class Notes {
 public:
  void add_run(const trace::Run& run, const trace::SymbolTable& symbols);
  void add_process(const trace::Run& run, const Process& process, const trace::Dictionary& dictionary,
                   bool events_damaged);
  void merge(Notes& other);
  [[nodiscard]] std::vector<std::string> sentences() const;

 private:
  void add_lost_detail(const Process& process);
  void add_sites(const Process& process);
  void add_omissions(const trace::Omissions& omissions);

  enum class Weight { missing_events, unseen, detail, figure, names };
  using Weighed = std::set<std::pair<Weight, std::string>>;
  [[nodiscard]] Weighed on_lost_detail() const;

  Weighed notes_;
  /// Processes that used a GPU in a run that has ended, and have no known end themselves.
  std::set<int> cut_off_, running_;
  std::set<std::string> modules_without_lines_;
  /// By process id, of those that have lost any.
  std::multimap<int, LostDetail> lost_details_;
};

}  // namespace tallymem::report
