#include "compiler/emit/code.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Keywords of C++ and of the vendor's compiler, macros of the C library, and what emitted code calls.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete"
    " do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct"
    " switch template this thread_local throw true try typedef typeid typename typeof union unsigned using"
    " virtual void volatile wchar while xor xor_eq"
    " half block_idx block_num tile_size assert errno linux unix stdin stdout stderr std pto ptolab main"
    " math_errhandling sched_priority"
    " blocks stream sync_address words call call_kernel call_kernel_packed call_graph from_bits least"
    " cache_offset call_kernel_past_l2 call_kernel_packed_past_l2 call_graph_past_l2"
    " ceil_div floor_div set_flag wait_flag wait_flag_dev pipe_barrier dcci dsb trap set_mask_norm"
    " set_vector_mask set_ffts_base_addr ffts_cross_core_sync set_intra_block wait_intra_block getFFTSMsg"
    " get_block_idx get_block_num get_subblockid get_subblockdim ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string float_literal(double value) {
  if (std::isnan(value)) return "__builtin_nanf(\"\")";
  if (std::isinf(value)) return value > 0 ? "__builtin_inff()" : "-__builtin_inff()";
  const std::string digits = fmt::format("{}", static_cast<float>(value));
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

}  // namespace

void Code::add_line(std::string_view line) {
  const bool is_comment = line.starts_with("//");
  if (line.starts_with('}')) --depth_;
  if (!line.empty() && !line.starts_with('#')) text_.append(static_cast<size_t>(depth_) * 2, ' ');
  text_.append(line).push_back('\n');
  if (line.ends_with('{') && !is_comment) ++depth_;
}

std::string as_identifier(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (is_letter(c) || (c >= '0' && c <= '9'))
      name += c;
    else if (!name.empty() && name.back() != '_')
      name += '_';
  }
  if (name.ends_with('_')) name.pop_back();
  return !name.empty() && is_letter(name[0]) ? name : "v" + name;
}

std::string Identifiers::fresh(std::string_view hint) {
  std::string name = as_identifier(hint);
  // Macros and the library's types start with a capital.
  for (size_t i = 0; i < name.size() && name[i] >= 'A' && name[i] <= 'Z'; ++i) name[i] += 'a' - 'A';
  if (name.ends_with("_t") || kReserved.find(" " + name + " ") != std::string_view::npos) name += "_v";
  return numbered(name);
}

std::string Identifiers::numbered(const std::string& name) {
  std::string candidate = name;
  while (!taken_.insert(candidate).second) candidate = fmt::format("{}_{}", name, ++next_number_[name]);
  return candidate;
}

std::string as_comment(std::string_view text) {
  std::string safe(text);
  // A backslash, or its trigraph, would join the next line to the comment.
  std::ranges::replace_if(safe, [](char c) { return c < ' ' || c > '~' || c == '\\' || c == '?'; }, '_');
  return safe;
}

std::string as_string_literal(std::string_view bytes) {
  constexpr size_t kLineLength = 100;
  std::string text = "\"";
  size_t line_start = 0;
  for (const char c : bytes) {
    if (text.size() - line_start > kLineLength) {
      text += "\"\n    \"";
      line_start = text.size();
    }
    const auto byte = static_cast<unsigned char>(c);
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?') {
      text += c;
      continue;
    }
    text += '\\';
    for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + (byte >> shift & 7));
  }
  return text + "\"";
}

// The library counts the numbers in a tile of pairs, and we its bytes. So those move as bytes.
std::string_view cpp_type(Element element) {
  constexpr EnumNames<Element, kElementCount> kTypes{
      {{"bool", "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t", "uint32_t", "uint64_t",
        "int64_t", "half", "bfloat16_t", "float", "float8_e4m3_t", "float8_e5m2_t", "hifloat8_t",
        "float8_e8m0_t", "int8_t", "int8_t"}}};
  return kTypes[element];
}

std::string cpp_type(const Type& type) {
  if (type.kind == TypeKind::Scalar) return std::string(cpp_type(type.element));
  return fmt::format("__gm__ {}*", cpp_type(type.element));
}

std::string comma_list(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text.append(text.empty() ? "" : ", ").append(item);
  return text;
}

Term::Term(int64_t value)
    : text(value == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : std::to_string(value)),
      known(value) {}

Term Term::constant(Element element, Word word) {
  Term term(word);
  if (element == Element::I1) term.text = word != 0 ? "true" : "false";
  if (element == Element::U64 && word < 0) term.text = fmt::format("{}u", static_cast<uint64_t>(word));
  if (is_float(element)) term.text = float_literal(as_real(word));
  if (is_float(element) && element != Element::F32)
    term.text = fmt::format("{}({})", cpp_type(element), term.text);
  return term;
}

Term operator+(const Term& a, const Term& b) {
  if (a.known && b.known) return multiply_add(*a.known, 1, *b.known);
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return {fmt::format("{} + {}", a.text, b.text), true};
}

Term operator*(const Term& a, const Term& b) {
  if (a.known && b.known) return multiply_add(*a.known, *b.known);
  if (a.is(0) || b.is(0)) return 0;
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  const auto factor = [](const Term& term) { return term.sum ? "(" + term.text + ")" : term.text; };
  return fmt::format("{} * {}", factor(a), factor(b));
}

Term smaller_of(const Term& a, const Term& b) {
  if (a.known && b.known) return std::min(*a.known, *b.known);
  return a == b ? a : Term(fmt::format("least({}, {})", a.text, b.text));
}

Term term_of(const Extent& extent, const std::map<std::string, std::string>& symbols) {
  Term sum = 0;
  for (const auto& [factors, coefficient] : extent.terms()) {
    Term product = coefficient;
    for (const std::string& symbol : factors) product = product * Term(symbols.at(symbol));
    sum = product + sum;
  }
  return sum;
}

}  // namespace ptolab
