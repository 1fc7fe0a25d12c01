#pragma once

#include "ledger/course.h"
#include "ledger/ledger.h"

namespace tallymem::ledger {

/// Follows a ledger event by event, and keeps the course of each book.
class Timeline {
 public:
  /// The first parts of a course are one for each kind, and have the sites that have always been tiny.
  static constexpr std::uint32_t part_of(SiteId site) { return trace::kind_count + site; }

  /// The ledger must have had no event yet, and gets all through this.
  Timeline(Ledger& ledger, std::size_t max_points);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline() { ledger_.keep_journal(nullptr); }

  void apply(std::span<const trace::Event> events);

  [[nodiscard]] Course course_of(BookId book) const;

  /// Without their arenas and sites.
  [[nodiscard]] std::span<const Residence> censuses() const { return censuses_; }

 private:
  struct Track {
    Course course;
    Course::Point last;
    Bytes highest = 0;
    Bytes most_in_blocks = 0;
    bool has_changed = false;
  };

  /// What a site has, while that counts in its kind's part.
  struct Tiny {
    Amount amount;
    bool is_over = false;
  };

  void take(const Holder& charge);
  void note_census();
  void add_point(BookId id, const trace::Event& event);

  Ledger& ledger_;
  const State& state_ = ledger_.state();
  std::size_t max_points_;
  std::vector<Holder> journal_;
  std::vector<Track> tracks_;
  std::vector<Tiny> tiny_;
  std::vector<Residence> censuses_;
  bool is_tearing_down_ = false;
};

}  // namespace tallymem::ledger
