// Work for a compiler: standard containers and algorithms, instantiated for TYPES types.
#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#ifndef TYPES
#define TYPES 2
#endif

template <int Tag>
struct Key {
  int value;
  auto operator<=>(const Key&) const = default;
};

template <int Tag>
int commonest(const std::vector<int>& values) {
  std::map<Key<Tag>, int> counts;
  for (const int value : values) ++counts[{value % (Tag + 2)}];
  std::vector<std::pair<int, Key<Tag>>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [key, count] : counts) ranked.emplace_back(count, key);
  std::sort(ranked.begin(), ranked.end());
  return ranked.back().second.value;
}

int sum_of_commonest(const std::vector<int>& values) {
  return [&]<int... Tags>(std::integer_sequence<int, Tags...>) {
    return (commonest<Tags>(values) + ...);
  }(std::make_integer_sequence<int, TYPES>());
}
