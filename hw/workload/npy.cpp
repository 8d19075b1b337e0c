#include "hw/workload/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "sim/memory/matrix.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string numpy_name(std::string_view code) {
  if (code == "b1") return "bool";
  if (code.size() != 2 || std::string_view("fiu").find(code[0]) == std::string_view::npos)
    return fmt::format("'{}'", code);
  return fmt::format("{}{}", code[0] == 'f' ? "float" : code[0] == 'i' ? "int" : "uint", 8 * (code[1] - '0'));
}

/// The header's text from the value of `key` on.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t value = header.find_first_not_of(" \t", header.find(':', header.find(key)) + 1);
  if (header.find(key) == std::string_view::npos || value == std::string_view::npos)
    fail("the .npy header has no '{}'", key);
  return header.substr(value);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) fail("the .npy header's shape is no tuple");
  std::vector<int64_t> shape;
  for (size_t at = text.find_first_not_of(" ", 1); at < end; at = text.find_first_not_of(" ,L", at)) {
    const auto [rest, error] = std::from_chars(text.data() + at, text.data() + end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0)
      fail("the .npy header has the impossible shape {}", text.substr(0, end + 1));
    at = rest - text.data();
  }
  return shape;
}

std::string to_row_major(const std::string& bytes, const std::vector<int64_t>& shape, int64_t size) {
  std::string result(bytes.size(), '\0');
  std::vector<int64_t> index(shape.size());
  for (size_t from = 0; from < bytes.size(); from += size) {
    int64_t to = 0;
    for (size_t d = 0; d < shape.size(); ++d) to = to * shape[d] + index[d];
    std::copy_n(&bytes[from], size, &result[to * size]);
    for (size_t d = 0; d < shape.size() && ++index[d] == shape[d]; ++d) index[d] = 0;
  }
  return result;
}

/// Removes the header from `bytes` and returns it.
std::string take_header(std::string& bytes) {
  if (bytes.starts_with("PK")) fail("this is an .npz archive; save one array with numpy.save");
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) fail("this is not a .npy file");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3) fail("the .npy format version must be 1, 2 or 3, but is {}", version);
  const size_t start = version == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t at = start; at-- > 8;) length = length << 8 | static_cast<unsigned char>(bytes[at]);
  if (length > bytes.size() - start) fail("the .npy file ends inside its header");
  std::string header = bytes.substr(start, length);
  bytes.erase(0, start + length);
  return header;
}

/// An array, and its type without the byte order.
struct Array : NumpyArray {
  explicit Array(NumpyArray given) : NumpyArray(std::move(given)), code(type) {
    if (code.starts_with('[')) fail("the array holds records, but the kernel needs plain numbers");
    if (code.find_first_of("<>|=") == 0) code.erase(0, 1);
  }

  int size() const { return code[1] - '0'; }
  size_t count() const { return bytes.size() / size(); }
  uint64_t bits(size_t index) const {
    uint64_t value = 0;
    std::memcpy(&value, &bytes[index * size()], size());
    return value;
  }
  std::string integer_text(size_t index) const {
    const int unused = 64 - 8 * size();
    return code[0] == 'i' ? std::to_string(static_cast<int64_t>(bits(index) << unused) >> unused)
                          : std::to_string(bits(index));
  }

  /// Once the type is known to be a number: puts the bytes in our order.
  void arrange() {
    auto expected = static_cast<double>(size());
    for (const int64_t side : shape) expected *= static_cast<double>(side);
    if (expected != static_cast<double>(bytes.size()))
      fail("the array's shape needs {:.0f} bytes of data, but the file has {}", expected, bytes.size());
    for (auto at = bytes.begin(); type.starts_with('>') && at != bytes.end(); at += size())
      std::reverse(at, at + size());
    if (fortran_order) bytes = to_row_major(bytes, shape, size());
    // NumPy takes any byte but zero for true.
    if (code == "b1") std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, 1);
  }

  std::string code;
};

/// For integers of the width of `element` and another sign.
void require_fitting(const Array& array, Element element) {
  const uint64_t largest = element == Element::I1 ? 1 : ~uint64_t{0} >> (65 - 8 * array.size());
  for (size_t i = 0; i < array.count(); ++i)
    if (array.bits(i) > largest)
      fail(
          "element {} of the {} array is {}, which the kernel's {} cannot hold; if its bits are meant, save "
          "array.view(numpy.{})",
          i, numpy_name(array.code), array.integer_text(i), kElementNames[element],
          numpy_name(type_code(element)));
}

std::string to_bf16(const Array& array, int64_t* rounded) {
  std::vector<float> values(array.count());
  decode_all(Element::F32, array.bytes.data(), std::span(values));
  std::string bytes(array.bytes.size() / 2, '\0');
  encode_all(Element::BF16, std::span(values), bytes.data());
  for (size_t i = 0; i < values.size(); ++i) {
    if ((array.bits(i) & 0xFFFF) == 0 || std::isnan(values[i])) continue;
    const double nearest = round_to(Element::BF16, values[i]);
    if (std::isinf(nearest)) fail("element {} of the array is {}, which is too large for bf16", i, values[i]);
    if (rounded == nullptr)
      fail("element {} of the array is {}, but the nearest bf16 is {}; save array.astype(ml_dtypes.bfloat16)",
           i, values[i], nearest);
    ++*rounded;
  }
  return bytes;
}

/// A float of one byte comes as its bits, in a type of ml_dtypes or in bytes, or as exact float32.
Tensor to_small_floats(Array array, Element element) {
  const std::string_view own = is_pair(element) ? "u1" : element == Element::F8E5M2 ? "f1" : "V1";
  const bool converts = array.code == "f4" && !is_pair(element);
  if (array.code != "u1" && array.code != own && !converts)
    fail("the array holds {}, but the kernel needs {}: save it as {}", numpy_name(array.code),
         kElementNames[element],
         is_pair(element) ? "uint8, with two numbers in each byte and the first in its low bits"
                          : "that type or float32, or as uint8 bit patterns");
  array.arrange();
  if (!converts) return {element, array.shape, std::move(array.bytes)};
  std::string bytes(array.count(), '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const double value = as_real(decode(Element::F32, array.bits(i)));
    if (!std::isnan(value) && round_to(element, value) != value)
      fail("element {} of the array is {}, but the nearest {} is {}; round the array first", i, value,
           kElementNames[element], round_to(element, value));
    bytes[i] = static_cast<char>(encode(element, as_word(value)));
  }
  return {element, array.shape, std::move(bytes)};
}

}  // namespace

std::string type_code(Element element) {
  if (element == Element::I1) return "b1";
  if (is_small_float(element)) return "u1";
  const char kind = element == Element::BF16 || is_unsigned(element) ? 'u' : is_float(element) ? 'f' : 'i';
  return fmt::format("{}{}", kind, size_of(element));
}

NumpyArray parse_npy(std::string bytes) {
  const std::string header = take_header(bytes);
  const std::string_view type = field(header, "descr");
  return {std::string(type.starts_with('[') ? type : type.substr(1, type.find(type[0], 1) - 1)),
          parse_shape(field(header, "shape")), std::move(bytes),
          field(header, "fortran_order").starts_with("True")};
}

Tensor to_tensor(NumpyArray given, Element element, int64_t* rounded) {
  Array array(std::move(given));
  if (is_small_float(element)) return to_small_floats(std::move(array), element);
  const std::string& code = array.code;
  const std::string wanted = type_code(element);
  const bool is_bf16 = element == Element::BF16;
  const bool other_sign = !is_float(element) && code != wanted &&
                          (code == "i" + wanted.substr(1) || code == "u" + wanted.substr(1));
  if (code != wanted && !other_sign && !(is_bf16 && (code == "V2" || code == "f4")))
    fail("the array holds {}, but the kernel needs {}: save it as {}", numpy_name(code),
         kElementNames[element],
         is_bf16 ? "bfloat16 or float32, or as uint16 bit patterns" : numpy_name(wanted));

  array.arrange();
  if (other_sign) require_fitting(array, element);
  return {element, array.shape, is_bf16 && code == "f4" ? to_bf16(array, rounded) : std::move(array.bytes)};
}

namespace {

Tensor converted_tensor(NumpyArray given, Element element, bool refuses_overflow) {
  constexpr std::array<std::string_view, 3> kFloats{"f2", "f4", "f8"};
  constexpr std::array<std::string_view, 9> kIntegers{"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"};
  Array array(std::move(given));
  const bool converts = is_float(element) ? !is_pair(element) && std::ranges::count(kFloats, array.code) > 0
                                          : std::ranges::count(kIntegers, array.code) > 0;
  if (!converts || array.code == type_code(element)) return to_tensor(std::move(array), element);
  array.arrange();
  const auto converted = [&](size_t i) {
    const uint64_t bits = array.bits(i);
    if (is_float(element)) {
      const double value =
          as_real(array.size() == 8 ? static_cast<Word>(bits)
                                    : decode(array.size() == 2 ? Element::F16 : Element::F32, bits));
      const double nearest = round_to(element, value);
      constexpr double kMasking = -1e9;
      if (refuses_overflow && std::isfinite(value) && !std::isfinite(nearest) && value > kMasking)
        fail("element {} of the array is {}, which {} cannot hold", i, value, kElementNames[element]);
      return as_word(std::isfinite(nearest) ? nearest : round_to(element, value, Rounding::Truncate));
    }
    const int unused = 64 - 8 * array.size();
    const Word value =
        array.code[0] == 'i' ? static_cast<Word>(bits << unused) >> unused : static_cast<Word>(bits);
    if (wrap_to(element, value) != value || (value < 0 && (array.code[0] == 'i') == is_unsigned(element)))
      fail("element {} of the array is {}, which {} cannot hold", i, array.integer_text(i),
           kElementNames[element]);
    return value;
  };
  std::string bytes(array.count() * size_of(element), '\0');
  for (size_t i = 0; i < array.count(); ++i) {
    const uint64_t bits = encode(element, converted(i));
    std::memcpy(&bytes[i * size_of(element)], &bits, size_of(element));
  }
  return {element, array.shape, std::move(bytes)};
}

}  // namespace

Tensor to_reference(NumpyArray given, Element element) {
  return converted_tensor(std::move(given), element, false);
}

Tensor to_rounded_input(NumpyArray given, Element element) {
  return converted_tensor(std::move(given), element, true);
}

Tensor to_untyped_tensor(NumpyArray given) {
  using enum Element;
  constexpr std::array<std::string_view, 5> kOthers{"b1", "f1", "f8", "V1", "V2"};
  Array array(std::move(given));
  for (const Element element : {I8, I16, I32, I64, U8, U16, U32, U64, F16, F32})
    if (type_code(element) == array.code) return to_tensor(std::move(array), element);
  if (std::ranges::count(kOthers, array.code) == 0)
    fail("the array holds {}, not numbers that a kernel can use", numpy_name(array.code));
  array.arrange();
  if (array.code == "V2") return {BF16, array.shape, std::move(array.bytes)};
  return {U8, array.size() == 1 ? array.shape : std::vector<int64_t>{std::ssize(array.bytes)},
          std::move(array.bytes)};
}

std::string scalar_text(NumpyArray given, Element element) {
  constexpr std::array<std::string_view, 13> kNumbers{"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                      "u4", "u8", "f2", "f4", "f8", "V2"};
  Array array(std::move(given));
  const std::string& code = array.code;
  if (std::ranges::count(kNumbers, code) == 0) fail("the array holds {}, not a number", numpy_name(code));
  array.arrange();
  if (!array.shape.empty())
    fail("a scalar needs an array of rank 0, but this has rank {}", array.shape.size());
  const uint64_t bits = array.bits(0);
  if (code == "f8") return fmt::format("{}", std::bit_cast<double>(bits));
  const bool is_bf16 = code == "V2" || (code == "u2" && element == Element::BF16);
  if (!is_bf16 && code[0] != 'f') return array.integer_text(0);
  return fmt::format("{}", as_real(decode(is_bf16        ? Element::BF16
                                          : code == "f2" ? Element::F16
                                                         : Element::F32,
                                          bits)));
}

std::string to_npy(const Tensor& tensor) {
  std::string shape;
  for (const int64_t side : tensor.shape) shape += fmt::format("{}, ", side);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(tensor.element) == 1 ? '|' : '<', type_code(tensor.element), shape);
  constexpr size_t kAlignment = 64;
  header.append(kAlignment - (kMagic.size() + 5 + header.size()) % kAlignment, ' ').push_back('\n');
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  return file.append(header).append(tensor.bytes);
}

}  // namespace ptolab
