#include "report/scan_notes.h"

#include <ranges>

namespace tallymem::report {

using trace::Hindrance;

Hindrance hindrance_of(const Process& process) {
  for (const ledger::ScanRecord& scan : std::views::reverse(process.scans)) {
    // One that was cut off with its job is no fault, if an earlier one was made.
    const bool is_cut_off = !trace::is_at_exit(scan.occasion) && &scan != &process.scans.front();
    const bool may_go_on = process.image.ending == trace::Ending::running;
    if (scan.occasion != trace::ScanOccasion::end &&
        (scan.hindrance != Hindrance::unfinished || !(is_cut_off || may_go_on)))
      return scan.hindrance;
  }
  return Hindrance::none;
}

std::string hindrance_text(Hindrance hindrance) {
  constexpr const char* reasons[] = {
      "",
      "it did not finish",
      "the process could not be forked, or not be read",
      "the job had too little memory to spare",
      "the process has pages pinned for a device, which a fork would copy",
      "the trace had no room for it",
      "the process has too many addresses in sparse use, as under a sanitizer",
      "the process uses managed memory, which may hold pointers and is not read",
      "the process uses io_uring, whose requests may hold pointers",
      "the process has more shared memory than is read",
      "the process has pointers in pages that a fork leaves out",
  };
  static_assert(std::size(reasons) == static_cast<std::size_t>(Hindrance::hidden_pages) + 1);
  return std::string(trace::was_made(hindrance) ? "A scan for pointers could not show what is lost: "
                                                : "A scan for pointers could not be made: ") +
         reasons[static_cast<std::size_t>(hindrance)] +
         ". Beyond what earlier scans show, a leak is found only if it piles up.";
}

}  // namespace tallymem::report
