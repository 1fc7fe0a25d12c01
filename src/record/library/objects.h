// The live objects of libraries, by their handles, and when each was last used.
#pragma once

#include "record/core/lane.h"
#include "record/library/hooked.h"

namespace tallymem::record::library::objects {

/// A handle, made distinct from those of other libraries and kinds of object. Never 0.
enum class Name : std::uint64_t {};
Name name_of(const Hooked& library, std::uint8_t kind, std::uint64_t handle);

struct Entry;

/// Takes no lock. Null if no such object is live.
Entry* find(Name name);

trace::ObjectKey key_of(const Entry& entry);
trace::ObjectKey new_key();

/// An object that is `counted` may be made again while it lives, and then needs one more destruction.
[[nodiscard]] bool add(Name name, trace::ObjectKey key, bool counted);

/// Call before the object is destroyed, after which another thread may be given its handle. Tells whether that
/// was its last making.
bool remove(Lane& lane, Name name);

void use(Lane& lane, Entry& entry, trace::NameId call, const HookFrame* frame);

/// Whether this is another work area than the one that the object had.
bool change_work_area(Entry& entry, std::uint64_t address);

bool have_been_made();

/// For a snapshot: calls `visit` for each live object whose handle is a pointer.
void for_each_pointer(void* context, void (*visit)(void* context, trace::ObjectKey object, std::uint64_t handle));

void forget(const Hooked& library);
void forget_parent();

}  // namespace tallymem::record::library::objects
