// The calls of the quantising ops, and tiles of 4-bit numbers as the library counts them.
#include "compiler/emit/program_writer.h"
#include "compiler/ir/ops/converting.h"

namespace ptolab {

std::string ProgramWriter::numbers_of(const TileOp& op, const TileOperand& operand) {
  const Tile& bytes = tile_of(operand);
  if (!is_pair(operand.element())) return bytes.name;
  if (!bytes.address)
    fail_at(op.op->location,
            "the library sees %{} as 4-bit numbers only at a fixed address, as in manual mode",
            op.name_of(operand));
  Type type = bytes.type;
  TileType& tile = type.tile;
  Shape<Term> valid = bytes.valid;
  const bool runs_down = tile.box_order == Order::ColumnMajor;
  (runs_down ? tile.rows : tile.cols) *= 2;
  if (int& stated = runs_down ? tile.valid_rows : tile.valid_cols; stated != kDynamic) stated *= 2;
  Term& side = runs_down ? valid.rows : valid.cols;
  side = side * 2;
  Tile numbers = declare(bytes.name + "_numbers", type, valid,
                         operand.element() == Element::F4E2M1x2 ? "float4_e2m1x2_t" : "float4_e1m2x2_t");
  assign(numbers, *bytes.address);
  return numbers.name;
}

void ProgramWriter::write_quantising(const TileOp& op) {
  std::vector<std::string> arguments{numbers_of(op, op["d"]), tile_of(op["a"]).name};
  if (ops::has_operand(op, "exp")) {
    const ops::MxQuantising mode(op);
    std::vector<std::string> parameters{mode.down_columns ? "0" : "1",
                                        fmt::format("MxQuantAlg::{}Mx{}", mode.rounds_up ? "Nv" : "Ocp",
                                                    mode.to_fp4 ? "Fp4E2M1" : "Fp8E4M3")};
    if (mode.interleaves) parameters.emplace_back("true");
    for (const TileOperand& output : op.destinations().subspan(1))
      arguments.push_back("&" + tile_of(output).name);
    return code_.line("{}", call_of(op.def->cpp, parameters, arguments));
  }
  arguments.push_back(tile_of(op["scale"]).name);
  const bool supplies = kernel_.arch == Arch::A2A3 && !ops::has_operand(op, "work");
  if (kernel_.arch == Arch::A2A3) {
    const TileType& source = tile_of(op["a"]).type.tile;
    const Type like{
        TypeKind::Tile, Element::F32, {Space::UB, source.rows, source.cols, source.rows, source.cols}};
    arguments.push_back(supplies ? supply_scratch(op, like).name : tile_of(op["work"]).name);
  }
  if (ops::has_operand(op, "offset")) arguments.push_back("&" + tile_of(op["offset"]).name);
  // The call ends in a barrier, so the next may overwrite a supplied scratch tile.
  code_.line("{}", call_of(op.def->cpp, {fmt::format("QuantType::{}", op.op->attributes.word("quant_type"))},
                           arguments));
}

}  // namespace ptolab
