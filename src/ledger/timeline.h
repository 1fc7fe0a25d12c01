#pragma once

#include "ledger/course.h"
#include "ledger/ledger.h"

namespace tallymem::ledger {

/// All that a timeline knows.
struct Courses {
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

  /// By book, and by site.
  std::vector<Track> tracks;
  std::vector<Tiny> tiny;
  std::vector<Residence> censuses;
  bool is_tearing_down = false;
};

/// Follows a ledger event by event, and keeps the course of each book.
class Timeline {
 public:
  /// The first parts of a course are one for each kind, and have the sites that have always been tiny.
  static constexpr std::uint32_t part_of(SiteId site) { return trace::kind_count + site; }

  /// The ledger must have had no event but those that made `so_far`, and gets all further ones through this.
  Timeline(Ledger& ledger, std::size_t max_points, Courses so_far = {});
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline() { ledger_.keep_journal(nullptr); }

  void apply(std::span<const trace::Event> events);

  /// From now on, the heap's slight ups and downs make only one point in a millisecond. That saves a third of the work.
  void pass_over_ripples() { passes_over_ripples_ = true; }

  [[nodiscard]] Course course_of(BookId book) const;

  /// Without their arenas and sites.
  [[nodiscard]] std::span<const Residence> censuses() const { return censuses_; }

  /// Thinned out, with only the censuses that are still needed.
  [[nodiscard]] Courses take_courses() &&;

 private:
  using Track = Courses::Track;
  using Tiny = Courses::Tiny;

  void take(const Holder& charge);
  void note_census();
  [[nodiscard]] bool is_ripple(const trace::Event& event) const;
  void add_point(BookId id, const trace::Event& event);

  Ledger& ledger_;
  const State& state_ = ledger_.state();
  std::size_t max_points_;
  std::vector<Holder> journal_;
  std::vector<Track> tracks_;
  std::vector<Tiny> tiny_;
  std::vector<Residence> censuses_;
  bool is_tearing_down_ = false;
  bool passes_over_ripples_ = false;
};

}  // namespace tallymem::ledger
