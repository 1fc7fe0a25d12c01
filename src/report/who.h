// Whose an address is, in each process.
#pragma once

#include "report/report.h"

namespace tallymem::report {

struct Who {
  struct Holding {
    ledger::Tenancy tenancy;
    ledger::Kind kind{};
    trace::Space space{};
    trace::DeviceId device{};
    std::string owner;
    findings::Origin origin;
    double made_seconds = 0;
    /// Unless the process held it to its end.
    std::optional<double> ended_seconds;
    std::string ending_call;
    findings::Origin ending_origin;
    std::string sentence;
  };

  struct Process {
    trace::ImageHeader header{};
    std::string host;
    bool used_gpu = false;
    bool complete = true;
    /// The one that had it last comes first, and then the others from the latest.
    std::vector<Holding> holdings;
    std::uint64_t earlier = 0;
    /// Of its older events, only the last holding of some addresses is known.
    bool is_folded = false;
  };

  std::uint64_t address = 0;
  std::vector<Process> processes;
};

/// The subject's ledger must have watched the one address.
Who::Process describe_address(const trace::Image& image, const trace::RunInfo& run, const findings::Subject& subject);

/// Whether the processes that have something at the address have the same memory there. Empty if there is one process.
std::string compare_processes(const Who& who);

std::string to_text(const Who& who);

}  // namespace tallymem::report
