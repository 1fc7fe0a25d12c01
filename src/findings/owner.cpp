#include "findings/owner.h"

#include <algorithm>

#include "findings/phrases.h"
#include "libraries/rows.h"

namespace tallymem::findings {
namespace {

using ledger::Kind;

struct Words {
  Kind kind;
  std::string_view noun;
  std::string_view release_call;
};

constexpr Words words[] = {
    {Kind::plain, "device allocation", "cudaFree (cuMemFree)"},
    {Kind::managed, "managed allocation", "cudaFree (cuMemFree)"},
    {Kind::pinned, "pinned allocation", "cudaFreeHost (cuMemFreeHost)"},
    {Kind::registered, "registered buffer", "cudaHostUnregister (cuMemHostUnregister)"},
    {Kind::array, "CUDA array", "cudaFreeArray or cudaFreeMipmappedArray"},
    {Kind::pool, "memory pool", "cudaMemPoolDestroy (cuMemPoolDestroy)"},
    {Kind::pool_block, "stream-ordered allocation", "cudaFreeAsync (cuMemFreeAsync)"},
    {Kind::graph_pool, "graph memory pool", "cudaDeviceGraphMemTrim"},
    {Kind::graph_block, "graph allocation", "cudaFreeAsync or a free node"},
    {Kind::reservation, "address reservation", "cuMemAddressFree"},
    {Kind::physical, "physical allocation", "cuMemUnmap and cuMemRelease"},
    {Kind::mapping, "mapping", "cuMemUnmap"},
    {Kind::descriptor, "exported allocation", "close, on the descriptor from cuMemExportToShareableHandle"},
    {Kind::imported, "imported allocation", "cudaIpcCloseMemHandle, or cuMemUnmap and cuMemRelease"},
    {Kind::context, "context", "cuCtxDestroy"},
    {Kind::module, "module", "cuModuleUnload or cuLibraryUnload"},
    {Kind::stream, "stream", "cudaStreamDestroy (cuStreamDestroy)"},
    {Kind::event, "event", "cudaEventDestroy (cuEventDestroy)"},
    {Kind::graph, "graph executable", "cudaGraphExecDestroy (cuGraphExecDestroy)"},
};

}  // namespace

Owner owner_of(ledger::SiteId id, const Subject& subject) {
  const ledger::Site& site = subject.state.sites[id];
  Owner owner{.noun = std::string(row_of(site.kind).label), .origin = &subject.origins[site.stack]};
  if (const auto* found = std::ranges::find(words, site.kind, &Words::kind); found != std::end(words)) {
    owner.noun = found->noun;
    owner.release_call = found->release_call;
  }
  owner.library = owner.origin->library;
  const ledger::SiteId object_id = site.kind == Kind::library_object ? id : site.owner_site;
  if (object_id == ledger::no_id) {
    owner.name = owner.library.empty() ? owner.noun : owner.library;
    return owner;
  }

  const ledger::Site& object = subject.state.sites[object_id];
  owner.name = subject.name(object.noun);
  if (object_id == id) owner.noun = owner.name;
  owner.details = subject.name(object.details);
  if (object.details_vary && !owner.details.empty()) owner.details = "such as " + owner.details;
  owner.origin = &subject.origins[object.stack];
  if (const auto [library, row] = libraries::find_object(owner.name); row != nullptr) {
    owner.row = row;
    owner.library = library->name;
    owner.release_call = row->destroy_call;
  }
  return owner;
}

Finding finding_about(ledger::SiteId site, const Subject& subject) {
  const Owner owner = owner_of(site, subject);
  Finding finding{.space = subject.book_of(site).space, .owner = owner.name, .origin = *owner.origin};
  finding.call = subject.name(subject.state.sites[site].call);
  if (finding.origin.library.empty()) finding.origin.library = owner.library;
  return finding;
}

std::string devices_text(const std::set<trace::DeviceId>& devices) {
  std::vector<std::string> ordinals;
  for (const trace::DeviceId device : devices) {
    if (device != trace::DeviceId::none) ordinals.push_back(std::to_string(static_cast<int>(device)));
  }
  return ordinals.empty() ? "" : (ordinals.size() == 1 ? "GPU " : "GPUs ") + listed(ordinals);
}

}  // namespace tallymem::findings
