#include "sim/memory/global_memory.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "compiler/ir/small_floats.h"
#include "sim/memory/matrix.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

constexpr int64_t kPageBytes = 1 << 14;

void generate(const Fill& fill, Element element, int64_t first, int64_t count, char* into) {
  const auto bits = [&](int64_t i) { return mix_bits(fill.seed + static_cast<uint64_t>(first + i)); };
  if (is_float(element)) {
    std::vector<float> values(count);
    const auto span = static_cast<float>(fill.high - fill.low);
    for (int64_t i = 0; i < count; ++i)
      values[i] = static_cast<float>(fill.low) + span * static_cast<float>(bits(i) >> 40) * 0x1p-24F;
    if (element == Element::F8E8M0)
      for (float& value : values) value = std::exp2(value);  // A scale has no sign and no zero.
    if (!is_pair(element)) return encode_all(element, values, into);
    for (int64_t i = 0; i < count; ++i) {
      const float second = static_cast<float>(fill.low) + span * static_cast<float>(bits(i) & 0xFF) * 0x1p-8F;
      into[i] =
          static_cast<char>(small_float_code(element, values[i]) | small_float_code(element, second) << 4);
    }
    return;
  }
  std::vector<int64_t> values(count);
  const uint64_t choices = static_cast<uint64_t>(fill.high) - static_cast<uint64_t>(fill.low) + 1;
  for (int64_t i = 0; i < count; ++i)
    if (fill.spacing == 1 || (first + i) % fill.spacing == 0)
      values[i] = fill.low + static_cast<int64_t>((fill.counts ? first + i : bits(i)) % choices);
  encode_all(element, values, into);
}

/// Calls `visit(page number, offset in page, offset in the request, size)` for the bytes at or above 0.
template <class Visit>
void for_each_page(int64_t offset, int64_t size, Visit&& visit) {
  for (int64_t at = std::max<int64_t>(offset, 0); at < offset + size;) {
    const int64_t piece = std::min(offset + size - at, kPageBytes - at % kPageBytes);
    visit(at / kPageBytes, at % kPageBytes, at - offset, piece);
    at += piece;
  }
}

}  // namespace

GlobalMemory::GlobalMemory(const Kernel& kernel, const Arguments& arguments, int64_t byte_limit)
    : buffers_(arguments.size()), byte_limit_(byte_limit) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    buffers_[i].element = kernel.parameters[i].type.element;
    buffers_[i].argument = &arguments[i];
    if (arguments[i].tensor) bytes_used_ += std::ssize(arguments[i].tensor->bytes);
  }
  charge(0);
}

GlobalMemory::Buffer& GlobalMemory::buffer_at(int index) {
  if (static_cast<size_t>(index) >= buffers_.size()) buffers_.resize(index + 1);
  return buffers_[index];
}

void GlobalMemory::charge(int64_t bytes) const {
  if (bytes > byte_limit_ - bytes_used_)
    fail("the run needs more than {} bytes of tensor data (--max-tensor-bytes)", byte_limit_);
}

void GlobalMemory::initial_bytes(const Buffer& buffer, int64_t offset, int64_t size, char* into) {
  std::memset(into, 0, size);
  if (buffer.argument == nullptr) return;
  if (const Tensor* tensor = buffer.argument->tensor.get()) {
    const int64_t available = static_cast<int64_t>(tensor->bytes.size()) - offset;
    if (available > 0) std::memcpy(into, tensor->bytes.data() + offset, std::min(size, available));
  } else if (const Fill& fill = buffer.argument->fill; fill.low != 0 || fill.high != 0) {
    const int element_size = size_of(buffer.element);
    generate(fill, buffer.element, offset / element_size, size / element_size, into);
  }
}

char* GlobalMemory::page(Buffer& buffer, int64_t number) {
  std::unique_ptr<char[]>& bytes = buffer.pages[number];
  if (!bytes) {
    charge(kPageBytes);
    bytes_used_ += kPageBytes;
    bytes = std::make_unique_for_overwrite<char[]>(kPageBytes);
    initial_bytes(buffer, number * kPageBytes, kPageBytes, bytes.get());
  }
  return bytes.get();
}

void GlobalMemory::read(int index, int64_t offset, int64_t size, char* into) {
  Buffer& buffer = buffer_at(index);
  if (offset < 0) std::memset(into, 0, size);
  // Only written pages are kept: reading a tensor once must not double its memory.
  for_each_page(offset, size, [&](int64_t number, int64_t in_page, int64_t done, int64_t piece) {
    if (const auto found = buffer.pages.find(number); found != buffer.pages.end() && found->second)
      std::memcpy(into + done, found->second.get() + in_page, piece);
    else
      initial_bytes(buffer, offset + done, piece, into + done);
  });
}

void GlobalMemory::write(int index, int64_t offset, int64_t size, const char* from) {
  Buffer& buffer = buffer_at(index);
  if (const auto end = given_bytes(index)) size = std::min(size, *end - offset);
  for_each_page(offset, size, [&](int64_t number, int64_t in_page, int64_t done, int64_t piece) {
    std::memcpy(page(buffer, number) + in_page, from + done, piece);
  });
}

Word GlobalMemory::read_element(int buffer, int64_t offset, Element element) {
  uint64_t bits = 0;
  read(buffer, offset, size_of(element), reinterpret_cast<char*>(&bits));
  return decode(element, bits);
}

std::optional<int64_t> GlobalMemory::given_bytes(int buffer) const {
  const Argument* argument =
      static_cast<size_t>(buffer) < buffers_.size() ? buffers_[buffer].argument : nullptr;
  if (argument == nullptr) return std::nullopt;
  if (!argument->tensor) return argument->room;
  return std::min<int64_t>(std::ssize(argument->tensor->bytes), argument->room.value_or(INT64_MAX));
}

void GlobalMemory::note_extent(int index, int64_t end, std::span<const int64_t> shape) {
  Buffer& buffer = buffer_at(index);
  if (end < buffer.extent || (end == buffer.extent && !buffer.shape.empty())) return;
  if (buffer.wanted && !given_bytes(index)) charge(end);
  buffer.extent = end;
  buffer.shape.assign(shape.begin(), shape.end());
}

Tensor GlobalMemory::starting_contents(int index) {
  auto written = std::exchange(buffer_at(index).pages, {});
  Tensor tensor = contents(index);
  buffer_at(index).pages = std::move(written);
  return tensor;
}

Tensor GlobalMemory::contents(int index) {
  const Buffer& buffer = buffer_at(index);
  const int64_t size = given_bytes(index).value_or(buffer.extent);
  charge(size);
  const Tensor* given = buffer.argument != nullptr ? buffer.argument->tensor.get() : nullptr;
  Tensor tensor{buffer.element, given != nullptr ? given->shape : buffer.shape};
  const int64_t count = size / size_of(buffer.element);
  if (std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies()) != count)
    tensor.shape = {count};
  tensor.bytes.resize(size);
  read(index, 0, size, tensor.bytes.data());
  return tensor;
}

}  // namespace ptolab
