#include "compact/removal.h"

#include <sys/stat.h>
#include <ranges>

#include "findings/diagnosis.h"
#include "ledger/checkpoint.h"
#include "ledger/histories.h"
#include "trace/event_reader.h"
#include "trace/records.h"

namespace tallymem::compact {
namespace {

namespace fs = std::filesystem;
using trace::Allowance;

/// So many processes are kept to show each problem.
constexpr int examples = 4;

/// What is the same for one problem in two processes, though their frames have no names yet.
using Problems = std::set<findings::Key>;

Problems problems_of(const trace::Run& run, const trace::Image& image) {
  if (image.header.chunks == 0) return {};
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
      .host_memory = static_cast<ledger::Bytes>(run.info.host_memory),
      .outage = findings::outage_of(image.header, reader.damaged())};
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

/// The header has it only after an exit.
std::uint64_t peak_of(const trace::Image& image) {
  std::uint64_t peak = image.header.resident_peak;
  if (image.header.exited != 0) return peak;
  const std::string samples =
      trace::InputFile(image.folder / trace::file_name(trace::last_samples(image.folder))).text();
  for (std::size_t at = 0; at < samples.size(); at += sizeof(trace::Measure)) {
    const auto sample = trace::decode<trace::Measure>(std::string_view(samples).substr(at));
    if (sample.head.type == trace::Type::measure && sample.reading == trace::Reading::resident_peak)
      peak = std::max<std::uint64_t>(peak, sample.bytes);
  }
  return peak;
}

/// The images of a process stay or go together: only the next shows that one was replaced by an exec.
struct Ended {
  std::vector<const trace::Image*> images;
  /// What folding cannot free.
  std::uint64_t bytes = 0;
  bool used_device = false;
  bool is_rank = false;
  std::uint64_t peak = 0;

  void add(const trace::Image& image) {
    trace::Dictionary dictionary;
    dictionary.read(image.folder, image.header.dictionary_bytes);
    const std::uint64_t all = bytes_taken(image.folder), events = trace::recorded_bytes(image);
    images.push_back(&image);
    bytes += all - std::min(all, events - std::min(events, few_events));
    used_device |= !dictionary.devices.empty();
    is_rank |= image.header.rank >= 0;
    peak = std::max(peak, peak_of(image));
  }

  [[nodiscard]] auto merit() const { return std::tuple(used_device, is_rank, peak); }
};

/// Of a process that stays, each image that an exec has replaced counts by itself.
std::vector<Ended> find_ended(const trace::Run& run) {
  std::vector<Ended> ended;
  std::map<std::tuple<int, std::uint64_t, std::uint64_t>, std::size_t> processes;
  for (const trace::Image& image : run.images | std::views::reverse) {
    const trace::ImageHeader& header = image.header;
    const bool is_program = header.pid == run.info.program_pid && !image.replaced;
    if (is_program || header.is_apart != 0 || !has_ended(run, image)) continue;
    const std::tuple process(header.pid, header.start_ticks, header.pid_namespace);
    if (!image.replaced) processes[process] = ended.size();
    const auto known = processes.find(process);
    (image.replaced && known != processes.end() ? ended[known->second] : ended.emplace_back()).add(image);
  }
  std::ranges::reverse(ended);
  return ended;
}

std::uint64_t remove_image(const trace::Image& image, Allowance& allowance) {
  const std::string name = image.folder.filename();
  const std::uint64_t number = trace::leading_number(std::string_view(name).substr(name.find('-') + 1));
  std::atomic_ref(allowance.first_number).store(std::max(Allowance::read(allowance.first_number), number + 1));
  // Readers must see all of it or none.
  const fs::path aside = image.folder.parent_path() / trace::unfinished_entry;
  if (rename(image.folder.c_str(), aside.c_str()) != 0) return 0;
  std::atomic_ref(allowance.in_dictionaries) -=
      std::min(bytes_taken(aside / trace::dictionary_file), Allowance::read(allowance.in_dictionaries));
  return remove_entry(aside, allowance);
}

}  // namespace

bool has_ended(const trace::Run& run, const trace::Image& image) {
  return !image.horizon && !trace::is_being_scanned(image.header) &&
         (image.replaced || image.header.exited != 0 || trace::is_in_sight(run, image));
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
  std::vector<Ended> ended = find_ended(run);
  std::uint64_t bytes = 0, count = 0;
  for (const Ended& one : ended) bytes += one.bytes, count += one.images.size();
  const std::uint64_t most = trace::most_ended_images(allowance.limit), room = allowance.limit / 4;
  if (count <= most && bytes <= room) return 0;

  std::ranges::stable_sort(ended, {}, &Ended::merit);
  std::map<findings::Key, int> shown;
  std::set<fs::path> gone;
  std::uint64_t freed = 0;
  for (const Ended& one : ended) {
    if (count - gone.size() <= most / 2 && bytes <= room / 2) break;
    Problems problems;
    for (const trace::Image* image : one.images) problems.merge(problems_of(run, *image));
    if (std::ranges::count_if(problems, [&](const findings::Key& key) { return shown[key]++ < examples; }) != 0)
      continue;
    // Counted first: a kill just here may count one that stays, but none goes without a word.
    trace::Omissions& omissions = allowance.omissions;
    ++omissions.removed;
    omissions.removed_with_problem += problems.empty() ? 0 : 1;
    omissions.removed_peak = std::max(omissions.removed_peak, one.peak);
    for (const trace::Image* image : one.images | std::views::reverse) {
      freed += remove_image(*image, allowance);
      gone.insert(image->folder);
    }
    bytes -= one.bytes;
  }
  std::erase_if(run.images, [&](const trace::Image& image) { return gone.contains(image.folder); });
  return freed;
}

}  // namespace tallymem::compact
