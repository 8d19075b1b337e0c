// A stand-in for CANN's runtime. It enforces the documented order of calls, runs work only when a stream is
// waited for, and has a made-up clock. Its times say nothing about hardware.
//
// STAND_IN_LOG      a file that gets "PID CALL" for each call, "PID VIOLATION ..." for each broken rule,
//                   and "PID FINDS cold", warm or dirty for the L2 that each kernel starts with
// STAND_IN_CARD     "SOC CUBE_CORES VECTOR_CORES CARDS"; by default "Ascend910B2 24 48 2"
// STAND_IN_FAIL     "CALL N WHAT": that call's Nth time returns the code WHAT, or does "crash" or "stick"
// STAND_IN_KERNELS  "TEXT:WHAT;...": the first TEXT in a kernel's name and choices decides. WHAT is its warm
// time in
//                   microseconds (by default 10), "fault", "hang", "crash", "stick", "wrong", "idle", or
//                   "tire", which faults on the fifth launch
// STAND_IN_COMPUTE  a program that does the work of a kernel's first launch. It gets the kernel's name, the
// blocks, and for each argument
//                   a number or a file with the allocation's bytes, which it may rewrite
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int kBadCall = 100000, kNoContext = 107002, kCoreException = 507015, kStreamTimeout = 507046;
constexpr size_t kL2Bytes = 1 << 16;
/// Set in every device address, so that the host crashes if it follows one.
constexpr uint64_t kDeviceBit = uint64_t{1} << 62;
constexpr uint64_t kSyncAddress = 0x5157;
constexpr uint64_t kCacheOffset = 0xCAC4E00000000;

struct Runtime {
  bool initialised = false;
  int device = -1;
  int references = 0;
  int error = 0;  ///< Sticks until the device is reset.
  std::set<void*> streams;
  std::map<void*, double> events;
  std::map<uint64_t, std::string> memory;
  std::vector<std::function<void()>> queue;
  std::map<std::string, int> calls, launches;
  double clock_us = 0;
  bool is_hung = false;      ///< A kernel occupies the cores, whatever becomes of its stream.
  std::set<uint64_t> in_l2;  ///< The buffers that kernels have used since L2 was last filled with other data,
  bool l2_is_written = false;  ///< and whether that was by writing.
  uint64_t next_handle = 1;
} runtime;

std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

struct CardSetting {
  CardSetting() {
    std::istringstream(setting("STAND_IN_CARD", "Ascend910B2 24 48 2")) >> soc >> cube >> vector >> count;
  }
  std::string soc;
  int cube = 0, vector = 0, count = 0;
} const card;

void note(const std::string& text) {
  const int file = open(setting("STAND_IN_LOG", "/dev/null").c_str(), O_WRONLY | O_APPEND | O_CREAT, 0644);
  const std::string line = std::to_string(getpid()) + " " + text + "\n";
  if (write(file, line.data(), line.size()) < 0) std::abort();
  close(file);
}

void misbehave(const std::string& what) {
  if (what == "crash") std::raise(SIGKILL);
  while (what == "stick") pause();
}

struct Refusal {
  int code;
};

void require(bool holds, const std::string& rule, int code = kBadCall) {
  if (holds) return;
  note("VIOLATION " + rule);
  throw Refusal{code};
}

int call(const std::string& name, const std::function<void()>& body) try {
  note(name);
  std::string failing, what;
  int nth = 0;
  std::istringstream(setting("STAND_IN_FAIL")) >> failing >> nth >> what;
  if (++runtime.calls[name] == nth && name == failing) {
    note("INJECTED");
    misbehave(what);
    return std::stoi(what);
  }
  require(runtime.initialised || name == "aclInit", name + " needs aclInit");
  body();
  return 0;
} catch (const Refusal& refusal) {
  return refusal.code;
}

int call_on_device(const std::string& name, const std::function<void()>& body) {
  return call(name, [&] {
    require(runtime.references > 0, name + " needs aclrtSetDevice", kNoContext);
    body();
  });
}

char* host_view(const void* device_address, size_t bytes) {
  const auto address = reinterpret_cast<uint64_t>(device_address);
  auto block = runtime.memory.upper_bound(address);
  require(block != runtime.memory.begin(), "an address is not on the device");
  --block;
  require(address + bytes <= block->first + block->second.size(),
          "an access passes the end of its allocation");
  return block->second.data() + (address - block->first);
}

void enqueue(void* stream, std::function<void()> work) {
  require(runtime.streams.contains(stream), "no such stream");
  runtime.queue.push_back(std::move(work));
}

void require_idle(const std::string& name) {
  require(runtime.queue.empty(), name + " does not wait for the stream's work");
}

void drain() {
  while (!runtime.queue.empty() && runtime.error == 0) {
    runtime.queue.front()();
    if (runtime.error != kStreamTimeout) runtime.queue.erase(runtime.queue.begin());
  }
  if (runtime.error == kCoreException) runtime.queue.clear();
  if (runtime.error != 0) throw Refusal{runtime.error};
}

/// After a test has made a release fail, what is left over is no fault of the caller.
void require_released() {
  const bool excused = setting("STAND_IN_FAIL").starts_with("aclrtDestroy") ||
                       setting("STAND_IN_FAIL").starts_with("aclrtFree");
  require(excused || (runtime.streams.empty() && runtime.events.empty() && runtime.memory.empty()),
          "a stream, an event or memory was not released");
}

std::string behaviour_of(const std::string& about) {
  std::istringstream rules(setting("STAND_IN_KERNELS"));
  for (std::string rule; std::getline(rules, rule, ';');)
    if (about.find(rule.substr(0, rule.rfind(':'))) != std::string::npos)
      return rule.substr(rule.rfind(':') + 1);
  return "10";
}

/// The one kernel that it can compute: add(x, y, z, n) on f16.
void add(const std::vector<uint64_t>& words, bool wrongly) {
  const auto tensor = [&](int i) {
    return reinterpret_cast<_Float16*>(host_view(reinterpret_cast<void*>(words[i]), 2 * words[3]));
  };
  _Float16 *x = tensor(0), *y = tensor(1), *z = tensor(2);
  for (uint64_t i = 0; i < words[3]; ++i) z[i] = x[i] + y[i];
  if (wrongly) z[words[3] - 1] += 1;
}

void delegate(const std::string& about, uint32_t blocks, const std::vector<uint64_t>& words) {
  std::vector<std::string> command{setting("STAND_IN_COMPUTE"), about.substr(0, about.find(' ')),
                                   std::to_string(blocks)};
  std::map<std::string, std::string*> files;
  for (const uint64_t word : words) {
    command.push_back(std::to_string(word));
    if (!runtime.memory.contains(word)) continue;
    command.back() = setting("STAND_IN_LOG") + "." + command.back();
    std::ofstream(command.back()) << *(files[command.back()] = &runtime.memory[word]);
  }
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  const pid_t child = fork();
  if (child == 0) _exit(execv(pointers[0], pointers.data()));
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0, "the kernel failed", kCoreException);
  for (const auto& [path, bytes] : files) std::ifstream(path).read(bytes->data(), std::ssize(*bytes));
}

/// Whether L2 holds any of a kernel's buffers. Afterwards it holds all.
bool touch_l2(const std::vector<uint64_t>& words) {
  std::set<uint64_t> buffers;
  for (const uint64_t word : words)
    if (runtime.memory.contains(word)) buffers.insert(word);
  if (buffers.empty()) buffers.insert(0);
  bool is_warm = false;
  for (const uint64_t buffer : buffers) is_warm = !runtime.in_l2.insert(buffer).second || is_warm;
  note(is_warm ? "FINDS warm" : runtime.l2_is_written ? "FINDS dirty" : "FINDS cold");
  return is_warm;
}

void fill_l2(size_t bytes, bool by_writing) {
  runtime.clock_us += 300;
  if (bytes < kL2Bytes) return;
  runtime.in_l2.clear();
  runtime.l2_is_written = by_writing;
}

void run_kernel(const std::string& about, uint32_t blocks, std::vector<uint64_t> words) {
  std::erase(words, kCacheOffset);
  const std::string what = behaviour_of(about);
  const int count = ++runtime.launches[about];
  if (what == "stick") misbehave(what);
  if (what == "fault" || (what == "tire" && count == 5)) runtime.error = kCoreException;
  if (what == "hang") runtime.error = kStreamTimeout;
  runtime.is_hung = what == "hang";
  if (!setting("STAND_IN_COMPUTE").empty()) {
    if (count == 1) delegate(about, blocks, words);
  } else if (about.starts_with("add_") && words.size() == 4 && what != "idle") {
    add(words, what == "wrong");
  }
  // The first launch loads the binary, an L2 without its data doubles the time, and now and then something
  // interferes.
  const double warm_us = std::isdigit(what[0]) != 0 ? std::stod(what) : 10;
  runtime.clock_us +=
      (count == 1 ? 5000 : 0) + (touch_l2(words) ? warm_us : 2 * warm_us + (count % 8 == 0 ? 100 : 0));
}

int create(const char* name, void** handle, const std::function<void()>& keep) {
  return call_on_device(name, [&] {
    *handle = reinterpret_cast<void*>(runtime.next_handle++);
    keep();
  });
}

int64_t attribute(int which) { return which == 102 ? card.cube : which == 201 ? card.vector : kL2Bytes; }

}  // namespace

extern "C" {

extern const int ptolab_is_stand_in = 1;

int aclInit(const char*) {
  return call("aclInit", [] {
    if (runtime.initialised) throw Refusal{100002};
    runtime.initialised = true;
  });
}

int aclFinalize() {
  return call("aclFinalize", [] {
    require(runtime.references == 0 || setting("STAND_IN_FAIL").starts_with("aclrtReset"),
            "the device was not reset");
    runtime.initialised = false;
  });
}

const char* aclGetRecentErrMsg() { return "said by the stand-in"; }
const char* aclrtGetSocName() { return card.soc.c_str(); }

int aclrtGetDeviceCount(uint32_t* count) {
  return call("aclrtGetDeviceCount", [&] { *count = card.count; });
}

int aclrtSetDevice(int32_t id) {
  return call("aclrtSetDevice", [&] {
    require(id >= 0 && id < card.count, "no such card", 107001);
    note("CARD " + std::to_string(runtime.device = id));
    ++runtime.references;
  });
}

int aclrtGetDevice(int32_t* id) {
  *id = runtime.device;
  return runtime.references > 0 ? 0 : kNoContext;
}

int aclrtResetDevice(int32_t id) {
  return call_on_device("aclrtResetDevice", [&] {
    require(id == runtime.device && runtime.error == 0,
            "another card is set, or a fault needs a forced reset");
    if (--runtime.references == 0) require_released();
  });
}

int aclrtResetDeviceForce(int32_t) {
  return call_on_device("aclrtResetDeviceForce", [] {
    runtime.references = runtime.error = 0;
    require_released();
  });
}

int aclrtGetDeviceInfo(uint32_t, int which, int64_t* value) {
  return call("aclrtGetDeviceInfo", [&] {
    require(which == 102 || which == 201 || which == 302, "unknown attribute");
    *value = attribute(which);
  });
}

int aclGetDeviceCapability(uint32_t, int which, int64_t* value) {
  return call("aclGetDeviceCapability", [&] {
    *value = attribute(which == 0 ? 102 : which == 1 ? 201 : 302);
  });
}

int aclrtGetHardwareSyncAddr(void** address) {
  return call_on_device("aclrtGetHardwareSyncAddr", [&] {
    require(!card.soc.starts_with("Ascend950"), "A5 has no sync address", 207000);
    *address = reinterpret_cast<void*>(kSyncAddress);
  });
}

int rtGetL2CacheOffset(uint32_t, uint64_t* offset) {
  return call_on_device("rtGetL2CacheOffset", [&] { *offset = kCacheOffset; });
}

int aclrtCreateStream(void** stream) {
  return create("aclrtCreateStream", stream, [&] { runtime.streams.insert(*stream); });
}

int aclrtDestroyStream(void* stream) {
  return call_on_device("aclrtDestroyStream", [&] {
    require_idle("aclrtDestroyStream");
    require(runtime.streams.erase(stream) == 1, "no such stream");
  });
}

int aclrtStreamAbort(void* stream) {
  return call_on_device("aclrtStreamAbort", [&] {
    require(runtime.streams.contains(stream), "no such stream");
    runtime.queue.clear();
    runtime.is_hung = false;
  });
}

int aclrtSetOpExecuteTimeOutV2(uint64_t microseconds, uint64_t* granted) {
  return call_on_device("aclrtSetOpExecuteTimeOutV2",
                        [&] { note("LIMIT " + std::to_string(*granted = microseconds)); });
}

int aclrtDestroyStreamForce(void* stream) {
  return call_on_device("aclrtDestroyStreamForce", [&] {
    require(!runtime.is_hung, "aclrtDestroyStreamForce does not stop a running kernel");
    runtime.queue.clear();
    require(runtime.streams.erase(stream) == 1, "no such stream");
  });
}

int aclrtSynchronizeStreamWithTimeout(void* stream, int32_t timeout_ms) {
  return call_on_device("aclrtSynchronizeStreamWithTimeout", [&] {
    require(runtime.streams.contains(stream) && timeout_ms > 0, "no such stream, or a wait without an end");
    drain();
  });
}

int aclrtSynchronizeDeviceWithTimeout(int32_t) {
  return call_on_device("aclrtSynchronizeDeviceWithTimeout", drain);
}

int aclrtCreateEvent(void** event) {
  return create("aclrtCreateEvent", event, [&] { runtime.events[*event] = -1; });
}

int aclrtDestroyEvent(void* event) {
  return call_on_device("aclrtDestroyEvent", [&] {
    require_idle("aclrtDestroyEvent");
    require(runtime.events.erase(event) == 1, "no such event");
  });
}

int aclrtRecordEvent(void* event, void* stream) {
  return call_on_device("aclrtRecordEvent", [&] {
    require(runtime.events.contains(event), "no such event");
    runtime.events[event] = -1;
    enqueue(stream, [event] { runtime.events[event] = runtime.clock_us; });
  });
}

int aclrtEventElapsedTime(float* milliseconds, void* start, void* end) {
  return call_on_device("aclrtEventElapsedTime", [&] {
    require(runtime.events.at(start) >= 0 && runtime.events.at(end) >= runtime.events[start],
            "the events have not happened in order", 107006);
    *milliseconds = static_cast<float>((runtime.events[end] - runtime.events[start]) / 1e3);
  });
}

int aclrtMalloc(void** memory, size_t bytes, int policy) {
  return call_on_device("aclrtMalloc", [&] {
    require(bytes > 0 && policy >= 0 && policy <= 2, "a size of 0, or an unknown policy");
    const uint64_t address = kDeviceBit | runtime.next_handle++ << 40;
    runtime.memory[address].assign(bytes, '\x5A');
    *memory = reinterpret_cast<void*>(address);
  });
}

int aclrtFree(void* memory) {
  return call_on_device("aclrtFree", [&] {
    require_idle("aclrtFree");
    require(runtime.memory.erase(reinterpret_cast<uint64_t>(memory)) == 1, "no such allocation");
  });
}

int aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, int kind) {
  return call_on_device("aclrtMemcpy", [&] {
    require_idle("aclrtMemcpy");
    require(bytes <= room && kind >= 1 && kind <= 3, "too little room, or an unknown kind");
    std::memcpy(kind != 2 ? host_view(to, bytes) : to, kind != 1 ? host_view(from, bytes) : from, bytes);
  });
}

int aclrtMemset(void* memory, size_t room, int32_t value, size_t bytes) {
  return call_on_device("aclrtMemset", [&] {
    require_idle("aclrtMemset");
    std::memset(host_view(memory, std::max(room, bytes)), value, bytes);
  });
}

int aclrtMemsetAsync(void* memory, size_t room, int32_t value, size_t bytes, void* stream) {
  return call_on_device("aclrtMemsetAsync", [&] {
    enqueue(stream, [=] {
      std::memset(host_view(memory, std::max(room, bytes)), value, bytes);
      fill_l2(bytes, true);
    });
  });
}

int aclrtCmoAsync(void* memory, size_t bytes, int operation, void* stream) {
  return call_on_device("aclrtCmoAsync", [&] {
    require(operation == 0, "only prefetching is supported", 207000);
    host_view(memory, bytes);
    enqueue(stream, [bytes] { fill_l2(bytes, false); });
  });
}

/// What the stand-in for bisheng makes of `<<<>>>`. Like that, it gives no status.
void stand_in_launch(void* stream, uint32_t blocks, const char* about, const uint64_t* words, int count) {
  std::ostringstream line;
  line << "launch " << about << " blocks=" << blocks << std::hex;
  for (int i = 0; i < count; ++i) line << ' ' << words[i];
  call_on_device(line.str(), [&] {
    if (behaviour_of(about) == "crash") misbehave("crash");
    enqueue(stream, [name = std::string(about), blocks, arguments = std::vector(words, words + count)] {
      run_kernel(name, blocks, arguments);
    });
  });
}
}
