// Makes seeds: writes the bundle on standard input as a trace, with a checkpoint after some of each image's events.
// fuzz_fold FOLDER PERCENT
#include <iostream>
#include <iterator>

#include "bundle.h"
#include "ledger/checkpoint.h"
#include "trace/event_reader.h"

namespace tallymem::fuzz {
namespace {

constexpr std::size_t points = 8;

void fold(const trace::Image& image, std::size_t percent) {
  trace::Event event;
  std::size_t count = 0;
  for (trace::EventReader all(image, trace::EventReader::Purpose::fold); all.next(event);) ++count;
  ledger::State start = ledger::read_checkpoint(image).state;
  start.past.is_kept = true;
  ledger::Ledger ledger(std::move(start));
  ledger::Timeline timeline(ledger, points);
  trace::EventReader reader(image, trace::EventReader::Purpose::fold);
  for (std::size_t left = count * percent / 100; left != 0 && reader.next(event); --left) timeline.apply({&event, 1});
  ledger::Courses courses = std::move(timeline).take_courses();
  ledger::State state = std::move(ledger).take_state();
  // Real sums come only with thousands of holdings.
  for (ledger::Holding& holding : state.holdings) {
    if (holding.layer != trace::Layer::heap) continue;
    holding.sum = static_cast<std::uint32_t>(state.sums.size());
    state.sums.push_back({{holding.bytes << 10, 1 << 10}});
  }
  append(image.folder / trace::checkpoint_file,
         ledger::file_bytes({reader.position(), std::move(state), std::move(courses)}));
}

}  // namespace
}  // namespace tallymem::fuzz

int main(int count, char** words) try {
  using namespace tallymem;
  if (count != 3) return 2;
  const std::filesystem::path folder = words[1];
  fuzz::write_trace(fuzz::Bundle(std::string(std::istreambuf_iterator(std::cin), {})), folder);
  for (const trace::Run& run : trace::open_runs({&folder, 1})) {
    for (const trace::Image& image : run.images) fuzz::fold(image, std::stoul(words[2]));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
