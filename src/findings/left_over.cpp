#include "findings/left_over.h"

#include <algorithm>
#include <map>

namespace tallymem::findings {
namespace {

using ledger::Kind;

struct PlainKind {
  Kind kind;
  std::string_view noun;
  std::string_view release_call;
};

constexpr PlainKind plain_kinds[] = {
    {Kind::plain, "device allocation", "cudaFree (cuMemFree)"},
    {Kind::managed, "managed allocation", "cudaFree (cuMemFree)"},
    {Kind::pinned, "pinned allocation", "cudaFreeHost (cuMemFreeHost)"},
    {Kind::array, "CUDA array", "cudaFreeArray or cudaFreeMipmappedArray"},
    {Kind::pool_block, "stream-ordered allocation", "cudaFreeAsync (cuMemFreeAsync)"},
};

/// Objects that malloc made one by one are at least this far apart.
constexpr std::int64_t least_heap_stride = 32;

/// In order.
std::vector<std::uint32_t> distinct(std::span<const ledger::Holding* const> holdings,
                                    std::uint32_t ledger::Holding::* field) {
  std::vector<std::uint32_t> values;
  values.reserve(holdings.size());
  for (const ledger::Holding* holding : holdings) values.push_back(holding->*field);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace

std::vector<LeftOver> find_left_over(const Subject& subject) {
  const ledger::State& state = subject.state;
  std::vector<std::vector<const ledger::Holding*>> by_site(state.sites.size());
  std::vector<std::optional<ledger::Progress>> swept_at(state.sites.size());
  for (const ledger::Book& book : state.books) {
    for (const ledger::Holding& holding : book.swept) {
      by_site[holding.site].push_back(&holding);
      swept_at[holding.site] = book.swept_at;
    }
  }
  for (const ledger::Holding& holding : state.holdings) {
    if (holding.site != ledger::no_id) by_site[holding.site].push_back(&holding);
  }
  std::vector<LeftOver> all;
  for (ledger::SiteId id = 0; id < state.sites.size(); ++id) {
    const ledger::Site& site = state.sites[id];
    const auto* plain = std::ranges::find(plain_kinds, site.kind, &PlainKind::kind);
    if (by_site[id].empty() || plain == std::end(plain_kinds)) continue;
    ledger::Amount amount{.count = std::ssize(by_site[id])};
    for (const ledger::Holding* holding : by_site[id]) amount.bytes += holding->bytes;
    const std::vector<std::uint32_t> variables = distinct(by_site[id], &ledger::Holding::variable);
    const bool in_one_array = std::ssize(variables) == amount.count &&
                              variables.back() - variables.front() < least_heap_stride * (amount.count - 1);
    const Origin& origin = subject.origins[site.stack];
    all.push_back({&site, &origin, subject.dictionary.damaged || origin.stack.empty(), state.books[site.book].space,
                   plain->noun, plain->release_call, amount,
                   std::ssize(distinct(by_site[id], &ledger::Holding::thread)), std::ssize(variables), in_one_array,
                   swept_at[id]});
  }
  return all;
}

std::vector<LeftOverGroup> group_by_site(std::span<const LeftOver> all) {
  std::map<std::tuple<trace::Space, std::string, Origin::Identity>, LeftOverGroup> groups;
  for (const LeftOver& left : all) {
    const std::string owner = left.origin->library.empty() ? std::string(left.noun) : left.origin->library;
    LeftOverGroup& group = groups[{left.space, owner, left.origin->identity()}];
    group.stacks.push_back({left.origin, left.amount});
    group.finding.space = left.space;
    group.finding.owner = owner;
    group.finding.amount.bytes += left.amount.bytes;
    group.finding.amount.count += left.amount.count;
    if (group.largest == nullptr || left.amount.bytes > group.largest->amount.bytes) group.largest = &left;
  }
  std::vector<LeftOverGroup> result;
  for (auto& [key, group] : groups) {
    group.finding.origin = *group.largest->origin;
    group.finding.callers = split_by_caller(group.stacks);
    result.push_back(std::move(group));
  }
  return result;
}

}  // namespace tallymem::findings
