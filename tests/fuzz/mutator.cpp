// Changes a bundle by whole records, fields and JSON values, since a byte more or less spoils all that follows it.
#include <algorithm>
#include <cstring>
#include <random>

#include "bundle.h"
#include "trace/records.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace tallymem::fuzz {
namespace {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }

  void change(Bundle& bundle) {
    Part& part = bundle.parts[below(bundle.parts.size())];
    switch (below(32)) {
      case 0:
      case 1:
      case 2:
        bundle.choices.resize(8);
        bundle.choices[below(8)] = static_cast<char>(random_());
        return;
      case 3:
        return rearrange(bundle.parts);
      case 4:
        return change_freely(part.name);
      case 5:
        return change_freely(part.bytes);
      default:
        return change(below(2) == 0 ? part : richer(bundle.parts, part));
    }
  }

 private:
  /// Most of the code is behind these two forms.
  Part& richer(std::vector<Part>& parts, Part& otherwise) {
    Part* chosen = &otherwise;
    std::size_t seen = 0;
    for (Part& part : parts) {
      if (part.form() != Part::events && part.form() != Part::ledger) continue;
      seen += part.bytes.size() + 1;
      if (below(seen) <= part.bytes.size()) chosen = &part;
    }
    return *chosen;
  }

  void change(Part& part) {
    if (part.form() == Part::json) return change_value(part.bytes);
    if (part.form() == Part::ledger) return change_number(part.bytes);
    if (part.form() == Part::header) return change_field(part.bytes, part.bytes);
    if (part.form() != Part::events && part.form() != Part::entries) return change_freely(part.bytes);
    std::vector<std::string> records = records_in(part.bytes);
    if (records.empty()) records.emplace_back(sizeof(trace::Head), '\0');
    change(records, part.form() == Part::events ? trace::Type::acquire : trace::Type::name);
    part.bytes.clear();
    for (const std::string& record : records) part.bytes += record;
  }

  void change(std::vector<std::string>& records, trace::Type first_type) {
    const std::size_t at = below(records.size());
    const std::string other = records[below(records.size())];
    const std::size_t way = below(8);
    if (way == 0) return rearrange(records);
    if (way == 1) return repeat(records, at);
    if (way == 2) {
      std::string made = other;
      made.resize(std::max(made.size(), sizeof(trace::Acquire)));
      const trace::Head head{static_cast<trace::Type>(static_cast<std::size_t>(first_type) + below(16)), 0,
                             static_cast<std::uint16_t>(made.size()), 0, below(1 << 20)};
      std::memcpy(made.data(), &head, sizeof head);
      records.insert(records.begin() + static_cast<std::ptrdiff_t>(at), made);
      return;
    }
    change_field(records[at], other);
  }

  /// With other keys each time, or the same: a pile or a loop.
  void repeat(std::vector<std::string>& records, std::size_t at) {
    const std::size_t length = 1 + below(std::min<std::size_t>(records.size() - at, 6));
    const std::uint64_t stride = below(2) << 24;
    for (std::size_t left = length * (1 + below(40)); left != 0; --left, ++at) {
      std::string copy = records[at];
      const std::size_t key = sizeof(trace::Head);
      if (copy.size() > key) put(copy, key, word_at(copy, key) + stride, 8);
      records.insert(records.begin() + static_cast<std::ptrdiff_t>(at + length), copy);
    }
  }

  template <class Item>
  void rearrange(std::vector<Item>& items) {
    const auto any = [&] { return items.begin() + static_cast<std::ptrdiff_t>(below(items.size())); };
    const std::size_t way = below(3);
    if (way == 0) std::iter_swap(any(), any());
    if (way == 1) items.insert(any(), Item(*any()));
    if (way == 2 && items.size() > 1) items.erase(any());
  }

  static std::uint64_t word_at(std::string_view bytes, std::size_t at) {
    return at < bytes.size() ? trace::decode<std::uint64_t>(bytes.substr(at)) : 0;
  }

  static void put(std::string& bytes, std::size_t at, std::uint64_t value, std::size_t width) {
    std::memcpy(&bytes[at], &value, std::min(width, bytes.size() - at));
  }

  std::uint64_t odd_number() {
    const std::uint64_t power = std::uint64_t{1} << below(64);
    const std::uint64_t numbers[] = {0, below(4), below(64), power, power - 1, -power, ~std::uint64_t{0}, 1ULL << 52};
    return numbers[below(std::size(numbers))];
  }

  void change_field(std::string& bytes, std::string_view other) {
    if (bytes.empty()) return;
    if (below(4) == 0) {
      LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), bytes.size(), bytes.size());
      return;
    }
    const std::size_t width = std::size_t{1} << std::min<std::size_t>(below(5), 3);
    const std::size_t at = below(bytes.size()) / width * width;
    put(bytes, at, below(3) == 0 ? word_at(other, below(2) == 0 ? at : below(8) * 8) : odd_number(), width);
  }

  /// A saved ledger is nothing but numbers of 7 bits a byte.
  void change_number(std::string& bytes) {
    if (bytes.empty() || below(16) == 0) return change_freely(bytes);
    const auto goes_on = [&](std::size_t at) { return (bytes[at] & 0x80) != 0; };
    // By their last bytes, so that a short one is as likely as a long one.
    std::size_t last = below(bytes.size());
    for (int tries = 8; tries != 0 && goes_on(last); --tries) last = below(bytes.size());
    std::size_t first = last;
    while (first != 0 && goes_on(first - 1)) --first;
    std::uint64_t number = below(3) == 0 ? (bytes[first] & 0x7f) + below(5) - 2 : below(8) == 0 ? ~0U : odd_number();
    std::string stored;
    for (; number >= 0x80; number >>= 7) stored.push_back(static_cast<char>(number | 0x80));
    bytes.replace(first, last + 1 - first, stored + static_cast<char>(number));
  }

  /// Any value that has no others within it.
  void change_value(std::string& text) {
    constexpr const char* words[] = {"null", "[]", "{}", "\"\"", "1e300", "-1.5", "true", "\"\\u001b[2J\\u009b\\n\""};
    const std::size_t before = text.find_first_of(":[,", below(text.size() + 1));
    if (before == std::string::npos) return change_freely(text);
    const std::size_t length = text.find_first_of(":[]{},", before + 1) - before - 1;
    std::string value = text.substr(before + 1, length);
    if (below(4) == 0) {
      value = words[below(std::size(words))];
    } else if (value.find('"') != std::string::npos) {
      change_freely(value);
    } else {
      value = below(2) == 0 ? std::to_string(odd_number()) : std::to_string(static_cast<std::int64_t>(odd_number()));
    }
    text.replace(before + 1, length, value);
  }

  static void change_freely(std::string& bytes) {
    const std::size_t size = bytes.size();
    bytes.resize(size + 64);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  }

  std::mt19937_64 random_;
};

}  // namespace
}  // namespace tallymem::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  tallymem::fuzz::Mutator mutator(seed);
  tallymem::fuzz::Bundle bundle({reinterpret_cast<const char*>(data), size});
  if (bundle.parts.empty()) return LLVMFuzzerMutate(data, size, max_size);
  for (std::size_t left = 1 + mutator.below(3); left != 0; --left) mutator.change(bundle);
  return bundle.bytes().copy(reinterpret_cast<char*>(data), max_size);
}
