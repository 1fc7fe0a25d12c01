#include "compact/compactor.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <numeric>
#include <set>

#include "compact/fold.h"
#include "compact/removal.h"
#include "ledger/level.h"
#include "trace/event_reader.h"

namespace tallymem::compact {
namespace {

namespace fs = std::filesystem;
using trace::Allowance;

/// A release is flagged only after its call, so the newest events are left alone however little room there is.
constexpr trace::Nanoseconds youngest = 2'000'000;

/// With a horizon if anything may still write to it. A process that is out of sight may, until it has exited.
trace::Image as_it_may_grow(const trace::Run& run, const trace::Image& image) {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  trace::Image current = trace::read_image(image.folder).value_or(image);
  if (!has_ended(run, image)) current.horizon = now.count() - youngest;
  return current;
}

/// Its events are about to go, so it must outlast even the host.
bool write_through(const fs::path& path, std::string_view bytes) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return false;
  const bool is_written =
      write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes) && fdatasync(descriptor) == 0;
  return close(descriptor) == 0 && is_written;
}

/// Gives how much it freed, less what the checkpoint grew by.
std::int64_t store(const fs::path& image, Fold folded, Allowance& allowance) {
  const fs::path path = image / trace::checkpoint_file, draft = image.parent_path() / trace::unfinished_entry;
  const std::string bytes = ledger::file_bytes(std::exchange(folded.checkpoint, {}));
  const std::uint64_t size = trace::in_pages(bytes.size()), before = bytes_taken(path);
  std::uint64_t spent = before;
  for (const fs::path& file : folded.spent) spent += bytes_taken(file);
  if (spent <= size || !ledger::parse_checkpoint(bytes)) return 0;
  // The next may be larger, and names may have had a quarter.
  const std::uint64_t reserve = std::max(Allowance::read(allowance.reserve), std::min(3 * size, allowance.limit / 2));
  std::atomic_ref(allowance.reserve).store(reserve);
  if (!allowance.take(size, Allowance::Use::checkpoint)) return 0;
  if (!write_through(draft, bytes) || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    allowance.give_back(size);
    return 0;
  }
  allowance.give_back(before);
  for (const fs::path& file : folded.spent) remove_entry(file, allowance);
  return static_cast<std::int64_t>(spent - size);
}

/// A process may be killed, or fail, between taking room and using it. Gives the bytes that were lost so.
std::uint64_t count_again(const trace::Run& run, Allowance& allowance) {
  std::set<std::string> apart;
  for (const trace::Image& image : run.images) {
    if (image.header.is_apart != 0) apart.insert(image.folder.filename());
  }
  const std::uint64_t before = Allowance::read(allowance.used),
                      in_dictionaries = Allowance::read(allowance.in_dictionaries);
  std::uint64_t found = trace::set_aside(allowance.limit), dictionaries = 0;
  for (const std::string& name : trace::list_names(run.folder)) {
    if (trace::leading_number(name) == 0 || apart.contains(name)) continue;
    found += bytes_taken(run.folder / name);
    dictionaries += bytes_taken(run.folder / name / trace::dictionary_file);
  }
  // What is being written just now looks the same, so a little is left, and any excess is taken back next time.
  const std::uint64_t margin = allowance.limit / 64, after = Allowance::read(allowance.used);
  if (found > after) std::atomic_ref(allowance.used) += found - after;
  std::atomic_ref(allowance.in_dictionaries) -= in_dictionaries - std::min(in_dictionaries, dictionaries + margin);
  const std::uint64_t lost = before - std::min(before, found + margin);
  allowance.give_back(lost);
  return lost;
}

/// Cuts the events of images to one level, the oldest first, so a quiet process keeps all its own.
std::uint64_t fold_largest(const trace::Run& run, std::uint64_t share, Allowance& allowance) {
  const std::uint64_t used = Allowance::read(allowance.used), ceiling = allowance.ceiling(Allowance::Use::events);
  const std::uint64_t halfway = allowance.halfway();
  if (used < halfway) return 0;
  std::vector<std::uint64_t> sizes(run.images.size());
  std::ranges::transform(run.images, sizes.begin(), [](const trace::Image& image) {
    return image.header.is_apart == 0 ? trace::recorded_bytes(image) : 0;
  });
  const std::uint64_t events = std::reduce(sizes.begin(), sizes.end());
  // Each round frees a little, so that room comes steadily; but enough to be worth loading a ledger for.
  const std::uint64_t wanted = std::clamp((used - halfway) / 2, ceiling / 16, ceiling / 8);
  const std::uint64_t level = ledger::level_for(sizes, events - std::min(events, wanted));
  std::uint64_t freed = 0;
  for (std::size_t index = 0; index < sizes.size() && freed < wanted; ++index) {
    if (sizes[index] <= level || (sizes[index] <= few_events && has_ended(run, run.images[index]))) continue;
    const trace::Image image = as_it_may_grow(run, run.images[index]);
    // Only a whole segment can go.
    const std::uint64_t bytes =
        std::max({sizes[index] - level, sizes[index] / 8, 2 * trace::chunk_bytes_for_share(allowance.limit)});
    freed += store(image.folder, fold(image, bytes, Detail::for_share(share)), allowance);
  }
  return freed;
}

}  // namespace

bool make_room(const fs::path& folder, Allowance& allowance) {
  remove_entry(folder / trace::unfinished_entry, allowance);
  trace::Run run = std::move(trace::open_runs({&folder, 1}).front());
  const auto running = std::ranges::count_if(
      run.images, [&](const trace::Image& image) { return image.header.chunks > 1 && !has_ended(run, image); });
  const std::uint64_t share = allowance.limit / std::max<std::uint64_t>(running, 1);
  std::atomic_ref(allowance.largest_chunk).store(trace::chunk_bytes_for_share(share));
  std::uint64_t freed = count_again(run, allowance);
  freed += remove_ended(run, allowance);
  return freed + fold_largest(run, share, allowance) >= allowance.limit / 64;
}

}  // namespace tallymem::compact
