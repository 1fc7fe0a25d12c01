// Telling which line of one build is which line of another.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace tallymem::compare {

/// A line of source, or without debug information an offset in a module.
struct Place {
  std::string file;
  std::string function;
  std::int64_t position = 0;
  friend auto operator<=>(const Place&, const Place&) = default;
};

/// What is done at a place, over the whole run.
struct Habits {
  struct Habit {
    /// Of one allocation, typically.
    std::int64_t size = 0;
    std::int64_t times = 0;
  };
  /// By the call and what it makes.
  std::map<std::string, Habit> by_call;
  /// Two places with the same one, if it is not empty, are in the same code.
  std::string build_id;
};

using Places = std::map<Place, Habits>;

/// For each place before, the one that it has become, if any.
std::map<Place, Place> match_places(const Places& before, const Places& after);

}  // namespace tallymem::compare
