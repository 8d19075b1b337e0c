#include "tests/fuzz/toggles.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "tests/fuzz/choice_writer.h"

namespace ptolab::testing {
namespace {

constexpr int kSlots = 4;
constexpr size_t kDeepest = 3;

/// The names of a byte and of a word that the kernel carries through all its loops and branches.
using State = std::array<std::string, 2>;
constexpr std::array<std::string_view, 2> kTypes{"i8", "i32"};

class Toggler : ChoiceWriter {
 public:
  explicit Toggler(const std::vector<uint16_t>& choices) : ChoiceWriter(choices) {}

  std::string run() {
    for (int i = 0; i < kSlots; ++i) line("tile a{0} {1} t\nload a{0} in {2}", i, 2048 * i, 8 * i);
    for (size_t i = 0; i < state_.size(); ++i) state_[i] = constant(pick(2), kTypes[i]);
    loop();
    while (has_choices()) statement();
    use_slots();
    for (int i = 0; i < kSlots; ++i) line("store a{} spare {}", i, 8 * i);
    return text();
  }

 private:
  template <class... Args>
  std::string define(fmt::format_string<Args...> format, Args&&... args) {
    const std::string name = fresh();
    line("%{} = {}", name, fmt::format(format, std::forward<Args>(args)...));
    return name;
  }

  std::string constant(int value, std::string_view type) {
    return define("arith.constant {} : {}", value, type);
  }

  std::string binary(std::string_view op, const std::string& left, int right, std::string_view type) {
    return define("arith.{} %{}, %{} : {}", op, left, constant(right, type), type);
  }

  /// An i32: a part of the state, an index or an argument.
  std::string word() {
    const size_t choice = pick(indices_.size() + 4);
    if (choice == 0) return define("arith.{} %{} : i8 to i32", pick(2) == 0 ? "extui" : "extsi", state_[0]);
    if (choice < 3) return state_[1];
    return define("arith.index_cast %{} : index to i32", choice == 3 ? "m" : indices_[choice - 4]);
  }

  /// Mostly a remainder.
  std::string reduced() {
    std::string value = word();
    if (pick(3) == 0)
      value =
          binary(std::array{"addi", "subi", "divui", "shrsi", "muli"}[pick(5)], value, 1 + pick(2), "i32");
    const int kind = pick(4);
    return kind == 3 ? value : binary(std::array{"remui", "remsi", "andi"}[kind], value, 1 + pick(4), "i32");
  }

  std::string condition() {
    const std::string_view predicate = std::array{"eq", "ne", "sgt", "ult"}[pick(4)];
    const std::string value = reduced();
    return define("arith.cmpi {}, %{}, %{} : i32", predicate, value, constant(pick(2), "i32"));
  }

  void change_state() {
    const size_t which = pick(2);
    const std::string_view type = kTypes[which];
    const std::string old = state_[which];
    const auto equals = [&](int value) {
      return define("arith.cmpi eq, %{}, %{} : {}", old, constant(value, type), type);
    };
    switch (pick(7)) {
      case 0: state_[which] = define("arith.subi %{}, %{} : {}", constant(1, type), old, type); break;
      case 1: state_[which] = binary("xori", old, 1, type); break;
      case 2: state_[which] = define("arith.extui %{} : i1 to {}", equals(0), type); break;
      case 3: state_[which] = binary("remui", binary("addi", old, 1, type), 2 + pick(3), type); break;
      case 4: state_[which] = binary("addi", old, std::array{1, 1, -1, 65}[pick(4)], type); break;
      case 5: {
        const std::string wraps = equals(2);
        const std::string next = binary("addi", old, 1, type);
        state_[which] = define("arith.select %{}, %{}, %{} : {}", wraps, constant(0, type), next, type);
        break;
      }
      default:
        state_[0] = define("arith.trunci %{} : i32 to i8",
                           std::exchange(state_[1], define("arith.extsi %{} : i8 to i32", state_[0])));
    }
  }

  std::string slot() {
    const std::string number =
        define("arith.extui %{} : i32 to i64", binary("andi", reduced(), kSlots - 1, "i32"));
    return define("pto.alloc_tile addr = %{} : !t", binary("muli", number, 2048, "i64"));
  }

  void use_slots() {
    const std::string a = slot();
    const int kind = pick(4);
    if (kind == 0) return line("load {} in {}", a, 8 * pick(8));
    if (kind == 1) return line("atomic {} out {}", a, 8 * pick(8));
    const std::string b = slot();
    line("tmuls {0} {0} half\ntadd {0} {0} {1}", a, b);
  }

  void statements() {
    ++depth_;
    for (int count = 2 + pick(4); count > 0; --count) statement();
    --depth_;
  }

  void block() {
    statements();
    line("scf.yield %{}, %{} : i8, i32", state_[0], state_[1]);
  }

  void loop() {
    const std::string index = fresh();
    const State results{fresh(), fresh()};
    const State initial = std::exchange(state_, {fresh(), fresh()});
    const std::string lower = std::array{"c0", "c0", "c1", "m"}[pick(4)];
    const std::string upper = std::array{"n", "m", "c2", "c3", "c4", "c9", "c12"}[pick(depth_ == 0 ? 7 : 5)];
    indices_.push_back(index);
    if (pick(5) == 4) {
      line(
          "%{}, %{}, %{} = scf.while (%{} = %{}, %{} = %{}, %{} = %{}) : (index, i8, i32) -> (index, i8, "
          "i32) {{",
          fresh(), results[0], results[1], index, lower, state_[0], initial[0], state_[1], initial[1]);
      statements();
      const std::string next = binary("addi", index, 1, "index");
      line("scf.condition(%{}) %{}, %{}, %{} : index, i8, i32",
           define("arith.cmpi slt, %{}, %{} : index", next, upper), next, state_[0], state_[1]);
      line(
          "}} do {{\n^bb0(%{0}a: index, %{0}b: i8, %{0}c: i32):\nscf.yield %{0}a, %{0}b, %{0}c : index, i8, "
          "i32",
          fresh());
    } else {
      line("%{}, %{} = scf.for %{} = %{} to %{} step %c{} iter_args(%{} = %{}, %{} = %{}) -> (i8, i32) {{",
           results[0], results[1], index, lower, upper, 1 + pick(4) / 3, state_[0], initial[0], state_[1],
           initial[1]);
      block();
    }
    line("}}");
    indices_.pop_back();
    state_ = results;
  }

  void branch() {
    const State results{fresh(), fresh()};
    const State before = state_;
    line("%{}, %{} = scf.if %{} -> (i8, i32) {{", results[0], results[1], condition());
    block();
    line("}} else {{\nscf.yield %{}, %{} : i8, i32\n}}", before[0], before[1]);
    state_ = results;
  }

  void statement() {
    const int kind = pick(depth_ < kDeepest ? 8 : 6);
    if (kind < 6) return kind < 3 ? use_slots() : change_state();
    kind == 6 ? loop() : branch();
  }

  size_t depth_ = 0;
  State state_;
  std::vector<std::string> indices_;
};

}  // namespace

std::string generate_toggles(const std::vector<uint16_t>& choices) { return Toggler(choices).run(); }

}  // namespace ptolab::testing
