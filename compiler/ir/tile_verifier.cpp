#include "compiler/ir/tile_op.h"
#include "compiler/ir/verifier.h"

namespace ptolab {
namespace {

class TileVerifier {
 public:
  TileVerifier(const Op& op, const Function& function, Arch arch)
      : op_(op),
        info_(op.info->tile),
        function_(function),
        arch_(arch),
        operands_(operands_of(op, function)) {}

  void verify() const {
    pipe_of(op_, function_, arch_);
    work_of(op_, function_);
    const Value d = operands_.destination;
    const auto [a, b, c] = operands_.sources;
    switch (info_.form) {
      case Form::Load: in_spaces(d, {Space::UB, Space::L1}); return same_size(operands_.window, d);
      case Form::Store: in_spaces(a, {Space::UB, Space::L0C, Space::L1}); return copies(a, operands_.window);
      case Form::Extract:
      case Form::Insert:
        for (const Value offset : operands_.scalars) integer(offset);
        return copies(a, d);
      case Form::Move: return copies(a, d);
      case Form::Matmul:
      case Form::MatmulAccumulate:
      case Form::MatmulBias: return matmul(d, a, b, c);
      case Form::Fill: return in_spaces(d, {Space::UB, Space::L1});
      case Form::FillPad:
        if (type(d).tile.pad == Pad::None)
          fail_at(op_.location, "{} needs a pad other than 0", op_.info->name);
        in_spaces(d, {Space::UB, Space::L1});
        in_spaces(a, {type(d).tile.space});
        return same_size(a, d);
      default: return vector_op(d, a, b, c);
    }
  }

 private:
  const Type& type(Value value) const { return function_.type_of(value); }
  const std::string& name(Value value) const { return function_.values[value].name; }
  std::string_view element(Value value) const { return kElementNames[type(value).element]; }

  void in_spaces(Value tile, std::initializer_list<Space> spaces) const {
    if (tile == kNoValue || std::count(spaces.begin(), spaces.end(), type(tile).tile.space) > 0) return;
    std::string wanted;
    for (const Space space : spaces)
      wanted.append(wanted.empty() ? "" : " or ").append(kSpaceSpellings[space]);
    fail_at(op_.location, "{} needs %{} in {}, but it is in {}", op_.info->name, name(tile), wanted,
            kSpaceSpellings[type(tile).tile.space]);
  }

  void same_size(Value x, Value y) const {
    if (size_of(type(x).element) != size_of(type(y).element)) mismatch(x, y);
  }
  void same_element(Value x, Value y) const {
    if (x != kNoValue && type(x).element != type(y).element) mismatch(x, y);
  }
  [[noreturn]] void mismatch(Value x, Value y) const {
    fail_at(op_.location, "{} cannot combine %{} of {} with %{} of {}", op_.info->name, name(x), element(x),
            name(y), element(y));
  }
  void integer(Value value) const {
    if (is_float(type(value).element))
      fail_at(op_.location, "{} needs integers for %{}, but has {}", op_.info->name, name(value),
              element(value));
  }

  /// Only the fix pipe converts on the way, and only from one float type to another.
  void copies(Value from, Value to) const {
    const bool widens_bias = type(to).kind == TypeKind::Tile && type(to).tile.space == Space::Bias;
    if ((type(from).tile.space != Space::L0C && !widens_bias) || !is_float(type(from).element) ||
        !is_float(type(to).element))
      same_size(from, to);
    const std::string_view relu = op_.attributes.word("reluPreMode");
    if (!relu.empty() && relu != "no_relu" && relu != "normal_relu")
      fail_at(op_.location, "unsupported reluPreMode '{}'; no_relu and normal_relu are supported", relu);
    if (applies_relu(op_)) in_spaces(from, {Space::L0C});
  }

  void matmul(Value d, Value a, Value b, Value c) const {
    in_spaces(a, {Space::L0A});
    in_spaces(b, {Space::L0B});
    in_spaces(d, {Space::L0C});
    in_spaces(c, {info_.form == Form::MatmulBias ? Space::Bias : Space::L0C});
    same_element(a, b);
    same_element(c, d);
    const Element input = type(a).element;
    if ((!is_float(input) && input != Element::I8) ||
        type(d).element != (is_float(input) ? Element::F32 : Element::I32))
      fail_at(op_.location, "{} gives i32 from i8, and f32 from f16, bf16 or f32, but not {} from {}",
              op_.info->name, element(d), element(a));
    if (type(a).tile.cols != type(b).tile.rows)
      fail_at(op_.location, "{} needs as many rows in %{} as %{} has columns: {}, but has {}", op_.info->name,
              name(b), name(a), type(a).tile.cols, type(b).tile.rows);
  }

  void vector_op(Value d, Value a, Value b, Value c) const {
    for (const Value tile : {d, a, b, c, operands_.scratch}) in_spaces(tile, {Space::UB});
    switch (info_.form) {
      case Form::Convert: rounding_of(op_, function_); return;
      case Form::Print: return;
      case Form::GetElement:
        if (type(op_.results[0]).kind != TypeKind::Scalar) mismatch(op_.results[0], a);
        same_element(op_.results[0], a);
        return integer(operands_.scalars[0]);
      case Form::SetElement: return integer(operands_.scalars[0]);
      case Form::Gather: integer(b); return same_size(a, d);
      case Form::Compare:
        if (const std::string_view mode = op_.attributes.word("cmpMode");
            !mode.empty() && !kComparisonNames.find(mode))
          fail_at(op_.location, "cmpMode must be eq, ne, lt, le, gt or ge, but is '{}'", mode);
        integer(d);
        return same_element(b, a);
      case Form::Select:
        integer(a);
        same_element(b, d);
        return same_element(c, d);
      default: same_element(a, d); same_element(b, d);
    }
    accepted_element(d);
  }

  void accepted_element(Value d) const {
    const Element given = type(d).element;
    if (info_.accepts == Accepts::Integers) integer(d);
    if (info_.accepts == Accepts::Floats && !is_float(given))
      fail_at(op_.location, "{} needs floats, but %{} is of {}", op_.info->name, name(d), element(d));
    if (info_.accepts != Accepts::Any && arch_ == Arch::A2A3 && given == Element::BF16)
      fail_at(op_.location,
              "{} has no bf16 form on A2/A3: convert to f32 first, or use --chip with an A5 chip",
              op_.info->name);
  }

  const Op& op_;
  const TileOpInfo& info_;
  const Function& function_;
  Arch arch_;
  TileOperands operands_;
};

}  // namespace

void verify_tile_op(const Op& op, const Function& function, Arch arch) {
  TileVerifier(op, function, arch).verify();
}

}  // namespace ptolab
