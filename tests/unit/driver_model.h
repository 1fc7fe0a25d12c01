// A simple model of a driver with two devices. It keeps a flat list of what exists, works everything out afresh from
// that list, and tells a story the events that a recorder would write.
#pragma once

#include <algorithm>
#include <functional>

#include "story.h"

namespace tallymem::test {

class DriverModel {
 public:
  static constexpr int devices = 2;

  explicit DriverModel(Story& story) : story_(story) {}

  /// Any three numbers are a step.
  void step(unsigned what, unsigned which, unsigned size) {
    story_.lane = size % 3;
    device_ = static_cast<int>(size / 3 % devices);
    stack_ = trace::StackId{1 + size % 5};
    if (!has_context_[device_]) return make_context();
    const Bytes bytes = 1 + size * 7919L % (5 * MiB);
    switch (what % 12) {
      case 0:
      case 1:
        return add(Kind::plain, Layer::address, size % 2 == 0 ? bytes : bytes % 4096 + 1);
      case 2:
        return add(Kind::managed, Layer::address, bytes);
      case 3:
        return add(Kind::physical, Layer::handle, round_up(bytes, page));
      case 4:
        return add_child(Kind::physical, which, size % 2 == 0 ? Kind::mapping : Kind::descriptor, bytes);
      case 5:
        return size % 4 == 0 ? add(Kind::pool, Layer::object, 0)
                             : add_child(Kind::pool, which, Kind::pool_block, bytes);
      case 6:
        return call(Kind::stream, [&] { overhead_[device_] += page; });
      case 7:
        return size % 8 == 0 ? end_context() : retain(which);
      case 8:
        if (size % 4 == 0) unseen_[device_] += page;
        return call(Kind::other, [&] { trim_pools(); });
      default:
        return drop(which);
    }
  }

  /// What the lines of one kind must add up to.
  [[nodiscard]] Bytes bytes_of(int device, Kind kind) const {
    Bytes sum = 0;
    for (const Thing& thing : things_) {
      if (thing.device != device) continue;
      if (thing.kind == Kind::pool && kind == Kind::pool) sum += is_held(thing) ? thing.bytes - used_in(thing) : 0;
      if (thing.kind == Kind::physical && kind == Kind::descriptor)
        sum += !is_held(thing) && has_child(thing, Kind::descriptor) ? thing.bytes : 0;
      const bool has_own_bytes =
          thing.kind != Kind::pool && thing.kind != Kind::mapping && thing.kind != Kind::descriptor;
      if (thing.kind == kind && has_own_bytes && is_held(thing)) sum += thing.bytes;
    }
    if (kind == Kind::rounding) return paged(device) - bytes_of(device, Kind::plain);
    if (kind == Kind::context) return has_context_[device] ? context_bytes : 0;
    return kind == Kind::stream ? overhead_[device] : sum;
  }

  [[nodiscard]] Bytes figure(int device) const {
    if (!has_context_[device]) return trace::no_figure;
    Bytes sum = unseen_[device];
    for (const Kind kind :
         {Kind::plain, Kind::rounding, Kind::physical, Kind::pool, Kind::pool_block, Kind::context, Kind::stream}) {
      sum += bytes_of(device, kind);
    }
    return sum;
  }

  [[nodiscard]] Bytes unseen(int device) const { return unseen_[device]; }
  [[nodiscard]] Bytes highest(int device) const { return highest_[device]; }

 private:
  static constexpr Bytes page = 2 * MiB;
  static constexpr Bytes context_bytes = 100 * MiB;

  struct Thing {
    Kind kind;
    Layer layer;
    int device;
    std::uint64_t key;
    Bytes bytes;
    std::size_t parent = ~0UL;
    int handles = 1;
  };

  static Bytes round_up(Bytes bytes, Bytes unit) { return (bytes + unit - 1) / unit * unit; }
  [[nodiscard]] trace::ContextId context() const { return static_cast<trace::ContextId>(1 + device_); }
  [[nodiscard]] bool is_child(const Thing& child, const Thing& parent) const {
    return child.handles != 0 && child.parent < things_.size() && &things_[child.parent] == &parent;
  }
  [[nodiscard]] bool has_child(const Thing& parent, Kind kind) const {
    return std::ranges::any_of(things_,
                               [&](const Thing& child) { return child.kind == kind && is_child(child, parent); });
  }
  [[nodiscard]] bool is_held(const Thing& thing) const {
    return thing.handles != 0 || has_child(thing, Kind::mapping) || has_child(thing, Kind::pool_block);
  }

  [[nodiscard]] Bytes used_in(const Thing& pool) const {
    Bytes sum = 0;
    for (const Thing& child : things_) sum += is_child(child, pool) ? child.bytes : 0;
    return sum;
  }

  /// Large allocations have pages of their own, and small ones share one.
  [[nodiscard]] Bytes paged(int device) const {
    Bytes large = 0;
    Bytes small = 0;
    for (const Thing& thing : things_) {
      if (thing.kind != Kind::plain || thing.device != device || thing.handles == 0) continue;
      (thing.bytes > 4096 ? large : small) += thing.bytes > 4096 ? round_up(thing.bytes, page) : thing.bytes;
    }
    return large + round_up(small, page);
  }

  /// The lowest that is free, so that keys are reused at once.
  [[nodiscard]] std::uint64_t free_key(Layer layer) const {
    std::uint64_t key = 16;
    const auto has_key = [&](const Thing& thing) { return thing.layer == layer && thing.key == key && is_held(thing); };
    while (std::ranges::any_of(things_, has_key)) key += 16;
    return key;
  }

  Thing* pick(unsigned which, const std::function<bool(const Thing&)>& fits) {
    std::vector<Thing*> fitting;
    for (Thing& thing : things_) {
      if (has_context_[thing.device] && fits(thing)) fitting.push_back(&thing);
    }
    return fitting.empty() ? nullptr : fitting[which % fitting.size()];
  }

  void read(const std::array<Bytes, devices>& figures, Reading reading, Kind cause) {
    for (int device = 0; device < devices; ++device) {
      highest_[device] = std::max(highest_[device], figures[device]);
      story_.tell(trace::Measure{.bytes = figures[device],
                                 .stack = stack_,
                                 .context = device == device_ ? context() : trace::ContextId{},
                                 .device = static_cast<trace::DeviceId>(device),
                                 .reading = reading,
                                 .cause = cause,
                                 .on_device = device == device_});
    }
  }

  /// As the recorder does it: the figure is read only around calls that change it, or might.
  void call(Kind cause, const std::function<void()>& change, const trace::Acquire* acquired = nullptr,
            const trace::Release* released = nullptr) {
    const std::array before{figure(0), figure(1)};
    change();
    const std::array after{figure(0), figure(1)};
    const bool measured = before != after || cause == Kind::other;
    if (released != nullptr) story_.release(released->key, released->layer, measured);
    if (measured) read(before, Reading::before_call, cause);
    if (acquired != nullptr) story_.tell(*acquired);
    if (!measured) return;
    for (const Thing& thing : things_) {
      if (thing.kind == Kind::pool && thing.handles != 0)
        story_.tell(trace::Measure{.bytes = thing.bytes, .subject = thing.key, .reading = Reading::pool_size});
    }
    read(after, Reading::after_call, cause);
  }

  void add(Kind kind, Layer layer, Bytes bytes, Thing* parent = nullptr) {
    const Thing thing{kind,    layer,
                      device_, free_key(layer),
                      bytes,   parent != nullptr ? static_cast<std::size_t>(parent - things_.data()) : ~0UL};
    const trace::Acquire event{.key = thing.key,
                               .bytes = static_cast<std::uint64_t>(bytes),
                               .parent = parent != nullptr ? parent->key : 0,
                               .stack = stack_,
                               .context = kind == Kind::plain || kind == Kind::managed ? context() : trace::ContextId{},
                               .device = static_cast<trace::DeviceId>(device_),
                               .layer = layer,
                               .kind = kind};
    const auto change = [&] {
      if (kind == Kind::pool_block)
        parent->bytes = std::max(parent->bytes, round_up(used_in(*parent) + bytes, 8 * MiB));
      things_.push_back(thing);
    };
    call(Kind::rounding, change, &event);
  }

  void add_child(Kind of, unsigned which, Kind kind, Bytes bytes) {
    Thing* parent = pick(which, [of](const Thing& thing) { return thing.kind == of && thing.handles != 0; });
    if (parent == nullptr) return;
    device_ = parent->device;
    add(kind,
        kind == Kind::mapping      ? Layer::mapping
        : kind == Kind::descriptor ? Layer::descriptor
                                   : Layer::address,
        bytes, parent);
  }

  void retain(unsigned which) {
    Thing* mapped = pick(which, [this](const Thing& thing) { return has_child(thing, Kind::mapping); });
    if (mapped == nullptr) return;
    ++mapped->handles;
    story_.tell(trace::Reference{.key = mapped->key, .layer = Layer::handle});
  }

  void drop(unsigned which) {
    Thing* dropped = pick(which, [](const Thing& thing) { return thing.handles != 0; });
    if (dropped == nullptr) return;
    device_ = dropped->device;
    const trace::Release event{.key = dropped->key, .layer = dropped->layer};
    call(Kind::rounding, [dropped] { --dropped->handles; }, nullptr, &event);
  }

  void trim_pools() {
    for (Thing& thing : things_) {
      if (thing.kind == Kind::pool && thing.handles != 0 && thing.device == device_)
        thing.bytes = round_up(used_in(thing), 8 * MiB);
    }
  }

  void make_context() {
    const trace::Acquire event{.key = static_cast<std::uint64_t>(context()),
                               .stack = stack_,
                               .context = context(),
                               .device = static_cast<trace::DeviceId>(device_),
                               .layer = Layer::context,
                               .kind = Kind::context};
    call(Kind::context, [this] { has_context_[device_] = true; }, &event);
  }

  void end_context() {
    const trace::Release event{.key = static_cast<std::uint64_t>(context()), .layer = Layer::context};
    const auto change = [this] {
      has_context_[device_] = false;
      overhead_[device_] = unseen_[device_] = 0;
      for (Thing& thing : things_) {
        if (thing.device == device_ && (thing.kind == Kind::plain || thing.kind == Kind::managed)) thing.handles = 0;
      }
    };
    call(Kind::context, change, nullptr, &event);
  }

  Story& story_;
  std::vector<Thing> things_;
  int device_ = 0;
  trace::StackId stack_{};
  std::array<bool, devices> has_context_{};
  std::array<Bytes, devices> overhead_{};
  std::array<Bytes, devices> unseen_{};
  std::array<Bytes, devices> highest_{};
};

}  // namespace tallymem::test
