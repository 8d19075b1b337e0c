// What `--emit lib` compiles ahead of its entries, after abi.h: TVM FFI's packed convention and the checks on
// arguments. It needs no header of TVM. ptolab holds this file as text, and links none of it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <initializer_list>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace ptolab {

enum TypeIndex : int32_t { kNone = 0, kInt = 1, kBool = 2, kFloat = 3, kTensorPointer = 7, kTensorObject = 70 };
constexpr int kObjectHeaderBytes = 24;
constexpr int32_t kCpu = 1;
constexpr int32_t kNpu = 12;  // DLPack's ExtDev, as torch_npu exports.

struct Any {
  int32_t type_index;
  uint32_t zero;
  union {
    int64_t integer;
    double real;
    char* pointer;
  };
};

struct DataType {
  uint8_t code, bits;
  uint16_t lanes = 1;
};
constexpr uint8_t kBoolCode = 6;

struct DLTensor {
  void* data;
  int32_t device_type, device_id, ndim;
  DataType dtype;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};
static_assert(sizeof(Any) == 16 && sizeof(DLTensor) == 48);

extern const char* const kRuntimePath;
inline thread_local char last_error[2048];

// Thrown once the error is stored.
struct Failed {};

template <class... Values>
[[noreturn]] void fail(const char* kind, const char* format, Values... values) {
  snprintf(last_error, sizeof last_error, format, values...);
  using Raise = void (*)(const char*, const char*);
  if (auto raise = reinterpret_cast<Raise>(dlsym(RTLD_DEFAULT, "TVMFFIErrorSetRaisedFromCStr")))
    raise(kind, last_error);
  throw Failed{};
}

struct TypeName {
  explicit TypeName(DataType type) {
    constexpr const char* kCodes[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    const int length = type.code <= kBoolCode
                           ? snprintf(text, sizeof text, "%s%d", kCodes[type.code], type.bits)
                           : snprintf(text, sizeof text, "code %d of %d bits", type.code, type.bits);
    if (type.lanes != 1) snprintf(text + length, sizeof text - length, "x%d", type.lanes);
  }
  char text[48];
};

struct Extent {
  int64_t value;
  const char* formula;  // Empty for a constant.
};

class Tensor {
 public:
  Tensor(const char* function, const char* name, const DLTensor* tensor)
      : function_(function), name_(name), tensor_(tensor) {}

  // Comes before anything reads the shape. A rank of -1 takes any, and so does a type without bits.
  void expect_type(int rank, DataType wanted) const {
    if (tensor_ == nullptr) return;
    if (rank >= 0 && tensor_->ndim != rank) mismatch("ndim", -1, {rank, ""}, tensor_->ndim);
    if (tensor_->ndim < 0 || (tensor_->ndim > 0 && tensor_->shape == nullptr))
      fail("ValueError", "%s.%s.shape is missing", function_, name_);
    const DataType given = tensor_->dtype;
    if (wanted.bits == 0) wanted = given.bits % 8 == 0 ? given : DataType{1, 8, 1};
    const bool code_fits = given.code == wanted.code || (wanted.code == kBoolCode && given.code <= 1);
    if (!code_fits || given.bits != wanted.bits || given.lanes != 1)
      fail("TypeError", "%s.%s.dtype should be %s, but is %s", function_, name_, TypeName(wanted).text,
           TypeName(given).text);
    for (int d = 0; d < tensor_->ndim; ++d)
      if (tensor_->shape[d] < 0) mismatch("shape", d, {0, "at least"}, tensor_->shape[d]);
  }

  // The symbol for which shape[d] is factor * symbol + rest.
  int64_t solve(int d, int64_t factor, int64_t rest, const char* formula, const char* symbol) const {
    const int64_t size = tensor_->shape[d];
    if (factor == 0 || (size - rest) % factor != 0 || (size - rest) / factor < 0)
      fail("ValueError", "%s.%s.shape[%d] should be %s for one whole %s from 0 on, but is %ld", function_, name_, d,
           formula, symbol, size);
    return (size - rest) / factor;
  }

  void expect_shape(std::initializer_list<Extent> shape) const {
    for (int d = 0; tensor_ != nullptr && d < tensor_->ndim; ++d)
      if (tensor_->shape[d] != shape.begin()[d].value) mismatch("shape", d, shape.begin()[d], tensor_->shape[d]);
  }

  // Checks strides, offset and data. With no `strides` the tensor must be compact and row-major.
  RuntimeArgument memory(std::initializer_list<Extent> strides = {}) const {
    if (tensor_ == nullptr) return {};
    if (tensor_->byte_offset != 0) mismatch("byte_offset", -1, {0, ""}, static_cast<int64_t>(tensor_->byte_offset));
    for (int d = 0; d < tensor_->ndim; ++d)
      if (tensor_->shape[d] == 0) return {tensor_->data, 0};
    int64_t compact = 1;
    int64_t bytes = tensor_->dtype.bits / 8;
    for (int d = tensor_->ndim - 1; d >= 0; compact *= tensor_->shape[d--]) {
      if (tensor_->shape[d] == 1) continue;
      const Extent wanted = strides.size() > 0 ? strides.begin()[d] : Extent{compact, "compact"};
      const int64_t given = tensor_->strides != nullptr ? tensor_->strides[d] : compact;
      if (given != wanted.value) mismatch("strides", d, wanted, given);
      if (given < 0) mismatch("strides", d, {0, "at least"}, given);
      int64_t span = 0;
      if (__builtin_mul_overflow(tensor_->shape[d] - 1, given, &span) ||
          __builtin_mul_overflow(span, tensor_->dtype.bits / 8, &span) || __builtin_add_overflow(bytes, span, &bytes))
        fail("ValueError", "%s.%s.shape is larger than any memory", function_, name_);
    }
    if (tensor_->data == nullptr) fail("ValueError", "%s.%s.data should not be null", function_, name_);
    return {tensor_->data, bytes};
  }

 private:
  [[noreturn]] void mismatch(const char* field, int index, Extent wanted, int64_t given) const {
    char place[16] = "";
    if (index >= 0) snprintf(place, sizeof place, "[%d]", index);
    const bool plain = wanted.formula[0] == '\0';
    fail("ValueError", "%s.%s.%s%s should be %ld%s%s%s, but is %ld", function_, name_, field, place, wanted.value,
         plain ? "" : " (", wanted.formula, plain ? "" : ")", given);
  }

  const char* function_;
  const char* name_;
  const DLTensor* tensor_;
};

enum class Kind { Tensor, OptionalTensor, Bool, Integer, Real };
struct Parameter {
  const char* name;
  Kind kind;
};

class Call {
 public:
  // Checks the count and every type index.
  Call(const char* function, const Any* args, int32_t count, std::initializer_list<Parameter> parameters)
      : function_(function), args_(args) {
    if (count != static_cast<int32_t>(parameters.size()))
      fail("TypeError", "%s: num_args should be %zu, but is %d", function, parameters.size(), count);
    if (count > 0 && args == nullptr) fail("TypeError", "%s: args should not be null", function);
    for (const auto& [name, kind] : parameters) {
      const Any& given = *args++;
      const int32_t index = given.type_index;
      const bool is_tensor = kind <= Kind::OptionalTensor;
      const bool is_none = index == kNone || ((index == kTensorPointer || index == kTensorObject) && !given.pointer);
      if (kind == Kind::Tensor && is_none)
        fail("TypeError", "%s.%s should be a tensor, but is None, and it is used", function, name);
      if (is_tensor ? !is_none && index != kTensorPointer && index != kTensorObject
                    : index != kInt && index != kBool && (index != kFloat || kind != Kind::Real))
        fail("TypeError", "%s.%s should be %s, but has the type index %d", function, name,
             is_tensor ? "a tensor" : kind == Kind::Real ? "a number" : "an integer", index);
    }
  }

  int64_t integer(int i, const char* name, int64_t low, int64_t high) const {
    const int64_t value = args_[i].integer;
    if (value < low || value > high)
      fail("ValueError", "%s.%s should be from %ld to %ld, but is %ld", function_, name, low, high, value);
    return value;
  }
  // A finite number from `overflow` on would round to infinity.
  double real(int i, const char* name, double overflow) const {
    const double value = args_[i].type_index == kFloat ? args_[i].real : static_cast<double>(args_[i].integer);
    if (__builtin_isfinite(value) && __builtin_fabs(value) >= overflow)
      fail("ValueError", "%s.%s should be below %g in size, but is %g", function_, name, overflow, value);
    return value;
  }

  // The first tensor says where the call runs, and the others must agree.
  Tensor tensor(int i, const char* name) {
    if (args_[i].type_index == kNone || args_[i].pointer == nullptr) return {function_, name, nullptr};
    const auto* tensor = reinterpret_cast<const DLTensor*>(
        args_[i].pointer + (args_[i].type_index == kTensorObject ? kObjectHeaderBytes : 0));
    if (tensor->device_type != kCpu && tensor->device_type != kNpu)
      fail("ValueError", "%s.%s.device_type should be %d (CPU) or %d (NPU), but is %d", function_, name, kCpu, kNpu,
           tensor->device_type);
    if (tensor->device_id < 0)
      fail("ValueError", "%s.%s.device_id should be from 0 on, but is %d", function_, name, tensor->device_id);
    if (first_ == nullptr) {
      first_ = tensor;
      first_name_ = name;
    }
    const bool by_type = tensor->device_type != first_->device_type;
    if (by_type || tensor->device_id != first_->device_id)
      fail("ValueError", "%s.%s.device_%s should be %d, as that of %s, but is %d", function_, name,
           by_type ? "type" : "id", by_type ? first_->device_type : first_->device_id, first_name_,
           by_type ? tensor->device_type : tensor->device_id);
    return {function_, name, tensor};
  }

  int64_t run(void** state, const char* graph, int64_t graph_bytes,
              std::initializer_list<RuntimeArgument> arguments) const {
    RuntimeCall call{state, graph, graph_bytes, arguments.begin(), static_cast<int32_t>(arguments.size()),
                     first_ != nullptr && first_->device_type == kNpu ? first_->device_id : -1, 0};
    static const RuntimeFunction function = load_runtime();
    if (const char* message = function(&call)) fail("RuntimeError", "%s: %s", function_, message);
    return call.result;
  }

  void require(bool holds, const char* otherwise) const {
    if (!holds) fail("ValueError", "%s: %s", function_, otherwise);
  }

 private:
  RuntimeFunction load_runtime() const {
    const char* chosen = getenv("PTOLAB_RUNTIME");
    const bool is_chosen = chosen != nullptr && chosen[0] != '\0';
    void* library = dlopen(is_chosen ? chosen : kRuntimePath, RTLD_LAZY);
    if (library == nullptr && !is_chosen) library = dlopen(kRuntimeFileName, RTLD_LAZY);
    void* function = library != nullptr ? dlsym(library, kRuntimeFunctionName) : nullptr;
    if (function == nullptr)
      fail("RuntimeError", "%s needs ptolab's %s; set PTOLAB_RUNTIME to its path (%s)", function_, kRuntimeFileName,
           dlerror());
    return reinterpret_cast<RuntimeFunction>(function);
  }

  const char* function_;
  const Any* args_;
  const DLTensor* first_ = nullptr;
  const char* first_name_ = nullptr;
};

inline Any packed(int32_t type_index, int64_t bits) { return {type_index, 0, {bits}}; }
inline int64_t bits_of(double value) { return __builtin_bit_cast(int64_t, value); }

using Entry = int (*)(void* handle, const Any* args, int32_t count, Any* result);

// The callee repeats its checks, and its error travels up unchanged.
inline Any call_entry(Entry entry, std::initializer_list<Any> args) {
  Any result{};
  if (entry(nullptr, args.begin(), static_cast<int32_t>(args.size()), &result) != 0) throw Failed{};
  return result;
}

inline int guarded(Any (*body)(const Any*, int32_t), const Any* args, int32_t count, Any* result) {
  try {
    const Any value = body(args, count);
    if (value.type_index != kNone && result != nullptr) *result = value;
    return 0;
  } catch (Failed) {
    return -1;
  }
}

}  // namespace ptolab

// For callers without TVM: the message of this thread's last failure.
EXPORT const char* ptolab_last_error() { return ptolab::last_error; }
