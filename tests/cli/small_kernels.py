"""Kernels that can be written in several right and wrong ways."""

ROWS, COLUMNS = 30, 192


def column_sums(width, *, stride=1, rows=ROWS, columns=COLUMNS, op="tadd", share=False):
    """Sums the rows of x into y, taking every `stride`th in a circle.

    With `share`, each block takes a whole number of tiles, and the rest is left out.
    """
    return f"""!tile = !pto.tile_buf<vec, 1x{width}xf32>
!view = !pto.tensor_view<?xf32>
!part = !pto.partition_tensor_view<{width}xf32>
module attributes {{pto.target_arch = "a2a3"}} {{
  func.func @sums(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>) attributes {{pto.entry}} {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %all = arith.constant {ROWS * COLUMNS} : index
    %pitch = arith.constant {COLUMNS} : index
    %rows = arith.constant {rows} : index
    %stride = arith.constant {stride} : index
    %width = arith.constant {width} : index
    %tiles = arith.constant {columns // width} : index
    %block_i64 = pto.get_block_idx
    %blocks_i64 = pto.get_block_num
    %block = arith.index_cast %block_i64 : i64 to index
    %blocks = arith.index_cast %blocks_i64 : i64 to index
    %each = arith.divsi %tiles, %blocks : index
    %shared = arith.muli %each, %blocks : index
    %xs = pto.make_tensor_view %x, shape = [%all], strides = [%c1] : !view
    %ys = pto.make_tensor_view %y, shape = [%pitch], strides = [%c1] : !view
    scf.for %t = %block to {"%shared" if share else "%tiles"} step %blocks {{
      %at = arith.muli %t, %width : index
      %sum = pto.alloc_tile : !tile
      %first = pto.partition_view %xs, offsets = [%at], sizes = [%width] : !view -> !part
      pto.tload ins(%first : !part) outs(%sum : !tile)
      scf.for %i = %c1 to %rows step %c1 {{
        %far = arith.muli %i, %stride : index
        %r = arith.remsi %far, %rows : index
        %start = arith.muli %r, %pitch : index
        %from = arith.addi %start, %at : index
        %row = pto.alloc_tile : !tile
        %part = pto.partition_view %xs, offsets = [%from], sizes = [%width] : !view -> !part
        pto.tload ins(%part : !part) outs(%row : !tile)
        pto.{op} ins(%sum, %row : !tile, !tile) outs(%sum : !tile)
      }}
      %to = pto.partition_view %ys, offsets = [%at], sizes = [%width] : !view -> !part
      pto.tstore ins(%sum : !tile) outs(%to : !part)
    }}
    return
  }}
}}
"""


def product(depth, *, loaded=16):
    """c = a b, of 16 x 64 and 64 x 16, in steps of `depth`. Of a it loads only `loaded` rows."""
    return f"""!a = !pto.tile_buf<mat, 16x64xf16, blayout=col_major, slayout=row_major>
!b = !pto.tile_buf<mat, 64x16xf16, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 16x{depth}xf16, blayout=row_major, slayout=row_major>
!right = !pto.tile_buf<right, {depth}x16xf16, blayout=row_major, slayout=col_major>
!sum = !pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>
!in = !pto.tensor_view<?x?xf16>
!out = !pto.tensor_view<?x?xf32>
!ap = !pto.partition_tensor_view<{loaded}x64xf16>
!bp = !pto.partition_tensor_view<64x16xf16>
!cp = !pto.partition_tensor_view<16x16xf32>
module attributes {{pto.target_arch = "a2a3"}} {{
  func.func @product(%a: !pto.ptr<f16>, %b: !pto.ptr<f16>, %c: !pto.ptr<f32>) attributes {{pto.entry}} {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %depth = arith.constant {depth} : index
    %loaded = arith.constant {loaded} : index
    %as = pto.make_tensor_view %a, shape = [%c16, %c64], strides = [%c64, %c1] : !in
    %bs = pto.make_tensor_view %b, shape = [%c64, %c16], strides = [%c16, %c1] : !in
    %cs = pto.make_tensor_view %c, shape = [%c16, %c16], strides = [%c16, %c1] : !out
    %ap = pto.partition_view %as, offsets = [%c0, %c0], sizes = [%loaded, %c64] : !in -> !ap
    %bp = pto.partition_view %bs, offsets = [%c0, %c0], sizes = [%c64, %c16] : !in -> !bp
    %cp = pto.partition_view %cs, offsets = [%c0, %c0], sizes = [%c16, %c16] : !out -> !cp
    %at = pto.alloc_tile : !a
    %bt = pto.alloc_tile : !b
    %sum = pto.alloc_tile : !sum
    pto.tload ins(%ap : !ap) outs(%at : !a)
    pto.tload ins(%bp : !bp) outs(%bt : !b)
    scf.for %k = %c0 to %c64 step %depth {{
      %left = pto.alloc_tile : !left
      %right = pto.alloc_tile : !right
      pto.textract ins(%at, %c0, %k : !a, index, index) outs(%left : !left)
      pto.textract ins(%bt, %k, %c0 : !b, index, index) outs(%right : !right)
      %first = arith.cmpi eq, %k, %c0 : index
      scf.if %first {{
        pto.tmatmul ins(%left, %right : !left, !right) outs(%sum : !sum)
      }} else {{
        pto.tmatmul.acc ins(%sum, %left, %right : !sum, !left, !right) outs(%sum : !sum)
      }}
    }}
    pto.tstore ins(%sum : !sum) outs(%cp : !cp)
    return
  }}
}}
"""
