// Folds the events of a trace that has ended, as `run` would have done at one moment or another: fold_trace DIR PART...
// Each part is the share of each process's events that are folded by then, and they rise.
#include <iostream>

#include "compact/fold.h"
#include "trace/event_reader.h"
#include "trace/file.h"

using namespace tallymem;

int main(int count, char** words) try {
  const std::filesystem::path folder = words[1];
  const std::vector<trace::Run> runs = trace::open_runs({&folder, 1});
  for (const trace::Run& run : runs) {
    for (const trace::Image& image : run.images) {
      std::vector<trace::Nanoseconds> times;
      trace::EventReader reader(image);
      for (trace::Event event; reader.next(event);) times.push_back(event.time());
      for (const char* part : std::span(words, count).subspan(2)) {
        trace::Image so_far = image;
        so_far.horizon = times[static_cast<std::size_t>(std::stod(part) * static_cast<double>(times.size() - 1))];
        const compact::Fold fold =
            compact::fold(so_far, UINT64_MAX, compact::Detail::for_share(trace::default_max_trace));
        trace::replace_file(image.folder / trace::checkpoint_file, ledger::file_bytes(fold.checkpoint));
        for (const std::filesystem::path& file : fold.spent) std::filesystem::remove(file);
      }
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
