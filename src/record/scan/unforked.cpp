#include "record/scan/unforked.h"

#include <utility>

#include "record/scan/bare_file.h"
#include "record/scan/inventory.h"

namespace tallymem::record::scan {
namespace {

/// The pages that devices use are mostly data. A table of pointers shows itself at its beginning.
constexpr std::size_t all_excerpts = 4 << 20, longest_excerpt = 1 << 20, shortest_excerpt = 256;

char* copies;

template <class Visit>
void for_each_unforked(Visit visit) {
  mappings::hidden().for_each(visit);
  devices::all().for_each([&](const Range& range) {
    if (range.is_pinned) visit(range);
  });
}

}  // namespace

void copy_excerpts(Snapshot& snapshot) {
  std::size_t count = 0;
  for_each_unforked([&](const Range& /*range*/) { ++count; });
  if (count == 0) return;
  const std::size_t each = std::min(all_excerpts / count / 8 * 8, longest_excerpt);
  copies = each >= shortest_excerpt ? map_array<char>(all_excerpts) : nullptr;
  // Through the kernel, which never waits for a device, and since a thread that runs on may unmap them.
  const BareFile memory("/proc/self/mem");
  bool is_whole = copies != nullptr && memory.is_open();
  std::size_t used = 0;
  for_each_unforked([&](const Range& range) {
    if (!is_whole || used + each > all_excerpts) return;
    const std::string_view got = memory.read({copies + used, std::min(range.bytes, each)}, range.start);
    used += (got.size() + 7) / 8 * 8;
    is_whole = snapshot.excerpts.push_back(
        {range.start, range.bytes, {reinterpret_cast<const std::uint64_t*>(got.data()), got.size() / 8}});
  });
  if (!is_whole) snapshot.doubt = trace::Hindrance::hidden_pages;
}

void drop_unforked(Snapshot& snapshot) {
  snapshot.excerpts.give_back();
  if (copies != nullptr) sys(SYS_munmap, std::exchange(copies, nullptr), all_excerpts);
}

}  // namespace tallymem::record::scan
