#include "compiler/ir/verifier.h"

#include <algorithm>

#include "compiler/ir/loops.h"
#include "compiler/ir/ops/token_rules.h"

namespace ptolab {
namespace {

struct Kind {
  char letter;
  TypeKind kind;
  std::string_view description;
};
constexpr std::array<Kind, 10> kKinds{{{'i', TypeKind::Scalar, "an integer"},
                                       {'f', TypeKind::Scalar, "a float"},
                                       {'s', TypeKind::Scalar, "a scalar"},
                                       {'p', TypeKind::Pointer, "a pointer"},
                                       {'v', TypeKind::View, "a tensor view"},
                                       {'w', TypeKind::Window, "a partition view"},
                                       {'t', TypeKind::Tile, "a tile"},
                                       {'m', TypeKind::MultiTile, "a multi-tile"},
                                       {'q', TypeKind::Fifo, "a pipe"},
                                       {'a', TypeKind::Array, "a local array"}}};

void verify_tile_type(const Type& type, Arch arch, Location where) {
  const TileType& tile = type.tile;
  if (tile.valid_rows > tile.rows || tile.valid_cols > tile.cols)
    fail_at(where, "the valid shape {} x {} exceeds the capacity {} x {}", tile.valid_rows, tile.valid_cols,
            tile.rows, tile.cols);
  if (tile.order == Order::Unboxed) fail_at(where, "blayout must be row_major or col_major, not none_box");
  if (tile.fractal != kScaleFractal && tile.fractal != 512 && tile.fractal != 1024)
    fail_at(where, "a tile's fractal must be 32, 512 or 1024, but is {}", tile.fractal);
  if (tile.box_order == Order::Unboxed) return;
  const TileLayout layout = type.storage(arch).layout;
  const bool rows_excused = tile.fractal == kScaleFractal || layout.box_cols == 2 ||
                            (tile.space == Space::UB && layout.column_major && !layout.box_column_major);
  if ((!rows_excused && tile.rows % layout.box_rows != 0) || tile.cols % layout.box_cols != 0)
    fail_at(where, "a tile of {} x {} is not a whole number of {} x {} boxes", tile.rows, tile.cols,
            layout.box_rows, layout.box_cols);
}

class Verifier {
 public:
  Verifier(const Function& function, Arch arch) : function_(function), arch_(arch) {}

  void verify_body() {
    const std::vector<Op>& ops = function_.body.ops;
    if (ops.empty() || ops.back().code() != OpCode::Return)
      fail_at(function_.location, "@{} must end in return", function_.name);
    verify_block(function_.body, OpCode::Return, function_.result_types, function_.location);
    verify_pointers(function_);
    if (function_.attributes.flag("pto.tileop.helper"))
      walk(function_.body, [](const Op& op) {
        if (op.synchronises())
          fail_at(op.location, "{} cannot stand in a pto.tileop.helper, which its caller synchronises",
                  op.info->name);
      });
  }

 private:
  const Type& type(Value value) const { return function_.type_of(value); }

  void require(const Op& op, Value value, char letter) const {
    if (letter == 'g') letter = type(value).kind == TypeKind::Window ? 'w' : 'v';
    const Kind& wanted =
        *std::find_if(kKinds.begin(), kKinds.end(), [&](const Kind& kind) { return kind.letter == letter; });
    const Type& actual = type(value);
    if (actual.kind != wanted.kind || (letter == 'i' && is_float(actual.element)) ||
        (letter == 'f' && !is_float(actual.element)))
      fail_at(op.location, "{} needs {} for %{}, but it is {}", op.info->name, wanted.description,
              function_.values[value].name, to_string(actual));
  }

  static void require_equal(const Op& op, const Type& wanted, const Type& actual) {
    if (wanted != actual)
      fail_at(op.location, "{} needs {} here, but has {}", op.info->name, to_string(wanted),
              to_string(actual));
  }

  /// The op's result is of kind `letter`, with the element type of `like`.
  void require_result(const Op& op, char letter, Value like = kNoValue) const {
    require(op, op.results[0], letter);
    if (like != kNoValue)
      require_equal(op, Type::scalar(type(like).element), Type::scalar(type(op.results[0]).element));
  }

  void require_optional_integers(const Op& op, size_t first) const {
    for (size_t i = first; i < op.operands.size(); ++i)
      if (op.operands[i] != kNoValue) require(op, op.operands[i], 'i');
  }

  void verify_block(const Block& block, OpCode terminator, const std::vector<Type>& yielded, Location where) {
    size_t count = 0;
    for (const Op& op : block.ops) {
      if (op.code() != OpCode::Yield && op.code() != OpCode::Return) {
        verify_op(op);
        continue;
      }
      verify_attributes(op);
      if (op.code() != terminator || &op != &block.ops.back())
        fail_at(op.location, "{} cannot stand here", op.info->name);
      count = op.operands.size();
      for (size_t i = 0; i < std::min(count, yielded.size()); ++i)
        require_equal(op, yielded[i], type(op.operands[i]));
    }
    if (count != yielded.size())
      fail_at(where, "this block must yield {} value(s), but yields {}", yielded.size(), count);
  }

  void verify_regions(const Op& op) {
    std::vector<Type> yielded;
    for (const Value result : op.results) {
      if (yielded.emplace_back(type(result)).kind > TypeKind::Tile)
        fail_at(op.location, "unsupported: {} yields {}; declare it outside and write to it", op.info->name,
                to_string(type(result)));
    }
    if (op.code() == OpCode::While) yielded.push_back(Type::scalar(Element::I1));
    for (const Block& region : op.regions) verify_block(region, OpCode::Yield, yielded, op.location);
  }

  void verify_allocation(const Op& op, size_t first_valid) const {
    const Type& result = type(op.results[0]);
    verify_tile_type(result, arch_, op.location);
    for (size_t side = 0; side < 2; ++side) {
      const int stated = side == 0 ? result.tile.valid_rows : result.tile.valid_cols;
      if (op.allocates() && stated != kDynamic && op.operands[first_valid + side] != kNoValue)
        fail_at(op.location, "{} needs a ? in the type, which says {}", side == 0 ? "valid_row" : "valid_col",
                stated);
    }
  }

  void verify_view(const Op& op, char letter) const {
    require_result(op, letter, op.operands[0]);
    const size_t rank = op.operands.size() / 2;
    for (const Value value : {op.results[0], letter == 'w' ? op.operands[0] : op.results[0]})
      if (type(value).shape.size() != rank)
        fail_at(op.location, "{} lists {} dimension(s), but {} has {}", op.info->name, rank,
                to_string(type(value)), type(value).shape.size());
  }

  void verify_alias(const Op& op) const {
    require_result(op, 't');
    const Type& from = type(op.operands[0]);
    const Type& to = type(op.results[0]);
    if (from.tile.space != to.tile.space)
      fail_at(op.location, "{} must stay in {}, but its result is in {}", op.info->name,
              kSpaceSpellings[from.tile.space], kSpaceSpellings[to.tile.space]);
    if (op.code() == OpCode::Subview) return require_result(op, 't', op.operands[0]);
    verify_tile_type(to, arch_, op.location);
    if (to.tile_bytes() > from.tile_bytes())
      fail_at(op.location, "{} turns {} bytes into {}", op.info->name, from.tile_bytes(), to.tile_bytes());
  }

  void verify_array(const Op& op) const {
    require_result(op, 'a');
    double length = 1;
    for (const int64_t side : type(op.results[0]).shape)
      length *= static_cast<double>(std::max<int64_t>(side, 0));
    if (length < 1 || length > 1 << 16)
      fail_at(op.location, "a local array must have 1 to 65536 entries, but has {:.0f}", length);
  }

  void verify_list_counts(const Op& op) const {
    const bool passes_on = op.code() == OpCode::Constant || op.code() == OpCode::Call;
    const bool merges = !op.info->operands.empty() && op.info->operands.back().in_outs;
    for (const std::vector<Value>* values : {&op.operands, &op.results})
      for (const Value& value : *values)
        if (value != kNoValue && type(value).is_list_counts() && !passes_on &&
            !(merges && &value == &op.operands.back()))
          fail_at(op.location, "unsupported: {} on a vector<4xi16>, which only pto.tmrgsort takes",
                  op.info->name);
  }

  void verify_flag(const Op& op) const {
    if (op.pipe_immediate(0) > Pipe::All)
      fail_at(op.location, "unsupported pipe {} of {}", pipe_spelling(op.immediates[0]), op.info->name);
    if (op.pipe_immediate(0) == Pipe::All || (op.synchronises() && op.pipe_immediate(1) == Pipe::All))
      fail_at(op.location, "{} needs a single pipe, not PIPE_ALL", op.info->name);
  }

 public:
  void verify_op(const Op& op) {
    verify_attributes(op);
    verify_list_counts(op);
    std::string_view kinds = op.info->kinds;
    if (kinds.ends_with('*')) kinds.remove_suffix(1);
    for (size_t i = 0; i < op.operands.size() && !kinds.empty(); ++i)
      require(op, op.operands[i], kinds[std::min(i, kinds.size() - 1)]);
    if (kinds == "ii" || kinds == "ff") require_equal(op, type(op.operands[0]), type(op.operands[1]));

    switch (op.code()) {
      case OpCode::Cast:
      case OpCode::CastUnsigned: return require_result(op, 's');
      case OpCode::Select: return require_equal(op, type(op.operands[1]), type(op.operands[2]));
      case OpCode::ViewDimension:
      case OpCode::ReserveBuffer:
      case OpCode::ImportBuffer: return require_result(op, 'i');
      case OpCode::GetValidShape: return require_result(op, 'i');
      case OpCode::CastBits:
        require_result(op, 's');
        if (size_of(type(op.operands[0]).element) != size_of(type(op.results[0]).element))
          fail_at(op.location, "{} needs two types of one size, but has {} and {}", op.info->name,
                  to_string(type(op.operands[0])), to_string(type(op.results[0])));
        return;
      case OpCode::DeclareArray: return verify_array(op);
      case OpCode::ArraySet:
        for (size_t i = 1; i + 1 < op.operands.size(); ++i) require(op, op.operands[i], 'i');
        return;
      case OpCode::ArrayGet:
      case OpCode::LoadScalar: return require_result(op, 's', op.operands[0]);
      case OpCode::StoreScalar:
        return require_equal(op, Type::scalar(type(op.operands[1]).element), type(op.operands[0]));
      case OpCode::For:
        require(op, op.operands[0], 'i');
        for (size_t i = 1; i < op.operands.size(); ++i)
          require_equal(op, type(i < 3 ? op.operands[0] : op.results[i - 3]), type(op.operands[i]));
        return verify_regions(op);
      case OpCode::While:
        for (const Carried& value : carried_by(op))
          require_equal(op, type(value.argument), type(value.initial));
        return verify_regions(op);
      case OpCode::Dissolved: fail_at(op.location, "{} cannot stand here", op.info->name);
      case OpCode::GetBuffer:
      case OpCode::ReleaseBuffer:
        if (op.immediates[2] < 0 || op.immediates[2] >= kBufferTokens)
          fail_at(op.location, "a buffer token must be from 0 to {}, but is {}", kBufferTokens - 1,
                  op.immediates[2]);
        return verify_flag(op);
      case OpCode::If:
        require_equal(op, Type::scalar(Element::I1), type(op.operands[0]));
        return verify_regions(op);
      case OpCode::CubeSection:
      case OpCode::VectorSection: return verify_regions(op);
      case OpCode::AddPointer: return require_result(op, 'p', op.operands[0]);
      case OpCode::MakeView: return verify_view(op, 'v');
      case OpCode::Partition: return verify_view(op, 'w');
      case OpCode::AllocTile:
      case OpCode::AllocMultiTile:
      case OpCode::DeclareTile:
        require_result(op, op.code() == OpCode::AllocMultiTile ? 'm' : 't');
        require_optional_integers(op, 0);
        return verify_allocation(op, 1);
      case OpCode::Claim:
      case OpCode::DeclareView: return require_result(op, 'v');
      case OpCode::Pop:
        if (type(op.results[0]).kind == TypeKind::View) return;
        require_result(op, 't');
        return verify_allocation(op, 0);
      case OpCode::Subview:
        require(op, op.operands[0], 't');
        require_optional_integers(op, 1);
        return verify_alias(op);
      case OpCode::Assign: return require_equal(op, type(op.operands[0]), type(op.results[0]));
      case OpCode::Slot:
      case OpCode::Reinterpret: return verify_alias(op);
      case OpCode::InitializeFifo: return require_optional_integers(op, 1);
      case OpCode::CrossSet:
      case OpCode::CrossWait: require_optional_integers(op, 0); return verify_flag(op);
      case OpCode::SetFlag:
      case OpCode::WaitFlag: return verify_flag(op);
      case OpCode::Tile: return verify_tile_op(op, function_, arch_);
      default: return;
    }
  }

 private:
  const Function& function_;
  Arch arch_;
};

}  // namespace

void verify(const Function& function, Arch arch) { Verifier(function, arch).verify_body(); }

void verify_op(const Op& op, const Function& function, Arch arch) { Verifier(function, arch).verify_op(op); }

}  // namespace ptolab
