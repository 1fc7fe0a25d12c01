#include "findings/forecast.h"

#include <algorithm>
#include <cmath>

#include "findings/owner.h"
#include "findings/phrases.h"

namespace tallymem::findings {
namespace {

using trace::Space;

/// What the rest of a process that uses a GPU maps, at the least.
constexpr Bytes other_mappings = Bytes{8} << 30;

/// Beyond this, a forecast says nothing.
constexpr double max_steps = 1e12;

/// One space as all that share it have left it.
struct Supply {
  std::string name;
  Bytes room = 0;
  Bytes piled = 0;
  std::size_t sharers = 1;
  /// A process can pass it, for a while.
  bool is_soft = false;
};

/// `is_on` tells whether a process's device, or none for the host, is the one in question.
template <class IsOn>
Bytes piled_in(Space space, std::span<const Piled> piled, IsOn is_on) {
  Bytes sum = 0;
  for (const Piled& pile : piled) sum += pile.space == space && is_on(pile.process, pile.device) ? pile.bytes : 0;
  return sum;
}

std::optional<Supply> supply_on_device(const Footprint& own, trace::DeviceId id, std::span<const Footprint> processes,
                                       std::span<const Piled> piled) {
  const auto found = own.devices.find(id);
  if (found == own.devices.end() || found->second.capacity == 0) return std::nullopt;
  const auto is_on = [&](std::size_t process, trace::DeviceId its_id) {
    const auto its = processes[process].devices.find(its_id);
    return own.ran_beside(processes[process]) && its != processes[process].devices.end() &&
           its->second.uuid == found->second.uuid;
  };
  Supply supply{devices_text({id}), found->second.capacity, piled_in(Space::device, piled, is_on), 0};
  Bytes strangers = found->second.baseline;
  for (std::size_t process = 0; process < processes.size(); ++process) {
    for (const auto& [its_id, device] : processes[process].devices) {
      if (!is_on(process, its_id)) continue;
      supply.room -= device.peak;
      strangers = std::min(strangers, device.baseline);
      ++supply.sharers;
    }
  }
  supply.room -= strangers;
  return supply;
}

std::optional<Supply> supply_of(Space space, trace::DeviceId device, std::size_t process,
                                std::span<const Footprint> processes, std::span<const Piled> piled) {
  const Footprint& own = processes[process];
  if (space == Space::device) return supply_on_device(own, device, processes, piled);
  if (space == Space::address_space) {
    return Supply{
        "address space",
        static_cast<Bytes>(trace::address_space_bytes) - other_mappings - own.peaks[static_cast<std::size_t>(space)],
        piled_in(space, piled, [&](std::size_t any, trace::DeviceId) { return any == process; })};
  }
  if (own.where.host_memory == 0) return std::nullopt;
  const auto is_beside = [&](std::size_t any, trace::DeviceId = {}) { return own.ran_beside(processes[any]); };
  Supply supply{own.where.is_limited ? "the job's " + size_text(own.where.host_memory) : "the host's memory",
                own.where.host_memory, piled_in(space, piled, is_beside), 0, own.where.is_limited};
  for (std::size_t any = 0; any < processes.size(); ++any) {
    const auto& peaks = processes[any].peaks;
    if (!is_beside(any) || (space != Space::host && processes[any].devices.empty())) continue;
    supply.room -= std::max(peaks[static_cast<std::size_t>(Space::host)], peaks[static_cast<std::size_t>(space)]);
    supply.sharers +=
        static_cast<std::size_t>(space != Space::host || std::ranges::count(piled, any, &Piled::process) != 0);
  }
  return supply;
}

std::string outlook(Pace& pace, const Supply& supply, Bytes own) {
  if (pace.has_run_out) return fmt::format(", and {} ran out in step {}", supply.name, pace.runs_out_at.value_or(0));
  if (supply.room < 0 && supply.is_soft) return fmt::format(", and it is past {} already", supply.name);
  const double rate = static_cast<double>(std::max(supply.piled, own)) / static_cast<double>(pace.steps);
  const double more = std::floor(static_cast<double>(std::max<Bytes>(supply.room, 0)) / rate) + 1;
  if (more > max_steps) return "";
  pace.runs_out_at = pace.last_step + whole_number<std::int64_t>(more);
  const std::string company = supply.sharers > 1 && supply.piled > own
                                  ? fmt::format(", with what the {} processes there leave", supply.sharers)
                              : supply.piled > own ? ", with what else piles up there"
                                                   : "";
  return fmt::format(". At this rate{}, {} will run out in step {}", company, supply.name, *pace.runs_out_at);
}

}  // namespace

void add_forecast(Finding& finding, std::size_t process, std::span<const Footprint> processes,
                  std::span<const Piled> piled) {
  if (!finding.pace) return;
  Pace& pace = *finding.pace;
  const double count = static_cast<double>(finding.amount.count) / static_cast<double>(pace.steps);
  std::string sentence =
      fmt::format("Each of {} steps left {}", pace.steps,
                  finding.amount.bytes != 0 ? size_text(pace.bytes_per_step) : fmt::format("{:.3g} of them", count));
  if (!divides(pace.steps, finding.amount.count)) sentence += " on average";
  Bytes own = 0;
  for (const auto& [device, bytes] : finding.piled) own += device == pace.device ? bytes : 0;
  const auto supply =
      pace.is_bounded && own != 0 ? supply_of(finding.space, pace.device, process, processes, piled) : std::nullopt;
  if (supply) sentence += outlook(pace, *supply, own);
  finding.evidence.insert(finding.evidence.begin(), sentence + ".");
  finding.evidence.insert(finding.evidence.end() - 1,
                          fmt::format("A step is one {}, and took {}.", pace.step,
                                      duration_text(whole_number<trace::Nanoseconds>(pace.seconds_per_step * 1e9))));
}

}  // namespace tallymem::findings
