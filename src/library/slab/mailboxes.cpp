#include "library/slab/mailboxes.h"

namespace tallymem::library {

Cache::Lease Mailboxes::lease(Device& device, const Context& context, std::size_t each_bytes, bool are_pinned) {
  const CacheKey key{&context, CacheKey::Kind::mailboxes, {static_cast<std::int64_t>(each_bytes), are_pinned ? 1 : 0}};
  const auto wanted = [&] {
    return text(are_pinned ? "pin " : "allocate ", Size{Layout::mailboxes * each_bytes}, " for an exchange");
  };
  return device.lease(key, Cache::Sharing::alone, wanted,
                      [&] { return std::make_unique<Mailboxes>(device.budget, key, each_bytes, are_pinned); });
}

Mailboxes::Mailboxes(Budget& budget, const CacheKey& its_key, std::size_t each_bytes, bool are_pinned)
    : Cached(budget, its_key, are_pinned ? 0 : Layout::mailboxes * each_bytes,
             are_pinned ? "FFT exchange, in pinned memory" : "FFT exchange",
             are_pinned ? Layout::mailboxes * each_bytes : 0),
      each_bytes_(each_bytes),
      are_pinned_(are_pinned),
      packed_{make_event(*key.context), make_event(*key.context)} {
  if (are_pinned) {
    void* pinned = nullptr;
    TALLYMEM_CALL(cuMemAllocHost, &pinned, Layout::mailboxes * each_bytes);
    start_ = static_cast<std::byte*>(pinned);
  } else {
    CUdeviceptr address = 0;
    TALLYMEM_CALL(cuMemAlloc, &address, holding.bytes);
    start_ = reinterpret_cast<std::byte*>(address);
  }
}

Mailboxes::~Mailboxes() {
  const Context& context = *key.context;
  if (!context.is_alive()) return;
  are_pinned_ ? context.calls.cuMemFreeHost(start_) : context.calls.cuMemFree(reinterpret_cast<CUdeviceptr>(start_));
}

}  // namespace tallymem::library
