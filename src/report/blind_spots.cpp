#include "report/blind_spots.h"

#include <map>

#include "findings/tensors.h"
#include "ledger/balance.h"
#include "ledger/residence.h"

namespace tallymem::report {
namespace {

using Cause = BlindSpot::Cause;

/// Memory is large from this size on, if it is also this part of the peak. A GPU's driver takes more for itself.
constexpr Bytes least_unseen_on_host = 32 << 20;
constexpr Bytes least_unseen_on_device = 256 << 20;
constexpr Bytes peak_to_unseen = 4;

bool is_large(Bytes bytes, Bytes least, Bytes peak) { return bytes >= least && peak_to_unseen * bytes >= peak; }

/// One cause stands for all: a program's own allocator also leaves mappings, or unexplained pages.
BlindSpot largest_on_host(const Process& process, const ledger::State& state) {
  const ledger::HostState& host = state.host;
  const trace::ImageHeader& header = process.image.header;
  if (has_left_recorder(process.image)) return {Cause::unrecorded, process.resident_peak - host.most_allocated};
  if (header.host.mode == trace::HostMode::off) return {Cause::host_off, process.resident_peak};
  Bytes reserved = 0, unexplained = 0, seen = 0;
  for (const std::optional<ledger::Residence>* census : {&host.at_peak, &host.last}) {
    if (!*census) continue;
    reserved = std::max(reserved, (*census)->bytes_of(ledger::Kind::reserved_map));
    unexplained = std::max(unexplained, surely_unexplained(**census, state));
    seen = std::max(seen, (*census)->bytes_of(ledger::Kind::files) + (*census)->shared);
  }
  if (header.host.heap != trace::Heap::own)
    return reserved >= unexplained ? BlindSpot{Cause::reserved_mappings, reserved}
                                   : BlindSpot{Cause::unexplained, unexplained};
  // It may be only a wrapper, whose blocks are glibc's and are seen.
  for (const ledger::ArenaUse& use : host.arenas_at_peak) seen += use.live.bytes + use.padding;
  return {Cause::own_allocator, process.resident_peak - seen};
}

/// What frameworks have taken from the driver to hand out again, where their blocks are not recorded.
void add_pools(std::vector<BlindSpot>& spots, const findings::Subject& subject) {
  if (subject.dictionary.devices.empty()) return;
  for (const ledger::Balance& balance : ledger::balances_at(subject.state, ledger::Moment::peak)) {
    const ledger::Book& book = subject.state.books[balance.book];
    if (book.space != trace::Space::device || book.standing != ledger::Standing::counted) continue;
    std::map<std::string, Bytes> by_library;
    for (const auto& [id, amount] : balance.lines) {
      const ledger::Site& site = subject.state.sites[id];
      const findings::Origin& origin = subject.origins[site.stack];
      if (row_of(site.kind).role == ledger::Role::allocation && origin.by_allocator &&
          site.owner_site == ledger::no_id && !findings::has_tensors(id, subject))
        by_library[origin.library] += amount.bytes;
    }
    for (const auto& [library, bytes] : by_library) {
      if (is_large(bytes, least_unseen_on_device, balance.total)) spots.push_back({Cause::pool, bytes, library});
    }
  }
}

}  // namespace

bool has_left_recorder(const trace::Image& image) {
  return image.ending == trace::Ending::exit && !image.replaced && image.header.exited == 0 &&
         image.header.stop_error == 0;
}

std::vector<BlindSpot> find_blind_spots(const Process& process, const findings::Subject& subject) {
  std::vector<BlindSpot> spots;
  const std::set<trace::Blindness>& noted = subject.dictionary.blindness;
  if (noted.contains(trace::Blindness::full_stack_table) || process.image.header.stacks_lost != 0)
    spots.push_back({Cause::full_stack_table});
  if (noted.contains(trace::Blindness::unknown_interpreter)) spots.push_back({Cause::unknown_interpreter});
  // Where events are missing, that is the reason for what is unexplained.
  if (!process.complete) return spots;
  if (BlindSpot spot = largest_on_host(process, subject.state);
      is_large(spot.bytes, least_unseen_on_host, process.resident_peak))
    spots.push_back(std::move(spot));
  add_pools(spots, subject);
  for (const Device& device : process.devices) {
    // In a device's total, it may be other processes' memory.
    const Bytes bytes =
        device.identity.entry.source != trace::FigureSource::device_total ? device.unexplained.value_or(0) : 0;
    if (is_large(bytes, least_unseen_on_device, device.peak)) spots.push_back({Cause::unexplained, bytes});
  }
  return spots;
}

}  // namespace tallymem::report
