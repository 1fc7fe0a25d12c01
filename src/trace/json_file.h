#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "trace/file.h"

/// An empty optional is null.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  template <class Json>
  static void to_json(Json& json, const std::optional<T>& value) {
    json = value ? Json(*value) : Json();
  }
  template <class Json>
  static void from_json(const Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.template get<T>());
  }
};

namespace tallymem::trace {

/// Throws `Error`, which calls the file `name`, if it has over `max_bytes` or is beyond the other limits on JSON; and
/// the library's own exceptions if it is no JSON. Null if it has a number that no field could.
nlohmann::json read_json(const InputFile& file, std::uint64_t max_bytes, std::string_view name);

/// Paths and arguments need not be UTF-8, which JSON must be. As ASCII, they cannot steer a terminal either.
template <class Json>
std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace tallymem::trace
