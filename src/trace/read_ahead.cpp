#include "trace/read_ahead.h"

#include <algorithm>
#include <system_error>

namespace tallymem::trace {
namespace {

// Batches grow, so that many short traces stay cheap and a long one starts few threads.
constexpr std::size_t min_batch_events = 1 << 10;
constexpr std::size_t max_batch_events = 1 << 15;

}  // namespace

std::size_t ReadAhead::fill_spare() {
  spare_.resize(std::clamp(2 * given_.size(), min_batch_events, has_spare_core_ ? max_batch_events : min_batch_events));
  std::size_t count = 0;
  for (Event& event : spare_) {
    if (!reader_.next(event)) break;
    ++count;
  }
  return count;
}

std::span<const Event> ReadAhead::next() {
  const std::size_t count = filling_.valid() ? filling_.get() : fill_spare();
  given_.swap(spare_);
  batch_bytes_ = reader_.bytes_read() - bytes_given_;
  bytes_given_ += batch_bytes_;
  const auto fill = [this] { return fill_spare(); };
  try {
    if (count == given_.size() && has_spare_core_) filling_ = std::async(std::launch::async, fill);
  } catch (const std::system_error&) {  // a limit or a sandbox allows no thread
    filling_ = std::async(std::launch::deferred, fill);
  }
  return {given_.data(), count};
}

}  // namespace tallymem::trace
