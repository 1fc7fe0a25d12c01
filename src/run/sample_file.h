#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "trace/allowance.h"

namespace tallymem::run {

/// Adds to an image's samples, and begins another file now and then so that the older ones can be folded. Samples are
/// extra to the recorder's own readings, so a failure to write one loses little.
class SampleFile {
 public:
  SampleFile(std::filesystem::path image, trace::Allowance& allowance)
      : image_(std::move(image)), allowance_(&allowance) {}

  template <class Sample>
  void append(std::vector<Sample> samples) {
    for (Sample& sample : samples) trace::seal(sample);
    if (!samples.empty()) write(std::as_bytes(std::span(samples)));
  }

 private:
  void write(std::span<const std::byte> bytes);

  std::filesystem::path image_;
  trace::Allowance* allowance_;
  std::uint32_t number_ = 0;
  std::uint64_t size_ = 0;
  /// What the allowance has given for that file.
  std::uint64_t room_ = 0;
};

}  // namespace tallymem::run
