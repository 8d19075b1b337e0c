// Views of GM and handles of tiles. None of these moves data.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {

Family handle_ops() {
  using enum OpCode;
  return {
      op("pto.addptr", AddPointer, "% , % {} : t0 -> r", "pi"),
      op("pto.ptrtoint", CastPointer, "% {} : t0 -> r"),
      op("pto.inttoptr", CastPointer, "% {} : t0 -> r"),
      op("pto.castptr", CastPointer, "% {} : t0 -> r"),
      op("pto.make_tensor_view", MakeView, "% , shape = [ %* ] ,? strides = [ %* ] {} : r", "pi*",
         {global_layout()}),
      op("pto.get_tensor_view_dim", ViewDimension, "% , % : t0 -> r", "gi"),
      op("pto.get_tensor_view_stride", ViewDimension, "% , % : t0 -> r", "gi"),
      op("pto.partition_view", Partition, "% , offsets = [ %* ] , sizes = [ %* ] {} : t0 window", "gi*",
         {global_layout()}),
      op("pto.alloc_tile", AllocTile, "", "", {integer(kRotation), integer(kSlot)}),
      op("pto.declare_tile", DeclareTile, "{} -> r"),
      op("pto.tassign", Assign, "% , % {} : t0 -> r", "ti"),
      op("pto.alloc_multi_tile", AllocMultiTile, "", "", {integer(kRotation), integer(kSlot)}),
      op("pto.multi_tile_get", Slot, "% [ % ] {} : t0 -> r", "mi"),
      op("pto.subview", Subview),
      op("pto.treshape", Reinterpret, "% {} : t0 -> r", "t"),
      op("pto.bitcast", Reinterpret, "% {} : t0 -> r", "t"),
      op("pto.set_validshape", SetValidShape, "% , % , % {} : t0", "tii"),
      op("pto.get_validshape", GetValidShape, "% {} : t0 =index =index", "t"),
      op("pto.tile_valid_rows", GetValidShape, "% {} : t0 -> r", "t"),
      op("pto.tile_valid_cols", GetValidShape, "% {} : t0 -> r", "t"),
  };
}

}  // namespace ptolab::ops
