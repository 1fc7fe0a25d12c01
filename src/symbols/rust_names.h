#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tallymem::symbols {

/// Demangles either of Rust's schemes, without hashes and suffixes. The newer one's generic arguments are left out.
/// Gives nothing for any other symbol.
std::optional<std::string> rust_name(std::string_view symbol);

}  // namespace tallymem::symbols
