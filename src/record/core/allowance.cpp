#include "record/core/allowance.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "record/core/image.h"
#include "record/core/sys.h"

namespace tallymem::record {
namespace {

constinit trace::Allowance own;
constinit trace::Allowance* shared = nullptr;

bool is_on_this_host(const trace::Allowance& page) {
  char room[sizeof page.boot_id] = {};
  const std::string_view id = File(trace::boot_id_path, O_RDONLY).read(room).substr(0, 36);
  return id.empty() || page.boot_id[0] == '\0' || id == std::string_view(page.boot_id, id.size());
}

}  // namespace

bool join_allowance(std::string_view run_folder) {
  if (shared != nullptr) return true;
  // Not on the stack, which may be small. One thread at a time starts an image.
  static constinit Path path;
  path.clear();
  path << run_folder << "/" << trace::allowance_file;
  const File file(path.c_str(), O_RDWR);
  const bool is_whole =
      file.read_at(0, std::as_writable_bytes(std::span(&own, 1))) && own.magic == trace::allowance_magic;
  if (is_whole && is_on_this_host(own)) {
    const long address = file.map_new(0, trace::page_bytes, trace::page_bytes);
    if (address >= 0 && sys(SYS_madvise, address, trace::page_bytes, MADV_DOFORK) == 0) {
      shared = reinterpret_cast<trace::Allowance*>(address);
      return true;
    }
  }
  own = {.limit = is_whole ? own.limit : trace::default_max_trace};
  return false;
}

trace::Allowance& allowance() { return shared != nullptr ? *shared : own; }

void record_loss(trace::Nanoseconds time) {
  const std::atomic_ref first(image.header->first_lost), last(image.header->last_lost);
  trace::Nanoseconds known = last.load(std::memory_order_relaxed);
  if (time < known + trace::loss_grain) return;
  trace::Nanoseconds none = 0;
  first.compare_exchange_strong(none, time);
  while (known < time && !last.compare_exchange_weak(known, time)) {
  }
}

}  // namespace tallymem::record
