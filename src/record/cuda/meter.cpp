#include "record/cuda/meter.h"

#include <sys/ioctl.h>

#include <bit>
#include <mutex>

#include "nvml/figure.h"
#include "record/core/c_library.h"
#include "record/core/dictionary.h"
#include "record/core/text.h"
#include "record/cuda/driver.h"
#include "record/fault/backend.h"

namespace tallymem::record::cuda::meter {

constinit std::atomic<Devices> in_use;
constinit std::atomic<Devices> identified;

namespace {

using trace::FigureSource;

struct Device {
  trace::DeviceEntry entry;
  nvml::Device handle;
  bool pid_was_listed;  // before this process had a context, so that it may be another's
  char name[96];
  // The last reading.
  std::int64_t figure;
  std::uint64_t entries_before;
  trace::Nanoseconds read_at;
};

/// Beyond this a reading is not used again, in case something other than this process has changed its figure.
constexpr trace::Nanoseconds reading_lifetime = 10'000'000;

// A reading and its time are taken together under this lock, so that the readings' order is their times' order.
Mutex reading_mutex;
// Held around the driver calls that set a device up, which the other may not be.
Mutex setup_mutex;
nvml::Library library;
bool library_is_open;
Device devices[max_devices];
nvml::Process listed[nvml::max_processes];
std::atomic<std::uint64_t> kernel_entries;
// Of measured calls.
std::uint64_t calls_begun;
std::uint64_t calls_ended;

Devices bit(trace::DeviceId device) { return Devices{1} << static_cast<int>(device); }

/// NVML names a whole GPU "GPU-…" and a MIG partition "MIG-…".
nvml::Device find_in_nvml(const CUuuid& uuid, trace::DeviceEntry& entry) {
  for (const char* prefix : {"GPU", "MIG"}) {
    Text<sizeof entry.uuid> name;
    name << prefix;
    for (std::size_t index = 0; index < sizeof uuid.bytes; ++index) {
      const auto byte = static_cast<unsigned char>(uuid.bytes[index]);
      const std::string_view digits = "0123456789abcdef";
      if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) name << "-";
      name << std::string_view(&digits[byte >> 4], 1) << std::string_view(&digits[byte & 15], 1);
    }
    std::memcpy(entry.uuid, name.c_str(), sizeof entry.uuid);
    if (nvml::Device handle = library.device(entry.uuid)) return handle;
  }
  return nullptr;
}

/// In a container NVML may list the host's process ids. Ours is the one whose figure alone rises and falls by the size
/// of a small allocation. The size varies, to tell apart ranks that are doing the same.
unsigned find_pid_by_probe(const Device& device) {
  constexpr int attempts = 4;
  constexpr std::uint64_t granule = 2 << 20;
  static nvml::Process lists[3][nvml::max_processes];
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, static_cast<int>(device.entry.id)}};
  const RelaxedCapture relaxed;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::uint64_t size = granule * (1 + mix(now(), attempt) % 16);
    const std::span before = library.processes(device.handle, lists[0]);
    CUmemGenericAllocationHandle probe = 0;
    if (before.empty()) return 0;
    if (driver::cuMemCreate(&probe, size, &properties, 0) != CUDA_SUCCESS) continue;
    const std::span during = library.processes(device.handle, lists[1]);
    driver::cuMemRelease(probe);
    const std::span after = library.processes(device.handle, lists[2]);

    const auto moved = [&](const nvml::Process& process) {
      return nvml::used_by(during, process.pid) == process.used + size &&
             nvml::used_by(after, process.pid) == process.used;
    };
    if (std::ranges::count_if(before, moved) == 1) return std::ranges::find_if(before, moved)->pid;
  }
  return 0;
}

bool is_own(const Device& device) {
  return device.entry.source == FigureSource::own_pid || device.entry.source == FigureSource::matched_pid;
}

/// In a run of measured calls, the reading after one serves as the reading before the next.
std::int64_t figure_of(Device& device) {
  const std::uint64_t entries = kernel_entries;
  const trace::Nanoseconds time = now();
  if (!is_own(device) || entries == 0 || entries != device.entries_before || time - device.read_at > reading_lifetime) {
    device.figure = nvml::read_figure(library, device.handle, device.entry, listed);
    device.entries_before = entries;
    device.read_at = time;
  }
  return device.figure;
}

bool own_pid_is_listed(const Device& device) {
  const std::lock_guard lock(reading_mutex);
  return nvml::used_by(library.processes(device.handle, listed), static_cast<unsigned>(sys(SYS_getpid))).has_value();
}

void write_versions() {
  if (int cuda = 0; driver::cuDriverGetVersion(&cuda) == CUDA_SUCCESS && cuda != 0) {
    Text<32> text;
    text << static_cast<std::uint64_t>(cuda / 1000) << "." << static_cast<std::uint64_t>(cuda % 1000 / 10);
    dictionary.add(trace::VersionEntry{.of = dictionary.name("CUDA")}, text.view());
  }
  if (char version[80] = {}; library_is_open && library.driver_version(version)) {
    dictionary.add(trace::VersionEntry{.of = dictionary.name("driver")}, version);
  }
}

/// Where NVML lists other ids than ours, they mean nothing in /proc.
trace::NameId name_of_process(unsigned pid, const Device& device) {
  Text<32> path;
  path << "/proc/" << std::uint64_t{pid} << "/comm";
  char room[32];
  std::string_view name = device.entry.source == FigureSource::own_pid ? File(path.c_str(), O_RDONLY).read(room) : "";
  if (name.ends_with('\n')) name.remove_suffix(1);
  return name.empty() ? trace::NameId{} : dictionary.lesser_name(name);
}

}  // namespace

int enter_kernel(int descriptor, unsigned long request, void* argument) {
  const int result = ioctl(descriptor, request, argument);
  ++kernel_entries;
  return result;
}

trace::DeviceId use(int ordinal) {
  if (ordinal < 0 || ordinal >= max_devices) return trace::DeviceId::none;
  const auto id = static_cast<trace::DeviceId>(ordinal);
  if ((in_use.load(std::memory_order_acquire) & bit(id)) != 0) return id;

  const KeepErrno keep;
  Device device{.entry = {.id = id}};
  if (driver::cuDeviceGetName(device.name, sizeof device.name - 1, ordinal) != CUDA_SUCCESS)
    return trace::DeviceId::none;
  // Outside our locks: a thread that holds the loader's lock may be on its way to them.
  nvml::Library opened;
  const bool is_open = is_present(dlopen) && opened.open() == nvml::success;

  const std::lock_guard lock(setup_mutex);
  if ((in_use & bit(id)) != 0) return id;
  if (is_open && !library_is_open) library = opened;
  library_is_open |= is_open;
  CUuuid uuid{};
  if (library_is_open && driver::cuDeviceGetUuid_v2(&uuid, ordinal) == CUDA_SUCCESS) {
    device.handle = find_in_nvml(uuid, device.entry);
  }
  driver::cuDeviceTotalMem_v2(&device.entry.capacity, ordinal);
  if (device.handle != nullptr) {
    if (const auto memory = library.memory(device.handle)) {
      device.entry.capacity = memory->total;
      device.entry.baseline = memory->used;
    }
    device.pid_was_listed = own_pid_is_listed(device);
  }
  devices[ordinal] = device;
  dictionary.add(device.entry, device.name);
  if (in_use == 0) write_versions();
  in_use |= bit(id);
  fault::arm();
  return id;
}

void identify(trace::DeviceId id) {
  const KeepErrno keep;
  const std::lock_guard lock(setup_mutex);
  Device& device = devices[static_cast<int>(id)];
  if ((identified & bit(id)) == 0 && device.handle != nullptr) {
    const auto own = static_cast<unsigned>(sys(SYS_getpid));
    const unsigned pid = !device.pid_was_listed && own_pid_is_listed(device) ? own : find_pid_by_probe(device);
    const std::lock_guard reading(reading_mutex);
    device.read_at = 0;
    device.entry.listed_pid = pid;
    device.entry.source = pid == own                      ? FigureSource::own_pid
                          : pid != 0                      ? FigureSource::matched_pid
                          : library.memory(device.handle) ? FigureSource::device_total
                                                          : FigureSource::none;
    dictionary.add(device.entry, device.name);
  }
  identified |= bit(id);
}

void write(Writer& writer, Devices wanted, trace::Measure reading) {
  const KeepErrno keep;
  const trace::DeviceId target = reading.device;
  const trace::ContextId context = reading.context;
  const std::lock_guard lock(reading_mutex);
  ++(reading.reading == trace::Reading::before_call ? calls_begun : calls_ended);
  for (; wanted != 0; wanted &= wanted - 1) {
    Device& device = devices[std::countr_zero(wanted)];
    reading.device = device.entry.id;
    reading.on_device = reading.device == target;
    reading.context = reading.device == target ? context : trace::ContextId{};
    reading.bytes = figure_of(device);
    reading.head.time = now();
    writer.write(reading);
  }
}

void write_neighbours(Writer& writer, trace::DeviceId id) {
  constexpr std::size_t most = 16;
  if (id == trace::DeviceId::none || (in_use & bit(id)) == 0) return;
  const Device& device = devices[static_cast<int>(id)];
  const KeepErrno keep;
  const std::lock_guard lock(reading_mutex);
  const auto memory = device.handle != nullptr ? library.memory(device.handle) : std::nullopt;
  if (!memory) return;
  const auto write = [&](trace::Reading reading, std::uint64_t bytes, unsigned pid) {
    const trace::NameId name = pid != 0 ? name_of_process(pid, device) : trace::NameId{};
    writer.write(trace::Measure{.head = {.time = now()},
                                .bytes = static_cast<std::int64_t>(bytes),
                                .subject = pid,
                                .device = id,
                                .reading = reading,
                                .name = name});
  };
  write(trace::Reading::device_free, memory->free, 0);
  const std::span others = library.processes(device.handle, listed);
  const bool can_tell_own = is_own(device) || (identified & bit(id)) == 0;
  std::ranges::sort(others, std::greater{}, &nvml::Process::used);
  for (const nvml::Process& other : others.first(can_tell_own ? std::min(others.size(), most) : 0)) {
    if (other.pid != device.entry.listed_pid && other.used != nvml::not_available) {
      write(trace::Reading::other_process, other.used, other.pid);
    }
  }
}

bool glance(Glance& before) {
  const KeepErrno keep;
  const std::lock_guard lock(reading_mutex);
  before.devices = 0;
  before.calls_begun = calls_begun;
  for (Devices left = calls_begun == calls_ended ? identified.load() : 0; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    before.figures[index] = is_own(devices[index]) ? figure_of(devices[index]) : trace::no_figure;
    if (before.figures[index] != trace::no_figure) before.devices |= bit(devices[index].entry.id);
  }
  before.time = now();
  return before.devices != 0;
}

bool write_change(Writer& writer, const Glance& before, trace::Measure after) {
  const KeepErrno keep;
  const std::lock_guard lock(reading_mutex);
  if (calls_begun != before.calls_begun) return true;
  Devices changed = 0;
  for (Devices left = before.devices; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    const std::int64_t figure = figure_of(devices[index]);
    if (figure == trace::no_figure || figure == before.figures[index]) continue;
    changed |= bit(devices[index].entry.id);
    writer.write(trace::Measure{.head = {.time = before.time},
                                .bytes = before.figures[index],
                                .device = devices[index].entry.id,
                                .reading = trace::Reading::before_call});
  }
  after.reading = trace::Reading::after_call;
  after.head.time = now();
  for (Devices left = changed; left != 0; left &= left - 1) {
    after.device = devices[std::countr_zero(left)].entry.id;
    after.bytes = devices[std::countr_zero(left)].figure;
    writer.write(after);
  }
  return changed != 0;
}

void forget_parent() {
  calls_begun = calls_ended = 0;
  reading_mutex.reset();
  setup_mutex.reset();
  in_use = identified = 0;
}

}  // namespace tallymem::record::cuda::meter
