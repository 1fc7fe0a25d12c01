// What the ledger knows of things that went wrong, and of the addresses and processes involved.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ledger/ids.h"

namespace tallymem::ledger {

struct Neighbour {
  std::uint64_t pid = 0;
  trace::NameId name{};
  Bytes bytes = 0;
  friend bool operator==(const Neighbour&, const Neighbour&) = default;
};

/// What was left when a request failed.
struct Room {
  std::optional<Bytes> device_free;
  std::optional<Bytes> addresses_free;
  Bytes address_limit = 0;
  std::vector<Neighbour> neighbours;
  friend bool operator==(const Room&, const Room&) = default;
};

/// What the same thread got after a request had failed, from the least telling to the most.
enum class Sequel : std::uint8_t { nothing, other_memory, same_variable, same_size, same_stack };

/// The calls from one stack that failed with one code.
struct Failure {
  trace::StackId stack{};
  trace::NameId call{};
  trace::NameId error{};
  std::int32_t code = 0;
  bool is_request = false;
  std::uint64_t count = 0;
  // Of the last of them:
  trace::Nanoseconds time = 0;
  std::uint64_t key = 0;
  std::uint64_t bytes = 0;
  trace::DeviceId device{};
  trace::Space space{};
  trace::Reason reason{};
  trace::Layer layer{};
  std::uint32_t variable = 0;
  std::uint64_t launches = 0;
  Sequel sequel{};
  /// The library call that it was in or was itself, and the object of that call.
  trace::NameId library_call{};
  SiteId object_site = no_id;
  trace::NameId object_details{};
  /// Set if that call failed too.
  std::optional<std::int32_t> library_code;
  trace::NameId library_error{};
  Room room;
  /// The largest sites in the space and device that ran out; what all of them held; and the part that was slack.
  std::vector<Holder> holders;
  Bytes held = 0;
  Bytes unused = 0;
  /// One bit for each device at which any of the calls was directed.
  std::uint64_t devices = 0;
  /// It was one of a framework's attempts, and the framework's own error stands for it.
  bool is_superseded = false;
  /// Any of them came to the prompt of an interactive session as an error.
  bool reached_prompt = false;
  friend bool operator==(const Failure&, const Failure&) = default;
};

/// The faults from one stack, as the last of them was.
struct Fault {
  Deed deed;
  trace::NameId library_call{};
  std::uint64_t address = 0;
  int signal = 0;
  bool is_write = false;
  bool is_fatal = false;
  std::uint64_t count = 0;
  friend bool operator==(const Fault&, const Fault&) = default;
};

/// One holding's time at an address.
struct Tenancy {
  SiteId site = 0;  // for a mapping, that of the memory behind it
  std::uint64_t key = 0;
  Bytes bytes = 0;
  trace::Layer layer{};
  trace::Nanoseconds began = 0;
  std::optional<Deed> end;
  bool went_with_context = false;
  bool is_shared = false;
  /// What stands for it in other processes, if it is shared and that is known.
  std::uint64_t token = 0;
  friend bool operator==(const Tenancy&, const Tenancy&) = default;
};

/// An address whose history is wanted. To keep that of all would cost memory without end.
struct Watch {
  std::uint64_t address = 0;
  trace::Nanoseconds until = ~trace::Nanoseconds{0};
  /// The latest few, oldest first.
  std::vector<Tenancy> tenancies;
  std::uint64_t count = 0;
  /// It began at a checkpoint that had forgotten some addresses.
  bool is_partial = false;
  friend bool operator==(const Watch&, const Watch&) = default;
};

/// How a live holding's tenancy began.
struct Tenant {
  trace::Nanoseconds began = 0;
  Bytes bytes = 0;
  SiteId site = no_id;  // none for a holding that has no tenancy
  friend bool operator==(const Tenant&, const Tenant&) = default;
};

/// What a watch needs to begin after the start. It is kept only of events that will not be there to replay.
struct Past {
  bool is_kept = false;
  bool is_partial = false;
  /// By holding.
  std::vector<Tenant> tenants;
  /// The last of each key and layer, as far as there is room.
  std::unordered_map<std::uint64_t, Tenancy> ended;
  friend bool operator==(const Past&, const Past&) = default;
};

/// Memory that was exported to other processes, or imported from one.
struct Share {
  HoldingId holding = no_id;  // until it is closed
  SiteId site = 0;
  std::uint64_t token = 0;
  Bytes bytes = 0;
  bool is_import = false;
  trace::Nanoseconds opened = 0;
  std::optional<Deed> closed;
  friend bool operator==(const Share&, const Share&) = default;
};

}  // namespace tallymem::ledger
