#include <algorithm>
#include <cctype>
#include <charconv>

#include "cli/commands.h"
#include "cli/replay.h"
#include "cli/sources.h"
#include "report/json.h"

namespace tallymem::cli {

std::optional<std::uint64_t> parse_address(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const bool has_prefix = text.starts_with("0x") || text.starts_with("0X");
  // Only a hexadecimal number is printed with zeros before it.
  const bool is_hexadecimal = has_prefix || text.starts_with('0') ||
                              std::ranges::any_of(text, [](unsigned char digit) { return std::isalpha(digit); });
  if (has_prefix) text.remove_prefix(2);
  std::uint64_t address = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), address, is_hexadecimal ? 16 : 10);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(address) : std::nullopt;
}

void who_command(const WhoOptions& options) {
  symbols::Resolver resolver(findings::needs_lines);
  const Sources sources({&options.folder, 1});
  const Replayer replayer(sources.runs(), resolver);
  report::Who who{options.address, std::vector<report::Who::Process>(replayer.size())};
  replayer.replay({}, options.address, [&](std::size_t number, const Replayed& replayed) {
    who.processes[number] = report::describe_address(replayed.image, replayed.run.info, replayed.subject);
    who.processes[number].is_folded = replayed.folded_until != 0;
  });
  std::ranges::stable_sort(who.processes, {}, [](const report::Who::Process& process) { return process.header.rank; });
  write_output(options.format == "json" ? report::to_json(who) : report::to_text(who), {});
}

}  // namespace tallymem::cli
