#include "findings/keepers.h"

#include <map>

#include "findings/phrases.h"
#include "findings/places.h"
#include "findings/proof.h"

namespace tallymem::findings {
namespace {

using trace::Hold;
using trace::Keeper;

/// A path goes on to a next step that keeps this part of what the last does.
constexpr double most = 0.6;

/// A look may have come well before a pile's top. One that saw less than this part saw only its latest items.
constexpr Bytes pile_to_seen = 8;

/// Of the steps in a path, the earliest here says what to do about it.
constexpr Hold by_importance[] = {Hold::cycle, Hold::last_error,   Hold::history, Hold::graph,   Hold::traceback,
                                  Hold::cache, Hold::bounded_item, Hold::item,    Hold::closure, Hold::unnamed};

bool is_collection(const Keeper& step) {
  return step.hold == Hold::graph || step.hold == Hold::cache || step.hold == Hold::bounded_item ||
         (step.hold == Hold::item && step.name.empty());
}

/// Writes a path as expressions, with words where Python has none for a step.
class Wording {
 public:
  void add(const Keeper& step) {
    const std::string& name = step.name;
    switch (step.hold) {
      case Hold::global:
        return begin(step.of == "__main__" || step.of == "__mp_main__" ? name : step.of + "." + name);
      case Hold::history:
        return begin(name, " in the session's output history");
      case Hold::local:
        return begin(name, step.of == "<module>" ? "" : fmt::format(" in {}()", short_name(step.of)));
      case Hold::closure:
        return begin(name, fmt::format(" in the closure of {}()", short_name(step.of)));
      case Hold::default_argument:
        return begin(name, fmt::format(" as the default argument of {}()", short_name(step.of)));
      case Hold::variable:
      case Hold::thread_variable:
      case Hold::stack_variable:
        return begin_native(step);
      case Hold::attribute:
        return extend("." + name);
      case Hold::pointee:
        return extend("->" + name);
      case Hold::traceback:
        return extend(".__traceback__");
      case Hold::gradient:
        return extend(".grad");
      case Hold::item:
      case Hold::bounded_item:
      case Hold::cache:
        if (is_native_) return static_cast<void>(place_ += step.of.empty() ? "" : fmt::format(" ({})", step.of));
        if (step.of == "lru_cache") return say("its lru_cache");
        return extend(name.empty() ? "[...]" : fmt::format("['{}']", name));
      case Hold::graph:
        return say("its autograd graph");
      case Hold::last_error:
        return say(fmt::format("the last traceback, of {}", with_article(step.of)));
      case Hold::unnamed:
        return say(fmt::format("{} that only native code or a running line refers to", with_article(step.of)));
      case Hold::cycle:
        say(fmt::format(
            "a reference cycle that awaits the collector ({})",
            name.empty() ? "with " + with_article(step.of) : fmt::format("`{0}{1}` is that {0}", step.of, name)));
    }
  }

  [[nodiscard]] std::string text() const {
    std::vector<std::string> parts = parts_;
    if (!expression_.empty()) parts.push_back(fmt::format("`{}`{}", expression_, place_));
    return fmt::format("{}", fmt::join(parts, ", through "));
  }

 private:
  void begin_native(const Keeper& step) {
    is_native_ = true;
    const std::string function = step.of.empty() ? "" : fmt::format(" in {}()", short_name(step.of));
    if (!step.name.empty()) return begin(step.name, step.hold == Hold::thread_variable ? ", thread-local" : function);
    say(step.hold == Hold::variable          ? "static data"
        : step.hold == Hold::thread_variable ? "thread-local storage"
                                             : "a local variable" + function);
  }
  void say(std::string words) {
    begin("");
    parts_.push_back(std::move(words));
  }
  void begin(std::string expression, std::string place = "") {
    if (!expression_.empty()) parts_.push_back(fmt::format("`{}`{}", expression_, place_));
    expression_ = std::move(expression);
    place_ = std::move(place);
  }
  void extend(const std::string& more) {
    if (!expression_.empty() || more != ".__traceback__") expression_ += more;
  }

  std::vector<std::string> parts_;
  std::string expression_;
  std::string place_;
  bool is_native_ = false;
};

std::string text_of(std::span<const Keeper> steps) {
  Wording wording;
  for (const Keeper& step : steps) wording.add(step);
  return wording.text();
}

/// The frames that an error is leaving are known by their own names, and not by what unwinds them. Only a session goes
/// on with the traceback of one that reached the top.
std::span<const Keeper> without_unwinding(std::span<const Keeper> steps, const Subject& subject) {
  if (steps.size() > 1 && steps[0].hold == Hold::local && steps[1].hold == Hold::local) return steps.subspan(1);
  if (steps.front().hold != Hold::last_error || subject.state.looks.is_interactive) return steps;
  return {std::ranges::find(steps, Hold::local, &Keeper::hold), steps.end()};
}

HeldBy describe(std::span<const Keeper> steps, const Amount& amount) {
  const auto* decisive = std::ranges::find_if(by_importance, [&](Hold hold) {
    return std::ranges::any_of(
        steps, [hold](const Keeper& step) { return step.hold == hold && (hold != Hold::item || step.name.empty()); });
  });
  const auto collection = std::ranges::find_if(steps, is_collection);
  if (trace::is_native(steps.front().hold)) {
    return {.path = text_of(steps),
            .container = text_of({steps.begin(), collection}),
            .hold = collection != steps.end() ? Hold::item : steps.back().hold,
            .amount = amount,
            .is_native = true,
            .is_named = !steps.front().name.empty()};
  }
  const auto inner = std::ranges::find_if(steps.begin(), collection, is_private);
  return {text_of(steps),
          text_of({steps.begin(), collection}),
          decisive != std::end(by_importance) ? *decisive : steps.back().hold,
          amount,
          inner != collection ? text_of({steps.begin(), inner}) : "",
          steps.back().of == "ndarray" && steps.back().name == "base"};
}

void add(ledger::Kept& sum, const ledger::Kept& more) {
  for (const auto& [keeper, amount] : more) sum[keeper] += amount;
}

}  // namespace

bool is_private(const Keeper& step) { return step.hold == Hold::attribute && step.name.starts_with('_'); }

std::vector<HeldBy> largest_keepers(const ledger::Kept& kept, const Subject& subject) {
  struct Branch {
    Keeper step;
    trace::KeeperId first{};
    Amount amount;
    std::map<std::tuple<Hold, std::string, std::string>, Branch> next;
  } root;
  for (const auto& [keeper, amount] : kept) {
    const std::vector<Keeper> path = subject.dictionary.path(keeper);
    if (path.empty()) continue;
    Branch* branch = &root;
    for (const Keeper& step : without_unwinding(path, subject)) {
      branch = &branch->next.try_emplace({step.hold, step.name, step.of}, Branch{step, keeper}).first->second;
      branch->amount += amount;
    }
  }
  // Of equal ones the first that was seen leads, so that their names, which `share` replaces, decide nothing.
  std::multimap<trace::KeeperId, const Branch*> as_seen;
  for (const auto& [key, branch] : root.next) as_seen.emplace(branch.first, &branch);
  std::vector<HeldBy> all;
  for (const auto& [id, first] : as_seen) {
    std::vector<Keeper> steps;
    Amount amount;
    for (const Branch* branch = first; branch != nullptr;) {
      steps.push_back(branch->step);
      amount = branch->amount;
      const auto next = std::ranges::find_if(branch->next, [&](const auto& entry) {
        return static_cast<double>(entry.second.amount.bytes) >= most * static_cast<double>(amount.bytes);
      });
      branch = next != branch->next.end() ? &next->second : nullptr;
    }
    all.push_back(describe(steps, amount));
  }
  std::ranges::stable_sort(all, std::greater{}, [](const HeldBy& held) { return held.amount.bytes; });
  return all;
}

std::optional<HeldBy> keeper_of(std::span<const ledger::SiteId> sites, Bytes bytes, const Subject& subject) {
  ledger::Kept kept;
  for (const ledger::SiteId site : sites) {
    if (const auto best = subject.state.looks.best.find(site); best != subject.state.looks.best.end())
      add(kept, best->second);
    const auto scans = subject.state.scans.sites.find(site);
    if (scans != subject.state.scans.sites.end() && !subject.origins[subject.state.sites[site].stack].is_scripted() &&
        !is_known_to_its_library(site, subject))
      add(kept, scans->second.best);
  }
  const std::vector<HeldBy> all = largest_keepers(kept, subject);
  if (all.empty() || pile_to_seen * all.front().amount.bytes < bytes) return std::nullopt;
  // One small object speaks for all that are near it only if it is one of many in a container.
  const bool is_chance = subject.state.sites[sites.front()].kind == ledger::Kind::anonymous_map &&
                         !all.front().is_native && all.front().container == all.front().path &&
                         all.front().hold != Hold::cycle;
  return is_chance ? std::nullopt : std::optional(all.front());
}

std::optional<HeldBy> keeper_of_pile(std::span<const ledger::SiteId> sites, Bytes bytes, const Subject& subject) {
  constexpr std::int64_t many = 6;
  const std::optional<HeldBy> held = keeper_of(sites, 0, subject);
  const bool has_many = held && held->container != held->path && held->amount.count >= many;
  return has_many ? held : keeper_of(sites, bytes, subject);
}

bool is_in_static_data(trace::KeeperId keeper, const Subject& subject) {
  const std::vector<Keeper> path = subject.dictionary.path(keeper);
  return !path.empty() && path.front().hold == Hold::variable;
}

ledger::Kept kept_in(const ledger::Look& look, trace::Space space, const Subject& subject) {
  ledger::Kept kept;
  for (const auto& [site, its] : look.sites) {
    if (subject.book_of(site).space == space) add(kept, its);
  }
  return kept;
}

ledger::Kept kept_at_shortage(trace::Space space, const Subject& subject) {
  ledger::Kept kept;
  for (const auto& [site, scans] : subject.state.scans.sites) {
    if (scans.running.scan >= subject.state.scans.at_shortage && subject.state.scans.at_shortage != 0 &&
        subject.book_of(site).space == space)
      add(kept, scans.running.kept);
  }
  return kept;
}

std::string remedy_for(const HeldBy& held, bool has_tensors) {
  const std::string& variable = held.container;
  if (held.is_native) return fmt::format("Bound {}: release or erase what is no longer needed there.", variable);
  switch (held.hold) {
    case Hold::graph:
      return fmt::format(
          "Call .detach() or .item() on what goes into {}, or work under torch.no_grad() if no gradients are needed.",
          variable);
    case Hold::traceback:
      return fmt::format(
          "A traceback keeps the variables of all its frames. Put str(error) into {} in place of the exception, or "
          "call "
          "traceback.clear_frames(error.__traceback__).",
          variable);
    case Hold::cache:
      return fmt::format("Give the cache of {} a small maxsize, or call its cache_clear().", variable);
    case Hold::bounded_item:
      return fmt::format("{} has a limit that is too high for items of this size. Lower it.", variable);
    case Hold::cycle:
      return "Break the cycle with a weakref, or by clearing one of its references when it is done with, or call "
             "gc.collect() now and then. The collector counts objects and not bytes, so it may come too late.";
    case Hold::last_error:
      return "Raise another error, as with 1/0, and then call gc.collect(): the session keeps only the last traceback, "
             "with the variables of all its frames.";
    case Hold::history:
      return "Clear it with %reset -f out in IPython, or del builtins._ at Python's own prompt. Assign a result, or "
             "end its "
             "line with a semicolon in IPython, to keep it out of the history.";
    case Hold::unnamed:
      return "Find what passes it to a library or builds it in one expression, and bound it there.";
    default:
      if (held.is_by_view)
        return fmt::format("Each view in {} keeps the whole array that it is of. Keep its .copy() instead.", variable);
      if (!held.owner.empty()) {
        return fmt::format(
            "It piles up inside {}. Finish with what each step adds there (close, cancel, read or remove it), or start "
            "afresh now and then.",
            held.owner);
      }
      if (held.container == held.path)
        return fmt::format("{} gets larger with every step. Write it out and start afresh now and then.", variable);
      return fmt::format("Bound {}: keep only the last few, as collections.deque(maxlen=...) does, or clear it{}.",
                         variable,
                         has_tensors ? ", or keep numbers or host copies in place of what is on the GPU" : "");
  }
}

}  // namespace tallymem::findings
