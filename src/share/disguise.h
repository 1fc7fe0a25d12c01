// Gives each private text a stand-in, which is numbered and so tells nothing of it.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "share/names.h"

namespace tallymem::share {

/// What the events of an image use a name for. The recorder's own are its calls, errors, nouns and shapes.
enum class Role : std::uint8_t { range, kernel, process, recorders };
using Roles = std::map<trace::NameId, Role>;

struct Inventory {
  /// By what it is, each text in the shared file that is more than a stand-in.
  std::map<std::string, std::set<std::string>> kept;
  /// By kind, the numbers of the stand-ins, by what they stand for.
  std::map<std::string, std::map<std::string, std::size_t>> replaced;
  Names names;
};

/// Equal texts get equal stand-ins in all runs. Each result is built afresh, so a field that is not named stays empty.
class Disguise {
 public:
  /// A stub is known by its kernel's name, so this must see each dictionary before the run's symbols are disguised.
  void find_kernels(const trace::Dictionary& dictionary, const trace::SymbolTable& table);

  trace::Dictionary dictionary(trace::Dictionary real, const Roles& roles);
  trace::SymbolTable symbols(const trace::SymbolTable& real);
  trace::RunInfo info(const trace::RunInfo& real);
  std::vector<std::string> command(const std::vector<std::string>& real);
  std::string damage(const std::string& real);

  Inventory take_inventory() { return std::move(inventory_); }

 private:
  std::string word(const std::string& kind, const std::string& real);
  std::string enter(const char* what, const std::string& real, std::string shown);
  std::string whole(const char* kind, const std::string& real);
  std::string sentence(const char* what, const std::string& real, bool (*is_public)(std::string_view));
  std::string version(const std::string& real);
  std::string name(const std::string& real, Role role);
  std::string range(const std::string& real);
  std::string member(const char* kind, const trace::Keeper& step);
  std::string cycle(const std::string& real);
  std::string scope(const char* kind, const std::string& real);
  trace::Keeper keeper(const trace::Keeper& real);
  trace::Keeper native_keeper(const trace::Keeper& real);
  std::string filled(std::string_view masked, std::string_view real, const std::string& kind);
  std::string path(std::string_view masked, std::string_view real, const char* kind);
  const std::string& source_file(const std::string& real);
  trace::Module module(const trace::Module& real);
  std::string function(const trace::SourceFrame& frame);
  std::vector<trace::Symbol> frames(const std::vector<trace::Symbol>& real, const std::string& module,
                                    trace::Language language);

  Inventory inventory_;
  std::map<std::string, std::string> files_;
  std::map<trace::Module, trace::Module> modules_;
  std::map<std::string, std::size_t> builds_;
  std::map<std::string, std::map<std::string, trace::SourceFrame>> kernels_of_stubs_;
};

}  // namespace tallymem::share
