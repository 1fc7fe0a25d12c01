#include <algorithm>
#include <bit>
#include <mutex>

#include "record/core/dictionary.h"
#include "record/core/lane.h"
#include "record/nvtx/backend.h"

namespace tallymem::record::nvtx {

constinit std::atomic<bool> any_begun;

namespace {

// The parts of NVTX's interface for tools that are used here.
using Slot = void (**)();
struct Callbacks {
  std::size_t size;
  int (*slots_of)(int module, Slot** slots, unsigned* count);
};
struct Attributes {
  std::uint32_t before_message[8];
  std::int32_t message_type;
  const void* message;
};
constexpr unsigned callbacks_table = 1;
constexpr int core = 1, domains = 5;
constexpr std::int32_t ascii = 1, registered = 3;
/// What a push returns with no tool attached.
constexpr int untracked = -2;

/// Libraries mark their own calls, which are no steps of the program.
constexpr std::string_view library_domains[] = {"CCCL",  "CUB",   "Thrust", "NCCL",     "NVSHMEM",  "cuBLAS", "cublas",
                                                "cuDNN", "cuFFT", "cuFile", "cuSOLVER", "cuSPARSE", "TSL"};
constexpr char library_domain{};

using Name = Text<64>;
struct Range {
  std::atomic<std::uint64_t> hash;
  std::atomic<std::uint64_t> count;
  std::atomic<bool> is_named;
  Name name;
};

/// The first names to come have the places. Outer ranges begin before inner ones.
constexpr std::size_t max_ranges = 64;
constinit Range ranges[max_ranges]{};
std::atomic<std::uint64_t> changed;

/// "step 12" and "step 13" are one range, "step #".
Range* find_range(const char* message) {
  if (message == nullptr) return nullptr;
  Name name;
  for (const char* at = message; *at != '\0' && at - message < 256; ++at) {
    const bool is_digit = *at >= '0' && *at <= '9';
    if (!is_digit || !name.view().ends_with('#')) name << std::string_view(is_digit ? "#" : at, 1);
  }
  const std::uint64_t hash = hash_text(name.view()) | 1;
  for (std::size_t probe = 0; probe < max_ranges; ++probe) {
    Range& range = ranges[(hash / 2 + probe) % max_ranges];
    std::uint64_t found = range.hash.load(std::memory_order_relaxed);
    if (found == 0 && range.hash.compare_exchange_strong(found, hash)) {
      range.name = name;
      range.is_named = true;
      return &range;
    }
    if (found == hash) return &range;
  }
  return nullptr;
}

void begin(Range* range) {
  if (range == nullptr) return;
  range->count.fetch_add(1, std::memory_order_relaxed);
  const std::uint64_t bit = std::uint64_t{1} << (range - ranges);
  if ((changed.load(std::memory_order_relaxed) & bit) != 0) return;
  changed |= bit;
  any_begun = true;
}

void begin(const void* domain, const Attributes* attributes) {
  if (domain == &library_domain || attributes == nullptr) return;
  if (attributes->message_type == ascii) begin(find_range(static_cast<const char*>(attributes->message)));
  const auto index = (reinterpret_cast<std::uintptr_t>(attributes->message) - reinterpret_cast<std::uintptr_t>(ranges));
  if (attributes->message_type == registered && index < sizeof ranges) begin(&ranges[index / sizeof(Range)]);
}

/// Each returns what NVTX does with no tool: `Result` for a push, and 0 for a start.
template <long Result>
long with_text(const char* message) {
  begin(find_range(message));
  return Result;
}
template <long Result>
long in_domain(const void* domain, const Attributes* attributes) {
  begin(domain, attributes);
  return Result;
}
template <long Result>
long with_attributes(const Attributes* attributes) {
  return in_domain<Result>(nullptr, attributes);
}

const void* register_text(const void* domain, const char* message) {
  return domain == &library_domain ? nullptr : find_range(message);
}

const void* make_domain(const char* name) {
  const auto names_it = [name](std::string_view start) { return std::string_view(name).starts_with(start); };
  return name != nullptr && std::ranges::any_of(library_domains, names_it) ? &library_domain : nullptr;
}

template <class Function>
void fill(const Callbacks& callbacks, int module, unsigned index, Function* function) {
  Slot* slots = nullptr;
  unsigned count = 0;
  if (callbacks.slots_of(module, &slots, &count) != 0 && index < count && slots[index] != nullptr) {
    *slots[index] = reinterpret_cast<void (*)()>(function);
  }
}

}  // namespace

void begin_range(const char* name) { begin(find_range(name)); }

int attach(const void* (*table_of)(unsigned)) {
  const auto* callbacks = static_cast<const Callbacks*>(table_of(callbacks_table));
  if (callbacks == nullptr || callbacks->size < sizeof *callbacks) return 0;
  fill(*callbacks, core, 4, with_attributes<0>);
  fill(*callbacks, core, 5, with_text<0>);
  fill(*callbacks, core, 8, with_attributes<untracked>);
  fill(*callbacks, core, 9, with_text<untracked>);
  fill(*callbacks, domains, 2, in_domain<0>);
  fill(*callbacks, domains, 4, in_domain<untracked>);
  fill(*callbacks, domains, 10, register_text);
  fill(*callbacks, domains, 12, make_domain);
  return 1;
}

void write_changed_counts(Writer& writer) {
  any_begun = false;
  for (std::uint64_t left = changed.exchange(0); left != 0; left &= left - 1) {
    const Range& range = ranges[std::countr_zero(left)];
    if (!range.is_named) continue;
    const auto name = static_cast<std::uint64_t>(dictionary.name(range.name.view()));
    writer.write(trace::Mark{{.time = now()}, trace::Milestone::range, name << trace::range_name_shift | range.count});
  }
}

void forget_parent() {
  changed = 0;
  for (Range& range : ranges) range.count = 0;
}

}  // namespace tallymem::record::nvtx
