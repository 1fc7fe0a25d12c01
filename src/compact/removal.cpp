#include "compact/removal.h"

#include <sys/stat.h>

#include "findings/diagnosis.h"
#include "ledger/checkpoint.h"
#include "ledger/histories.h"
#include "trace/event_reader.h"

namespace tallymem::compact {
namespace {

namespace fs = std::filesystem;
using trace::Allowance;

/// So many processes are kept to show each problem.
constexpr int examples = 4;
/// Up to this, an image's events are too few for a checkpoint to be much smaller.
constexpr std::uint64_t few_events = 64 << 10;

/// What is the same for one problem in two processes, though their frames have no names yet.
using Problems = std::set<findings::Key>;

Problems problems_of(const trace::Run& run, const trace::Image& image) {
  ledger::Checkpoint start = ledger::read_checkpoint(image);
  ledger::Ledger ledger(std::move(start.state));
  trace::EventReader reader(image, trace::EventReader::Purpose::read, start.position);
  for (trace::Event event; reader.next(event);) ledger.apply(event);
  trace::Dictionary dictionary;
  dictionary.read(image.folder, image.header.dictionary_bytes);
  const trace::SymbolTable no_symbols;
  findings::Origins origins(dictionary, no_symbols);
  const ledger::State& state = ledger.state();
  const findings::Subject subject{
      .state = state,
      .dictionary = dictionary,
      .origins = origins,
      .cut_off = image.ending != trace::Ending::exit,
      .rank = image.header.rank,
      .stop = image.ending == trace::Ending::exit ? findings::Stop::other : findings::Stop::unknown,
      .host_memory = static_cast<ledger::Bytes>(run.info.host_memory)};
  Problems problems;
  for (const findings::Finding& finding : findings::examine(subject).findings) {
    if (finding.severity == findings::Severity::problem) problems.insert(findings::key_of(finding));
  }
  // These are judged by the history of an address, or by other processes.
  const auto suspect = [&](const char* what, trace::StackId stack) {
    problems.insert({what, trace::Space::device, "", origins[stack].identity().second});
  };
  for (const ledger::Fault& fault : state.faults) suspect("fault", fault.deed.stack);
  for (const ledger::Failure& failure : state.failures) {
    if (!failure.is_request) suspect("failure", failure.stack);
  }
  for (const ledger::Share& share : state.shares) suspect("share", state.sites[share.site].stack);
  return problems;
}

struct Ended {
  const trace::Image* image;
  /// What folding cannot free.
  std::uint64_t bytes;
  std::tuple<bool, bool, std::uint64_t> merit;
};

Ended weigh(const trace::Image& image) {
  trace::Dictionary dictionary;
  dictionary.read(image.folder, image.header.dictionary_bytes);
  const std::uint64_t all = bytes_taken(image.folder), events = trace::recorded_bytes(image);
  return {&image,
          all - std::min(all, events - std::min(events, few_events)),
          {!dictionary.devices.empty(), image.header.rank >= 0 && !image.replaced, image.header.resident_peak}};
}

std::uint64_t remove_image(const trace::Image& image, bool had_problem, Allowance& allowance) {
  const std::string name = image.folder.filename();
  const std::uint64_t number = trace::leading_number(std::string_view(name).substr(name.find('-') + 1));
  std::atomic_ref(allowance.first_number).store(std::max(Allowance::read(allowance.first_number), number + 1));
  // Readers must see all of it or none.
  const fs::path aside = image.folder.parent_path() / trace::unfinished_entry;
  if (rename(image.folder.c_str(), aside.c_str()) != 0) return 0;
  trace::Omissions& omissions = allowance.omissions;
  ++omissions.removed;
  omissions.removed_with_problem += had_problem ? 1 : 0;
  omissions.removed_peak = std::max(omissions.removed_peak, image.header.resident_peak);
  std::atomic_ref(allowance.in_dictionaries) -=
      std::min(bytes_taken(aside / trace::dictionary_file), Allowance::read(allowance.in_dictionaries));
  return remove_entry(aside, allowance);
}

}  // namespace

bool has_ended(const trace::Run& run, const trace::Image& image) {
  return !image.horizon && (image.replaced || image.header.exited != 0 || trace::is_in_sight(run, image));
}

std::uint64_t bytes_taken(const fs::path& entry) {
  struct stat status{};
  if (lstat(entry.c_str(), &status) != 0) return 0;
  if (!S_ISDIR(status.st_mode)) return trace::in_pages(status.st_size);
  std::uint64_t bytes = trace::page_bytes;
  for (const std::string& name : trace::list_names(entry))
    bytes += lstat((entry / name).c_str(), &status) == 0 ? trace::in_pages(status.st_size) : 0;
  return bytes;
}

std::uint64_t remove_entry(const fs::path& entry, Allowance& allowance) {
  const std::uint64_t bytes = bytes_taken(entry);
  std::error_code error;
  if (fs::remove_all(entry, error); error) return 0;
  allowance.give_back(bytes);
  return bytes;
}

std::uint64_t remove_ended(trace::Run& run, Allowance& allowance) {
  // The program itself may have become another by an exec.
  const auto may_go = [&](const trace::Image& image) {
    return has_ended(run, image) && image.header.pid != run.info.program_pid && image.header.is_apart == 0;
  };
  std::vector<Ended> ended;
  std::uint64_t bytes = 0;
  for (const trace::Image& image : run.images) {
    if (may_go(image)) bytes += ended.emplace_back(weigh(image)).bytes;
  }
  const std::uint64_t most = trace::most_ended_images(allowance.limit), room = allowance.limit / 4;
  if (ended.size() <= most && bytes <= room) return 0;

  std::ranges::stable_sort(ended, {}, &Ended::merit);
  std::map<findings::Key, int> shown;
  std::set<fs::path> gone;
  std::uint64_t freed = 0;
  for (const Ended& one : ended) {
    if (ended.size() - gone.size() <= most / 2 && bytes <= room / 2) break;
    const Problems problems = one.image->header.chunks != 0 ? problems_of(run, *one.image) : Problems{};
    const bool is_needed =
        std::ranges::any_of(problems, [&](const findings::Key& key) { return shown[key] < examples; });
    for (const findings::Key& key : problems) ++shown[key];
    if (is_needed) continue;
    freed += remove_image(*one.image, !problems.empty(), allowance);
    bytes -= one.bytes;
    gone.insert(one.image->folder);
  }
  std::erase_if(run.images, [&](const trace::Image& image) { return gone.contains(image.folder); });
  return freed;
}

}  // namespace tallymem::compact
