#pragma once

#include "ledger/books.h"

namespace tallymem::ledger {

/// Sets the books against the driver's figure.
///
/// While measured calls are in progress, a book's total follows the figure exactly: each change of the figure goes to
/// the site "in progress", and each change of a holding comes out of it. What is left there when the last call ends was
/// taken by those calls with no allocation, and goes to their site. A call that was not measured did not enter the
/// kernel, so what it allocates or frees comes from or goes to pages that the process already has: rounding.
/// A change of the figure at any other time goes to no site, and so is unexplained.
class Reconciler {
 public:
  Reconciler(State& state, Books& books) : state_(state), books_(books) {}

  /// Finds the other side of `bytes` that were just charged to a holding's site, or taken off if negative.
  /// `before_reading` is for a release whose call has yet to take its first reading.
  void offset(BookId id, Bytes bytes, Lane& lane, bool before_reading);

  /// Takes a reading of the driver's figure.
  void read(const trace::Measure& reading, Lane& lane);

  /// By how much a reading that is about to be taken raises the figure with no call in progress.
  [[nodiscard]] Bytes rise_outside_calls(const trace::Measure& reading);

  /// For when the ends of calls may be missing. What they took becomes unexplained.
  void abandon_calls();

 private:
  void begin_call(BookId id, Lane& lane);
  void set_figure(BookId id, Bytes reading);
  void add_claim(BookId id, const trace::Measure& reading, const Lane& lane);
  void close_window(BookId id);
  Claim choose_claim(BookId id);
  void give_back(BookId id, const Claim& claim, Bytes bytes);

  State& state_;
  Books& books_;
};

}  // namespace tallymem::ledger
