// Launches and times the probes of ptolab's calibration suite. It needs only CANN's runtime, and has not run on
// an NPU yet.   measure FOLDER CARD OUTPUT
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int kRepeats = 20, kStreamLaunches = 50, kTimeoutMs = 10000;
constexpr int kCubeCores = 102, kVectorCores = 201;

struct Probe {
  std::string name, library, launch, l2;
  uint32_t blocks = 0;
  bool needs_sync_address = false;
};

[[noreturn]] void stop(const std::string& message) {
  std::cerr << "measure: " << message << '\n';
  std::exit(1);
}

/// Calls a function of the runtime. The arguments must have its parameters' types.
template <class... Args>
bool tried(const char* name, Args... arguments) {
  const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr && function(arguments...) == 0;
}

template <class... Args>
void call(const char* name, Args... arguments) {
  if (!tried(name, arguments...)) stop(std::string(name) + " is missing or has failed");
}

class Card {
 public:
  Card(int id, size_t l2_bytes) : id_(id), flush_bytes_(2 * l2_bytes) {
    dlopen("libruntime.so", RTLD_NOW | RTLD_GLOBAL);
    if (dlopen("libacl_rt.so", RTLD_NOW | RTLD_GLOBAL) == nullptr &&
        dlopen("libascendcl.so", RTLD_NOW | RTLD_GLOBAL) == nullptr)
      stop(dlerror());
    call("aclInit", static_cast<const char*>(nullptr));
    call("aclrtSetDevice", id);
    call("aclrtCreateStream", &stream_);
    for (void*& event : events_) call("aclrtCreateEvent", &event);
    written_in_flush_ = allocate(flush_bytes_);
    read_in_flush_ = allocate(flush_bytes_);
    if (!tried("rtGetL2CacheOffset", id, &cache_offset_)) cache_offset_ = 0;
  }

  ~Card() {
    for (void* memory : allocations_) call("aclrtFree", memory);
    for (void* event : events_) call("aclrtDestroyEvent", event);
    call("aclrtDestroyStream", stream_);
    call("aclrtResetDevice", id_);
    call("aclFinalize");
  }

  void require_cores(int kind, int64_t wanted) const {
    if (int64_t count = 0; tried("aclrtGetDeviceInfo", id_, kind, &count) && count != wanted)
      stop("the card has " + std::to_string(count) + " cores of a kind, but the suite is for " +
           std::to_string(wanted) + "; export it for the card's chip");
  }

  void* allocate(size_t bytes) {
    void*& memory = allocations_.emplace_back();
    call("aclrtMalloc", &memory, bytes, 0);
    call("aclrtMemset", memory, bytes, 0, bytes);
    return memory;
  }

  /// The median, in microseconds. A launch's first word is the probe's number.
  double time(const std::string& folder, const Probe& probe, const std::vector<uint64_t>& words) {
    void* library = dlopen((folder + "/" + probe.library).c_str(), RTLD_NOW);
    void* launcher = library == nullptr ? nullptr : dlsym(library, "call_kernel_packed_past_l2");
    if (launcher == nullptr) stop(dlerror());
    void* sync_address = nullptr;
    if (uint32_t length = 0; probe.needs_sync_address && !tried("aclrtGetHardwareSyncAddr", &sync_address))
      call("rtGetC2cCtrlAddr", &sync_address, &length);
    const int launches = probe.launch == "stream" ? kStreamLaunches : 1;
    std::vector<double> times;
    for (int repeat = 0; repeat <= kRepeats; ++repeat) {
      call("aclrtMemsetAsync", written_in_flush_, flush_bytes_, 0, flush_bytes_, stream_);
      if (probe.l2 == "cold") call("aclrtCmoAsync", read_in_flush_, flush_bytes_, 0, stream_);
      call("aclrtRecordEvent", events_[0], stream_);
      for (int i = 0; i < launches; ++i)
        reinterpret_cast<void (*)(uint32_t, void*, void*, uint64_t, const uint64_t*)>(launcher)(
            probe.blocks, stream_, sync_address, cache_offset_, words.data());
      call("aclrtRecordEvent", events_[1], stream_);
      if (!tried("aclrtSynchronizeStreamWithTimeout", stream_, kTimeoutMs)) stop(probe.name + " crashed or hung");
      float milliseconds = 0;
      call("aclrtEventElapsedTime", &milliseconds, events_[0], events_[1]);
      // The first also loads the binary.
      if (repeat > 0) times.push_back(1e3 * milliseconds / launches);
    }
    std::sort(times.begin(), times.end());
    return (times[kRepeats / 2 - 1] + times[kRepeats / 2]) / 2;
  }

 private:
  int id_;
  size_t flush_bytes_;
  void *stream_ = nullptr, *events_[2] = {}, *written_in_flush_ = nullptr, *read_in_flush_ = nullptr;
  uint64_t cache_offset_ = 0;
  std::vector<void*> allocations_;
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) stop("usage: measure FOLDER CARD OUTPUT");
  const std::string folder = arguments[1];
  std::ifstream table(folder + "/host/launches.txt");
  int64_t cube_cores = 0, vector_cores = 0;
  size_t l2_bytes = 0;
  if (!(table >> cube_cores >> vector_cores >> l2_bytes >> std::ws)) stop("cannot read host/launches.txt");
  std::vector<Probe> probes;
  std::vector<size_t> largest;
  for (std::string line; std::getline(table, line);) {
    std::istringstream fields(line);
    Probe& probe = probes.emplace_back();
    if (!(fields >> probe.name >> probe.library >> probe.blocks >> probe.launch >> probe.l2 >> probe.needs_sync_address))
      stop("host/launches.txt is damaged at: " + line);
    for (size_t bytes = 0, i = 0; fields >> bytes; ++i) {
      largest.resize(std::max(largest.size(), i + 1));
      largest[i] = std::max(largest[i], bytes);
    }
  }

  Card card(std::atoi(arguments[2]), l2_bytes);
  card.require_cores(kCubeCores, cube_cores);
  card.require_cores(kVectorCores, vector_cores);
  std::vector<uint64_t> words{0};
  for (const size_t bytes : largest) words.push_back(reinterpret_cast<uint64_t>(card.allocate(bytes)));
  const char* source = dlsym(RTLD_DEFAULT, "ptolab_is_stand_in") != nullptr ? "stand-in" : "measured";
  const auto name_of_card = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "aclrtGetSocName"));
  const char* name = name_of_card != nullptr ? name_of_card() : nullptr;
  std::ostringstream rows;
  for (const Probe& probe : probes) {
    rows << probe.name << ',' << card.time(folder, probe, words) << ',' << source << ','
         << (name != nullptr ? name : "") << '\n';
    ++words[0];
  }
  std::ofstream output(folder + "/" + arguments[3]);
  if (!(output << "name,time_us,source,card\n" << rows.str() << std::flush)) stop("cannot write the times");
}
