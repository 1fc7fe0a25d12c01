#include "library/slab/team.h"

#include <dlfcn.h>

#include <cstdio>

namespace tallymem::library {
namespace {

void check_mpi(int code, const char* what) {
  if (code != 0) throw Failure(TALLYMEM_MPI_ERROR, "MPI's ", what, " returned error ", code);
}

const tallymem_ranks& complete(const tallymem_ranks* pointer) {
  const tallymem_ranks& ranks = given(pointer, "ranks");
  require(ranks.trouble != nullptr && ranks.release != nullptr && ranks.maximum != nullptr &&
              ranks.broadcast != nullptr && ranks.all_to_all != nullptr,
          "one of the ranks' calls is null");
  return ranks;
}

}  // namespace

Team::Team(const tallymem_ranks* ranks) : ranks_(complete(ranks)), group_(ranks_.group, ranks_.release) {
  require_reachable();
  require(rank() >= 0 && rank() < count(), "there is no rank ", rank(), " among ", count());
}

void Team::require_reachable() const {
  if (const char* trouble = ranks_.trouble(ranks_.group)) require(false, trouble);
}

/// Before version 5, Open MPI answers for how it was built, even with that switched off, as it is in conda's package.
bool Team::takes_device_memory() const {
  const auto* const open_mpis_switch = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return ranks_.takes_device_memory != 0 && (open_mpis_switch == nullptr || *open_mpis_switch);
}

std::int64_t Team::maximum(std::int64_t value) const {
  maximum({&value, 1});
  return value;
}

void Team::maximum(std::span<std::int64_t> values) const {
  check_mpi(ranks_.maximum(ranks_.group, values.data(), static_cast<int>(values.size())), "reduction");
}

void Team::all_to_all(const void* sent, const Blocks& to, void* received, const Blocks& from) const {
  check_mpi(ranks_.all_to_all(ranks_.group, sent, to.counts.data(), to.starts.data(), received, from.counts.data(),
                              from.starts.data()),
            "exchange");
}

Team::Message Team::hear(int from, int status, const char* words) const {
  Message message{status, {}};
  std::snprintf(message.words.data(), message.words.size(), "%s", words);
  check_mpi(ranks_.broadcast(ranks_.group, &message, sizeof message, from), "broadcast");
  return message;
}

/// Every call starts with this one reduction, so ranks that are in different calls still meet in it.
void Team::settle(int status, const std::string& asked) const {
  const auto digest = static_cast<std::int64_t>(std::hash<std::string>()(asked) >> 1);
  std::array<std::int64_t, 3> found{status != TALLYMEM_OK ? count() - rank() : 0, digest, -digest};
  maximum(found);
  if (found[0] != 0) {
    const int lowest = count() - static_cast<int>(found[0]);
    const Message failure = hear(lowest, status, tallymem_last_error());
    throw Failure(static_cast<tallymem_status>(failure.status), "on rank ", lowest, ", ", failure.words.data());
  }
  if (found[1] != -found[2]) refuse_to_differ(asked);
}

void Team::refuse_to_differ(const std::string& asked) const {
  const Message firsts = hear(0, TALLYMEM_OK, asked.c_str());
  const int other = count() - static_cast<int>(maximum(asked != firsts.words.data() ? count() - rank() : 0));
  const Message others = hear(other, TALLYMEM_OK, asked.c_str());
  throw Failure(TALLYMEM_INVALID_ARGUMENT, "the ranks disagree: rank 0 was asked to ", firsts.words.data(),
                ", and rank ", other, " to ", others.words.data());
}

}  // namespace tallymem::library
