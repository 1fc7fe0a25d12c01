// What a framework's live blocks are for, and what would make them need less.
#pragma once

#include "findings/finding.h"
#include "ledger/balance.h"

namespace tallymem::findings {

enum class Purpose {
  weights,
  gradients,
  optimiser_state,
  activations,
  temporaries,
  optimiser_temporaries,
  workspaces,
  other
};

/// Whether its holdings are single tensors or arrays: blocks of a framework's pool, or the driver's that stand for
/// them.
bool has_tensors(ledger::SiteId site, const Subject& subject);

Purpose purpose_of(ledger::SiteId site, const Subject& subject);

/// Whether the stack is within a call of a PyTorch module.
bool is_in_model(const Origin& origin);

struct TensorSplit {
  struct Part {
    std::string_view name;
    std::string_view label;
    Bytes bytes = 0;
  };
  struct Saving {
    std::string change;
    Bytes bytes = 0;  // at the most
  };

  trace::Space space{};
  trace::DeviceId device{};
  trace::Nanoseconds time = 0;
  Bytes live = 0;
  /// Both largest first. The parts add up to `live`.
  std::vector<Part> parts;
  std::vector<Saving> savings;

  /// "1.2 GiB activations, 400 MiB weights and ...".
  [[nodiscard]] std::string parts_text() const;
  /// A sentence on the changes that would help most, or nothing.
  [[nodiscard]] std::string savings_text() const;
};

TensorSplit split_tensors(const ledger::Balance& balance, const Subject& subject);

/// For each book that has had any, when it had the most.
std::vector<TensorSplit> tensors_at_peak(const Subject& subject);

}  // namespace tallymem::findings
