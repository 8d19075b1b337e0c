#include "compiler/text/printer.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <unordered_map>

#include "compiler/ir/fixpipe.h"
#include "compiler/ir/ops/token_rules.h"
#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/ir/strings.h"
#include "compiler/text/syntax.h"

namespace ptolab {
namespace {

using Values = std::span<const Value>;

/// With a leading blank, unless there are none.
std::string dictionary(const Attributes& attributes) {
  std::string text;
  for (const auto& [name, value] : attributes.entries) {
    const bool plain =
        !name.empty() && name[0] != '.' && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
        std::all_of(name.begin(), name.end(),
                    [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
    text += fmt::format(
        "{0}{1}{2}{1}{3}{4}", text.empty() ? " {" : ", ", plain ? "" : "\"", name, value.empty() ? "" : " = ",
        name == "peer_func" && !payload_of(value).empty() ? symbol_text(payload_of(value)) : value);
  }
  return text.empty() ? text : text + "}";
}

std::string literal(Element element, Word word) {
  if (element == Element::I1) return word != 0 ? "true" : "false";
  std::string text =
      is_unsigned(element) ? std::to_string(static_cast<uint64_t>(word)) : std::to_string(word);
  if (is_float(element))
    text = std::isfinite(as_real(word)) ? fmt::format("{:.8e}", as_real(word))
                                        : fmt::format("0x{:X}", encode(element, word));
  return fmt::format("{} : {}", text, kElementNames[element]);
}

std::string immediate(std::string_view kind, int64_t value) {
  if (kind == "predicate") return std::string(kPredicateNames[static_cast<Predicate>(value)]);
  if (kind == "order") return std::string(kFloatPredicateNames[static_cast<int>(value)]);
  if (kind == "event") return fmt::format("<EVENT_ID{}>", value);
  if (kind == "pipe") return fmt::format("<{}>", pipe_spelling(value));
  const auto pipe = static_cast<Pipe>(value);
  const auto* found = std::find_if(kOpClasses.begin(), kOpClasses.end(),
                                   [&](const OpClass& op_class) { return op_class.pipe == pipe; });
  return fmt::format("#pto.sync_op_type<{}>", found->name);
}

/// ptoas sets the last input of some copies apart from the list, with a type of its own.
std::string_view word_before_last_input(const OpDef& def) {
  if (def.name == "pto.tmov") return def.form.empty() ? "" : ", ";
  if (quantisation_of(def) == Quantisation::PerColumn) return " fp ";
  if (quantisation_of(def) == Quantisation::None || def.name == "pto.textract") return "";
  return def.name == "pto.tinsert" ? " pre_quant " : ", ";
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Function& function, std::string& out)
      : function_(function), out_(out), names_(function.values.size()), types_(names_.size()) {}

  void print() {
    starts_.push_back(out_.size() + indent_);
    const std::string arguments = joined(function_.body.arguments, [&](Value value) {
      return fmt::format("{}: {}", name(value), type(value));
    });
    write("  func.func {}{}({})", function_.is_private ? "private " : "", symbol_text(function_.name),
          arguments);
    if (!function_.result_types.empty())
      write(" -> ({})", joined(function_.result_types, [](const Type& type) { return to_string(type); }));
    if (!function_.attributes.entries.empty()) write(" attributes{}", dictionary(function_.attributes));
    if (!function_.is_declaration) block(function_.body);
    out_ += '\n';
  }

  /// Gives the function that was printed its places and names. It starts on line `line`.
  void locate(Function& function, int line) const {
    auto start = starts_.begin();
    size_t counted = *start;
    const auto next = [&] {
      const size_t at = *start++;
      line += static_cast<int>(std::count(&out_[std::exchange(counted, at)], &out_[at], '\n'));
      return Location{line, static_cast<int>(at - out_.rfind('\n', at))};
    };
    function.location = next();
    walk(function.body, [&](Op& op) { op.location = next(); });
    for (size_t value = 0; value < names_.size(); ++value)
      if (!names_[value].empty()) function.values[value].name = names_[value].substr(1);
  }

 private:
  template <class... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(out_), format, std::forward<Args>(args)...);
  }

  template <class Range, class Text>
  static std::string joined(const Range& items, Text&& text_of) {
    std::string text;
    for (const auto& item : items) text.append(text.empty() ? "" : ", ").append(text_of(item));
    return text;
  }

  const std::string& name(Value value) {
    std::string& chosen = names_[value];
    if (!chosen.empty()) return chosen;
    const std::string& hint = function_.values[value].name;
    // A name that starts with a digit must be all digits, so it cannot take a suffix.
    const std::string_view prefix = std::isdigit(static_cast<unsigned char>(hint[0])) != 0 ? "v" : "";
    chosen = "%" + hint;
    while (!copies_.try_emplace(chosen, 0).second)
      chosen = fmt::format("%{}{}_{}", prefix, hint, ++copies_["%" + hint]);
    return chosen;
  }
  const std::string& type(Value value) {
    if (types_[value].empty()) types_[value] = to_string(function_.type_of(value));
    return types_[value];
  }
  std::string names(Values values) {
    return joined(values, [&](Value value) { return name(value); });
  }
  std::string types(Values values) {
    return joined(values, [&](Value value) { return type(value); });
  }
  std::string typed(Values values) {
    return values.empty() ? "" : fmt::format("{} : {}", names(values), types(values));
  }

  void block(const Block& body, bool of_while = false) {
    out_ += " {\n";
    indent_ += 2;
    for (const Op& op : body.ops) {
      starts_.push_back(out_.append(indent_, ' ').size());
      if (of_while && &op == &body.ops.back()) {
        const std::string passed = typed(Values(op.operands).first(op.operands.size() - 1));
        write("scf.condition({}){}{}\n", name(op.operands.back()), passed.empty() ? "" : " ", passed);
        continue;
      }
      if (!op.results.empty()) write("{} = ", names(op.results));
      out_ += op.code() == OpCode::Return ? "return" : op.info->name;
      if (op.info->syntax.empty())
        special(op);
      else
        by_table(op);
      out_ += '\n';
    }
    indent_ -= 2;
    out_.append(indent_, ' ').append("}");
  }

  void by_table(const Op& op) {
    size_t operands = 0;
    size_t immediates = 0;
    std::string attributes = dictionary(op.attributes);
    std::string_view previous = "name";
    const auto put = [&](std::string_view word, std::string_view text) {
      const bool tight = previous == "[" || previous == "(" || word == "]" || word == ")" || text == "," ||
                         ((word == "[" || word == "(") && previous != "=");
      write("{}{}", tight ? "" : " ", text);
      previous = word;
    };
    for_each_word(op.info->syntax, [&](std::string_view word) {
      if (word == "%" || word == "%*") {
        const size_t count = word == "%" ? 1 : op.operands.size() / 2;
        put(word, names(Values(op.operands).subspan(operands, count)));
        operands += count;
      } else if (word == "indices") {
        const size_t rank = function_.type_of(op.operands[0]).shape.size();
        put(word, names(Values(op.operands).subspan(std::exchange(operands, operands + rank), rank)));
      } else if (word == "tlast") {
        put(word, type(op.operands.back()));
      } else if (word == "order") {
        put(word, immediate(word, op.immediates[immediates++]));
      } else if (word == "format") {
        Attributes others = op.attributes;
        others.erase(word);
        attributes = dictionary(others);
        put(word, *op.attributes.find(word));
      } else if (word == "typed*") {
        put(word, joined(op.operands, [&](const Value& value) { return typed({&value, 1}); }));
      } else if (word == "shape?") {
        operands = op.operands.size() / 2 * 2;
        if (operands > 0) write("({})", names(Values(op.operands).first(operands)));
      } else if (word == "entry?") {
        if (!op.operands.empty()) write("({})", typed(op.operands));
      } else if (word == "half?") {
        if (operands < op.operands.size()) write(" aiv_subblockid({})", name(op.operands.back()));
      } else if (word == "{}") {
        out_ += std::exchange(attributes, {});
      } else if (word == "r" || word == "window") {
        put(word, (word == "r" ? "" : "-> ") + type(op.results[0]));
      } else if (names_operand(word, 't')) {
        put(word, type(op.operands[word[1] - '0']));
      } else if (word == "pipe" || word == "event" || word == "predicate" || word == "class") {
        put(word, immediate(word, op.immediates[immediates++]));
      } else if (word == "=" || word[0] != '=') {
        put(word, word.substr(0, word.find('?')));
      }
    });
  }

  void special(const Op& op) {
    const std::vector<Value>& operands = op.operands;
    Attributes attributes = op.attributes;
    switch (op.code()) {
      case OpCode::Constant:
        if (const auto lanes = std::bit_cast<std::array<int16_t, 4>>(op.immediates[0]);
            function_.type_of(op.results[0]).is_list_counts())
          return write("{} dense<[{}]> : {}", dictionary(attributes), fmt::join(lanes, ", "),
                       type(op.results[0]));
        return write("{} {}", dictionary(attributes),
                     literal(function_.type_of(op.results[0]).element, op.immediates[0]));
      case OpCode::For: loop(op); break;
      case OpCode::While: return while_loop(op);
      case OpCode::GetBuffer:
      case OpCode::ReleaseBuffer: token(op); break;
      case OpCode::Unrunnable: write(" ins({})", typed(operands)); break;
      case OpCode::If:
        write(" {}", name(operands[0]));
        if (!op.results.empty()) write(" -> ({})", types(op.results));
        block(op.regions[0]);
        if (op.regions[1].ops.empty()) break;
        out_ += " else";
        block(op.regions[1]);
        break;
      case OpCode::CubeSection:
      case OpCode::VectorSection: block(op.regions[0]); break;
      case OpCode::Call:
        attributes.erase("callee");
        return write(" {}({}){} : ({}) -> ({})", symbol_text(op.attributes.word("callee")), names(operands),
                     dictionary(attributes), types(operands), types(op.results));
      case OpCode::AllocTile:
      case OpCode::AllocMultiTile:
        for (size_t i = 0; i < operands.size(); ++i)
          if (operands[i] != kNoValue) write(" {} = {}", kAllocKeywords[i], name(operands[i]));
        return write("{} : {}", dictionary(attributes), type(op.results[0]));
      case OpCode::Subview: return subview(op);
      case OpCode::Tile: return tile_op(op);
      case OpCode::CrossSet:
      case OpCode::CrossWait:
        write(" {}, {}", immediate("pipe", op.immediates[0]),
              operands.empty() ? std::to_string(op.immediates[2]) : name(operands[0]));
        break;
      case OpCode::InitializeFifo: return fifo_setup(op);
      case OpCode::GridBarrier:
        return write("({}) {}", typed(operands), joined(attributes.entries, [](const auto& entry) {
                       return fmt::format("{} = {}", entry.name, entry.text);
                     }));
      case OpCode::NoEffect:
        if (operands.empty()) return write(" {}", *attributes.find("scope"));
        return write(" {} single_cache_line : {}", name(operands[0]), type(operands[0]));
      default:
        if (!operands.empty()) write(" {}", typed(operands));
        return;
    }
    out_ += dictionary(attributes);
  }

  void loop(const Op& op) {
    const std::vector<Value>& arguments = op.regions[0].arguments;
    write(" {} = {} to {} step {}", name(arguments[0]), name(op.operands[0]), name(op.operands[1]),
          name(op.operands[2]));
    for (size_t i = 1; i < arguments.size(); ++i)
      write("{}{} = {}", i == 1 ? " iter_args(" : ", ", name(arguments[i]), name(op.operands[i + 2]));
    if (!op.results.empty()) write(") -> ({})", types(op.results));
    if (function_.type_of(arguments[0]).element != Element::Index) write(" : {}", type(arguments[0]));
    block(op.regions[0]);
  }

  // The second region's arguments can have the names of the results, which are not defined until it ends.
  void while_loop(const Op& op) {
    const std::vector<Value>& arguments = op.regions[0].arguments;
    for (size_t i = 0; i < arguments.size(); ++i)
      write("{}{} = {}", i == 0 ? " (" : ", ", name(arguments[i]), name(op.operands[i]));
    write("{} : ({}) -> ({})", arguments.empty() ? "" : ")", types(arguments), types(op.results));
    block(op.regions[0], true);
    const std::string margin(indent_, ' ');
    const std::string next = typed(Values(op.results).last(arguments.size()));
    write(" do {{\n{0}^bb0({1}):\n{0}  scf.yield{2}{3}\n{0}}}", margin,
          joined(op.results, [&](Value value) { return fmt::format("{}: {}", name(value), type(value)); }),
          next.empty() ? "" : " ", next);
    if (!op.attributes.entries.empty()) write(" attributes{}", dictionary(op.attributes));
  }

  // ptoas writes C++ only for a token that names an op class, and S has none.
  void token(const Op& op) {
    const std::string id = op.operands.empty() ? std::to_string(op.immediates[2]) : name(op.operands[0]);
    if (op.pipe_immediate(0) == Pipe::S)
      write(" \"PIPE_S\", {}, 0", id);
    else
      write(" [{}, {}, 0]", immediate("class", op.immediates[0]), id);
  }

  void subview(const Op& op) {
    const Values operands = op.operands;
    const TileType& result = function_.type_of(op.results[0]).tile;
    write(" {}[{}] sizes [{}, {}]", name(operands[0]), names(operands.subspan(1, 2)), result.rows,
          result.cols);
    if (operands[3] != kNoValue) write(" valid [{}]", names(operands.subspan(3)));
    write("{} : {} -> {}", dictionary(op.attributes), type(operands[0]), type(op.results[0]));
  }

  void tile_op(const Op& op) {
    Attributes inner;
    Attributes trailing = op.attributes;
    std::string before_inner;
    std::string after_types;
    for (const AttributeDef& attribute : op.info->attributes) {
      if (!attribute.inside_ins) continue;
      const std::string* text = trailing.find(attribute.name);
      if (text != nullptr && !attribute.stands_alone) {
        inner.set(attribute.name, *text);
      } else if (text != nullptr && attribute.kind == AttributeKind::Choice) {
        before_inner = ',';
        after_types = fmt::format(", \"{}\"", payload_of(*text));
      } else if (trailing.flag(attribute.name)) {
        before_inner = fmt::format(" {}", attribute.name);
      }
      trailing.erase(attribute.name);
    }
    const Values operands = op.operands;
    if (op.info->form == kCacheOffsetForm)
      return write(" ins({}) outs({}){} offset = {}", typed(operands.first(1)), typed(operands.last(1)),
                   dictionary(trailing), typed(operands.subspan(1, 1)));
    const size_t outs = op.info->outs();
    const Values ins = operands.first(operands.size() - outs);
    if (const std::string_view lead = word_before_last_input(*op.info); !lead.empty())
      write(" ins({}{}{})", typed(ins.first(ins.size() - 1)), lead, typed(ins.last(1)));
    else
      write(" ins({}{}{} : {}{})", names(ins), before_inner, dictionary(inner), types(ins), after_types);
    if (outs > 0) write(" outs({})", typed(operands.last(outs)));
    if (!op.results.empty()) write(" outs : {}", types(op.results));
    out_ += dictionary(trailing);
  }

  void fifo_setup(const Op& op) {
    std::vector<std::string> operands;
    for (size_t i = 0; i < op.operands.size(); ++i)
      if (op.operands[i] != kNoValue)
        operands.push_back(fmt::format(
            "{} = {}",
            function_.type_of(op.operands[i]).kind == TypeKind::View ? kSlotViewKeyword : kFifoKeywords[i],
            typed({&op.operands[i], 1})));
    write("{} ({})", dictionary(op.attributes), fmt::join(operands, ", "));
  }

  const Function& function_;
  std::string& out_;
  std::vector<std::string> names_;
  std::vector<std::string> types_;
  /// Every name in use, with how many values have taken it plus a suffix.
  std::unordered_map<std::string, int> copies_;
  std::vector<size_t> starts_;  ///< Where the function and each of its ops stand in `out_`.
  size_t indent_ = 2;
};

std::string opening_of(const Module& module) {
  const std::string attributes = dictionary(module.attributes);
  return fmt::format("module{}{} {{\n", attributes.empty() ? "" : " attributes", attributes);
}

}  // namespace

std::string print_module(const Module& module) {
  std::string out = opening_of(module);
  for (const Function& function : module.functions) FunctionPrinter(function, out).print();
  return out + "}\n";
}

std::string print_and_locate(Module& module) {
  std::string out = opening_of(module);
  for (Function& function : module.functions) {
    const int line = static_cast<int>(std::ranges::count(out, '\n')) + 1;
    FunctionPrinter printer(function, out);
    printer.print();
    printer.locate(function, line);
  }
  return out + "}\n";
}

}  // namespace ptolab
