#include "compare/places.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

namespace tallymem::compare {
namespace {

/// The places of one function in order, the functions of one file, and all files.
using Function = std::vector<const Places::value_type*>;
using File = std::map<std::string, Function>;
using Files = std::map<std::string, File>;
using Matches = std::map<Place, Place>;

// What speaks for two places being the same.
constexpr int for_same_call = 2;
constexpr int for_same_size = 6;
constexpr int for_same_times = 1;
constexpr int for_same_shift = 3;

/// A function with more pairs of places than this is matched by position alone.
constexpr std::size_t max_pairs = 4'000'000;

Files by_file(const Places& places) {
  Files files;
  for (const auto& place : places) files[place.first.file][place.first.function].push_back(&place);
  return files;
}

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// First by how much of the path's end they share. One that was renamed keeps most of its functions.
std::pair<std::ptrdiff_t, std::size_t> likeness(const Files::value_type& a, const Files::value_type& b) {
  const std::size_t shared =
      std::ranges::count_if(a.second, [&](const auto& function) { return b.second.contains(function.first); });
  if (last_part(a.first) != last_part(b.first))
    return {0, 2 * shared > std::max(a.second.size(), b.second.size()) ? shared : 0};
  return {
      std::mismatch(a.first.rbegin(), a.first.rend(), b.first.rbegin(), b.first.rend()).first - a.first.rbegin() + 1,
      shared};
}

std::vector<std::pair<const File*, const File*>> pair_files(const Files& before, const Files& after) {
  struct Candidate {
    std::pair<std::ptrdiff_t, std::size_t> likeness;
    const File* before;
    const File* after;
  };
  std::vector<std::pair<const File*, const File*>> pairs;
  std::vector<Candidate> candidates;
  for (const auto& old : before) {
    if (const auto same = after.find(old.first); same != after.end()) {
      pairs.emplace_back(&old.second, &same->second);
      continue;
    }
    for (const auto& now : after) {
      if (before.contains(now.first)) continue;
      if (const auto found = likeness(old, now); found.first != 0 || found.second != 0)
        candidates.push_back({found, &old.second, &now.second});
    }
  }
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::likeness);
  std::set<const File*> taken;
  for (const auto& [likeness, old, now] : candidates) {
    if (taken.contains(old) || taken.contains(now)) continue;
    taken.insert({old, now});
    pairs.emplace_back(old, now);
  }
  return pairs;
}

/// 0 if they have no call in common. The sizes of sampled blocks are estimates.
int likeness(const Habits& a, const Habits& b) {
  int best = 0;
  for (const auto& [call, habit] : a.by_call) {
    const auto other = b.by_call.find(call);
    if (other == b.by_call.end()) continue;
    const bool is_same_size = habit.size != 0 && std::abs(habit.size - other->second.size) <= habit.size / 64;
    best = std::max(best, for_same_call + (is_same_size ? for_same_size : 0) +
                              (habit.times == other->second.times ? for_same_times : 0));
  }
  return best;
}

std::int64_t position_of(const Places::value_type* place) { return place->first.position; }

void match_by_position(const Function& before, const Function& after, Matches& matches) {
  for (const auto* old : before) {
    const auto now = std::ranges::lower_bound(after, position_of(old), {}, position_of);
    if (now != after.end() && position_of(*now) == position_of(old)) matches.emplace(old->first, (*now)->first);
  }
}

/// Edits keep the order of what they leave, and move neighbours by the same distance. So this is a longest common
/// subsequence, weighted by likeness.
void align(const Function& before, const Function& after, Matches& matches) {
  struct Cell {
    int score = 0;
    bool is_match = false;
    /// Of the last match on the best way here.
    std::int64_t shift = 0;
  };
  std::vector best(before.size() + 1, std::vector<Cell>(after.size() + 1));
  for (std::size_t row = 0; row < before.size(); ++row) {
    for (std::size_t column = 0; column < after.size(); ++column) {
      Cell cell =
          best[row][column + 1].score >= best[row + 1][column].score ? best[row][column + 1] : best[row + 1][column];
      cell.is_match = false;
      const std::int64_t shift = position_of(after[column]) - position_of(before[row]);
      const int alike = likeness(before[row]->second, after[column]->second);
      const int score = best[row][column].score + alike + (shift == best[row][column].shift ? for_same_shift : 0);
      best[row + 1][column + 1] = alike != 0 && score > cell.score ? Cell{score, true, shift} : cell;
    }
  }
  for (std::size_t row = before.size(), column = after.size(); row != 0 && column != 0;) {
    if (best[row][column].is_match) {
      matches.emplace(before[--row]->first, after[--column]->first);
    } else {
      --(best[row - 1][column].score >= best[row][column - 1].score ? row : column);
    }
  }
}

/// A statement that was moved past others is known by its size.
void match_moved(const Function& before, Function after, Matches& matches) {
  std::set<Place> taken;
  for (const auto* old : before) {
    if (const auto match = matches.find(old->first); match != matches.end()) taken.insert(match->second);
  }
  std::erase_if(after, [&](const auto* now) { return taken.contains(now->first); });
  for (const auto* old : before) {
    const auto now = std::ranges::find_if(
        after, [&](const auto* place) { return likeness(old->second, place->second) >= for_same_size; });
    if (now != after.end() && matches.emplace(old->first, (*now)->first).second) after.erase(now);
  }
}

void match_function(const Function& before, const Function& after, Matches& matches) {
  const std::string& build = before.front()->second.build_id;
  const bool is_same_code = !build.empty() && build == after.front()->second.build_id;
  // Sizes may have changed so that one looks like its neighbour, but nothing was added or taken away.
  const auto is_in_step = [&](const auto* old, const auto* now) {
    return position_of(now) - position_of(old) == position_of(after.front()) - position_of(before.front()) &&
           likeness(old->second, now->second) != 0;
  };
  if (is_same_code || before.size() * after.size() > max_pairs) return match_by_position(before, after, matches);
  if (std::ranges::equal(before, after, is_in_step)) {
    for (std::size_t index = 0; index < before.size(); ++index)
      matches.emplace(before[index]->first, after[index]->first);
    return;
  }
  align(before, after, matches);
  match_moved(before, after, matches);
}

}  // namespace

std::map<Place, Place> match_places(const Places& before, const Places& after) {
  Matches matches;
  const Files old_files = by_file(before);
  const Files new_files = by_file(after);
  for (const auto& [old, now] : pair_files(old_files, new_files)) {
    for (const auto& [name, function] : *old) {
      if (const auto same = now->find(name); same != now->end()) match_function(function, same->second, matches);
    }
  }
  return matches;
}

}  // namespace tallymem::compare
