#include "hw/npy.h"

#include <algorithm>
#include <charconv>

#include "sim/values/matrix.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// The type as NumPy writes it, without its byte order.
std::string type_code(Element element) {
  if (element == Element::I1) return "b1";
  const char kind = element == Element::BF16 || is_unsigned(element) ? 'u' : is_float(element) ? 'f' : 'i';
  return fmt::format("{}{}", kind, size_of(element));
}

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

}  // namespace

Tensor parse_npy(std::string bytes, Element element) {
  const std::string header = take_header(bytes);
  std::string_view code = field(header, "descr");
  if (code.starts_with('['))
    fail("the array holds records, but the kernel needs plain {}", kElementNames[element]);
  code = code.substr(1, code.find(code[0], 1) - 1);
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);

  const bool rounds = element == Element::BF16 && code == "f4";
  const std::string wanted = type_code(element);
  const bool raw_bits = code.size() == 2 && code[1] == wanted[1] && wanted[0] != 'f' &&
                        (code[0] == 'i' || code[0] == 'u' || (code[0] == 'V' && element == Element::BF16));
  if (code != wanted && !raw_bits && !rounds)
    fail("the array holds {}, but the kernel needs {}: save it as {}", numpy_name(code),
         kElementNames[element],
         element == Element::BF16 ? "float32, or as uint16 bit patterns" : numpy_name(wanted));

  Tensor tensor{element, parse_shape(field(header, "shape"))};
  const int64_t size = code[1] - '0';
  auto expected = static_cast<double>(size);
  for (const int64_t side : tensor.shape) expected *= static_cast<double>(side);
  if (expected != static_cast<double>(bytes.size()))
    fail("the array's shape needs {:.0f} bytes of data, but the file has {}", expected, bytes.size());
  for (auto at = bytes.begin(); big_endian && at != bytes.end(); at += size) std::reverse(at, at + size);
  if (field(header, "fortran_order").starts_with("True")) bytes = to_row_major(bytes, tensor.shape, size);
  if (rounds) {
    std::vector<float> values(bytes.size() / size);
    decode_all(Element::F32, bytes.data(), std::span(values));
    bytes.resize(bytes.size() / 2);
    encode_all(element, std::span(values), bytes.data());
  }
  tensor.bytes = std::move(bytes);
  return tensor;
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
