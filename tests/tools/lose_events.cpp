// Judges a trace as it is, and as if its events had found no room at seeded times: lose_events DIR ROUNDS
// Prints each leak or growth that it finds with such gaps, after "kept" if the whole trace has it too, or else "false".
#include <fmt/format.h>

#include <iostream>
#include <random>

#include "findings/diagnosis.h"
#include "ledger/ledger.h"
#include "trace/event_reader.h"

using namespace tallymem;
using trace::Nanoseconds;

namespace {

/// From `first` to `last`, the beginning of each period has no room.
struct Shortage {
  Nanoseconds first = 0, last = 0, period = 1, lost = 0;

  static Shortage draw(std::mt19937_64& random, Nanoseconds start, Nanoseconds end) {
    const Nanoseconds first = start + random() % (end - start + 1) / (random() % 2 == 0 ? 1 : 10);
    const Nanoseconds last =
        random() % 3 == 0 ? end : first + random() % (end - first + 1) / (random() % 2 == 0 ? 1 : 20);
    if (random() % 2 == 0) return {first, last, 1, 1};
    const Nanoseconds period = 1 + (end - start) / (5 + random() % 200);
    return {first, last, period, period / 10 * (1 + random() % 9)};
  }

  [[nodiscard]] bool takes(Nanoseconds time) const {
    return time >= first && time <= last && (time - first) % period < lost;
  }
};

struct Recorded {
  const trace::Run& run;
  const trace::Image& image;
  std::vector<trace::Event> events;
  std::vector<trace::LanePosition> lanes;
  trace::Dictionary dictionary;

  Recorded(const trace::Run& its_run, const trace::Image& its_image) : run(its_run), image(its_image) {
    trace::EventReader reader(image);
    for (trace::Event event; reader.next(event);) events.push_back(event);
    lanes = reader.position().lanes;
    dictionary.read(image.folder, image.header.dictionary_bytes);
  }

  [[nodiscard]] findings::Examination examine(const Shortage& shortage, findings::Origins& origins) const {
    ledger::Ledger ledger(ledger::State{.host = {image.header.host}});
    trace::ImageHeader header = image.header;
    std::set<std::uint32_t> lacking;
    const auto mark_gap = [&](std::uint32_t lane, Nanoseconds time, std::uint64_t value) {
      ledger.apply(trace::Event{lane, trace::Mark{{.time = time}, trace::Milestone::gap, value}});
    };
    for (const trace::Event& event : events) {
      const bool is_recorders = &event != &events.back() && lanes[event.lane].lane != trace::ChunkFinder::samples_lane;
      if (is_recorders && shortage.takes(event.time())) {
        if (header.first_lost == 0) mark_gap(0, header.first_lost = event.time(), 0);
        header.last_lost = event.time();
        lacking.insert(event.lane);
        continue;
      }
      if (is_recorders && lacking.erase(event.lane) != 0) mark_gap(event.lane, event.time(), 1);
      ledger.apply(event);
    }
    return findings::examine({.state = ledger.state(),
                              .dictionary = dictionary,
                              .origins = origins,
                              .cut_off = image.ending != trace::Ending::exit,
                              .host_memory = static_cast<ledger::Bytes>(run.info.host_memory),
                              .outage = findings::outage_of(header, false)});
  }
};

bool is_pile(const findings::Finding& finding) {
  return finding.severity == findings::Severity::problem &&
         (finding.kind == "leak" || finding.kind == "growth" || finding.kind == "referenced");
}

void judge(const Recorded& recorded, const trace::SymbolTable& symbols, int rounds) {
  findings::Origins origins(recorded.dictionary, symbols);
  std::set<findings::FrameIdentity> sites;
  for (const findings::Finding& finding : recorded.examine({}, origins).findings) {
    if (is_pile(finding)) sites.insert(finding.origin.identity().second);
  }
  for (int round = 0; round < rounds; ++round) {
    std::mt19937_64 random(round);
    const Shortage shortage = Shortage::draw(random, recorded.image.header.started, recorded.events.back().time());
    for (const findings::Finding& finding : recorded.examine(shortage, origins).findings) {
      if (is_pile(finding))
        std::cout << fmt::format("{} {} {}: {}\n", sites.contains(finding.origin.identity().second) ? "kept" : "false",
                                 round, finding.kind, finding.summary);
    }
  }
}

}  // namespace

int main(int /*count*/, char** words) try {
  const std::filesystem::path folder = words[1];
  const std::vector<trace::Run> runs = trace::open_runs({&folder, 1});
  for (const trace::Run& run : runs) {
    const trace::SymbolTable symbols = trace::read_symbol_table(run.folder);
    for (const trace::Image& image : run.images) judge({run, image}, symbols, std::stoi(words[2]));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
