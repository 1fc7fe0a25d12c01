#include "findings/tenancy.h"

#include "findings/owner.h"
#include "findings/phrases.h"
#include "findings/places.h"

namespace tallymem::findings {

std::string tenancy_text(const ledger::Tenancy& tenancy, const Subject& subject) {
  const ledger::Site& site = subject.state.sites[tenancy.site];
  const Owner owner = owner_of(tenancy.site, subject);
  const std::string device = devices_text({subject.book_of(tenancy.site).device});
  const bool is_owned = site.owner_site != ledger::no_id;
  return fmt::format("{}{}{}, made {} {}", with_article(owner.noun),
                     tenancy.bytes != 0 ? " of " + size_text(tenancy.bytes) : "", device.empty() ? "" : " on " + device,
                     is_owned ? "for " + with_article(owner.with_details(owner.name)) : "by " + subject.name(site.call),
                     origin_text(*owner.origin));
}

std::string ending_text(const ledger::Tenancy& tenancy, const Subject& subject) {
  const ledger::Deed end = tenancy.end.value_or(ledger::Deed{});
  if (end.call == trace::NameId{}) return "replaced by another at the same address";
  const std::string call = subject.name(end.call);
  const char* how = !tenancy.went_with_context                ? "released by"
                    : call.find("Reset") != std::string::npos ? "lost to a device reset, by"
                                                              : "lost when its context ended, by";
  return fmt::format("{} {} {}", how, call, origin_text(subject.origins[end.stack]));
}

std::string offset_text(const ledger::Tenancy& tenancy, std::uint64_t address) {
  const std::uint64_t offset = address - tenancy.key;
  const std::string size = offset >= 1 << 20 ? " (" + size_text(static_cast<double>(offset)) + ")" : "";
  return offset == 0 ? "the start of" : counted(offset, "byte") + size + " into";
}

}  // namespace tallymem::findings
