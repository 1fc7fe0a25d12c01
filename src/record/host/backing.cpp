#include "record/host/backing.h"

#include <algorithm>

#include "record/route/loaded_module.h"
#include "trace/format.h"

namespace tallymem::record::host::backing {

constinit std::atomic<std::uint32_t> sizes_noted{};

namespace {

constexpr std::string_view cpu_runtimes[] = {"libpocl", "libintelocl", "libcpu_device"};

/// A smaller block cannot be told from the runtime's bookkeeping.
constexpr std::size_t least_bytes = trace::page_bytes;

/// What a runtime may add to align a buffer: a little, or a huge page if the buffer is larger than that.
constexpr std::size_t huge_page = 2 << 20;
constexpr std::size_t padding(std::size_t bytes) {
  return 2 * trace::page_bytes + (bytes >= huge_page ? huge_page : 0);
}

std::atomic<std::size_t> sizes[256];
constinit thread_local std::size_t in_the_making;

}  // namespace

Expected::Expected(std::size_t bytes) {
  in_the_making = bytes;
  if (bytes >= least_bytes && std::ranges::none_of(sizes, [bytes](std::size_t size) { return size == bytes; }))
    sizes[sizes_noted++ % std::size(sizes)] = bytes;
}

Expected::~Expected() { in_the_making = 0; }

bool matches(std::size_t bytes, std::uintptr_t caller) {
  const auto fits = [bytes](std::size_t size) { return size != 0 && bytes - size <= padding(size); };
  if (bytes < least_bytes) return false;
  if (fits(in_the_making)) return true;
  const auto module = std::ranges::any_of(sizes, fits) ? LoadedModule::at(caller) : std::nullopt;
  return module && std::ranges::any_of(cpu_runtimes, [&](auto name) { return module->soname().starts_with(name); });
}

}  // namespace tallymem::record::host::backing
