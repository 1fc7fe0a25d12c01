#include "record/scan/regions.h"

namespace tallymem::record::scan {

void Regions::add(Span span) {
  if (span.start == span.end || span.end >= trace::address_space_bytes) return;
  lowest_ = std::min(lowest_, span.start - 8);
  std::fill(is_used_.begin() + ((span.start - 8) >> 32), is_used_.begin() + (span.end >> 32) + 1, true);
}

/// Each region begins a band, and where that makes too many the two nearest become one.
void Regions::find_bands() {
  List<Span> bands;
  for (std::uint64_t region = 0; region < is_used_.size(); ++region) {
    if (is_used_[region]) bands.add({region, region + 1});
    if (bands.size() <= bands_.size()) continue;
    Span* nearest = bands.begin() + 1;
    for (Span* band = nearest; band != bands.end(); ++band) {
      if (band->start - band[-1].end < nearest->start - nearest[-1].end) nearest = band;
    }
    nearest[-1].end = nearest->end;
    bands.erase(nearest, nearest + 1);
  }
  for (std::size_t index = 0; index < bands_.size() && bands.size() != 0; ++index) {
    const auto [start, end] = bands[std::min(index, bands.size() - 1)];
    bands_[index] = {_mm_set1_epi16(static_cast<short>(INT16_MIN - start)),
                     _mm_set1_epi16(static_cast<short>(INT16_MIN + (end - 1 - start)))};
  }
}

}  // namespace tallymem::record::scan
