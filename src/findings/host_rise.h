// How a pile on the host rose: in steps or in a stream, and whether it kept its pace.
#pragma once

#include <vector>

#include "findings/left_over.h"

namespace tallymem::findings {

/// The fewest pauses or waits that show steps.
inline constexpr std::int64_t least_pauses = 15;

/// The stacks of one line, taken together: samples fall on one or another by chance.
class HostRise {
 public:
  /// The largest comes first.
  void add(const LeftOver& left);

  [[nodiscard]] const std::vector<LeftOver>& members() const { return members_; }
  [[nodiscard]] const LeftOver& largest() const { return members_.front(); }
  [[nodiscard]] Bytes bytes() const { return amount_.bytes; }
  [[nodiscard]] std::int64_t rises() const { return rises_; }
  [[nodiscard]] trace::Nanoseconds first() const { return first_; }
  [[nodiscard]] trace::Nanoseconds top() const { return top_; }
  [[nodiscard]] trace::Nanoseconds length() const { return top_ - first_; }

  /// How often its maker waited as it rose, or 0 if the gaps with waits are too little of its time to show anything.
  [[nodiscard]] std::int64_t waits() const;
  [[nodiscard]] std::int64_t steps() const { return largest().site->pauses + 1; }
  /// The same, without the pauses that may lie between samples by chance.
  [[nodiscard]] std::int64_t bursts(const Subject& subject) const;
  [[nodiscard]] bool is_sampled(const Subject& subject) const;
  /// `is_kept` if the program released it at the end, or had no chance to.
  [[nodiscard]] bool is_in_steps(bool is_kept, const Subject& subject) const;

  /// Most of it came after the first quarter, and the last quarter kept up half the rate of the two before.
  [[nodiscard]] bool rises_until(trace::Nanoseconds end) const { return rises_until(end, 1); }

  /// Its quarters hold few heights, and may look even by chance where its halves do not.
  [[nodiscard]] bool keeps_its_pace_until(trace::Nanoseconds end) const;

  [[nodiscard]] trace::Nanoseconds time_of_reaching(double part) const;

  [[nodiscard]] bool is_last_activity(const Subject& subject) const {
    return subject.state.host.last_event <= top_ + length() / 8;
  }

 private:
  [[nodiscard]] bool is_parted_by_waits() const;
  [[nodiscard]] bool rises_until(trace::Nanoseconds end, double most_by_half) const;
  [[nodiscard]] Bytes height_at(trace::Nanoseconds time) const;

  std::vector<LeftOver> members_;
  trace::Nanoseconds first_ = ~trace::Nanoseconds{0};
  trace::Nanoseconds top_ = 0;
  std::int64_t rises_ = 0;
  Amount amount_;
};

}  // namespace tallymem::findings
