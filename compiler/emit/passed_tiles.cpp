// A loop or a branch passes a tile on as numbers: its address, and the valid sizes that its type leaves open.
#include "compiler/emit/program_writer.h"

namespace ptolab {

std::vector<Term> ProgramWriter::fields_to_pass(Value value, Value result, Location where) {
  if (type_of(value).kind != TypeKind::Tile) return fields_[value];
  const Tile& tile = tiles_.at(value);
  const std::string& name = function_.values[value].name;
  if (automatic_)
    fail_at(where, "auto mode cannot choose between tiles while the kernel runs, as with %{}; use --emit cpp",
            name);
  if (!tile.address)
    fail_at(where, "C++ cannot pass %{} on, since a pop or a tassign gave it its address; copy it first",
            name);

  Type type = tile.type;
  const TileType& stated = type_of(value).tile;
  type.tile.valid_rows = stated.valid_rows;
  type.tile.valid_cols = stated.valid_cols;
  std::vector<Term> fields{*tile.address};
  for (const auto& [side, size] :
       {std::pair(stated.valid_rows, tile.valid.rows), std::pair(stated.valid_cols, tile.valid.cols)}) {
    if (side == kDynamic)
      fields.push_back(size);
    else if (!size.is(side))
      fail_at(where, "C++ cannot pass %{} on, since its valid shape is not that of its type; write ? there",
              name);
  }
  if (passed_types_.try_emplace(result, type).first->second != type)
    fail_at(where,
            "the library takes a tile's strides from its type, but those of %{} differ from those of the "
            "other tile that is passed on here; make both parts of tiles of one shape",
            name);
  return fields;
}

void ProgramWriter::receive(Value value, Value result) {
  if (type_of(value).kind != TypeKind::Tile) return;
  const Type& type = passed_types_.at(result);
  auto field = fields_[result].begin();
  const Term& address = *field++;
  const auto side = [&](int stated) { return stated == kDynamic ? *field++ : Term(stated); };
  Tile& tile = tiles_[value] =
      declare(function_.values[value].name, type, {side(type.tile.valid_rows), side(type.tile.valid_cols)});
  assign(tile, address);
  if (rebound_.contains(value)) tile.address.reset();
}

}  // namespace ptolab
