// Runs an f32 graph in f16 or bf16.
#pragma once

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// Gives the model's f32 inputs and outputs that type. Its nodes go on seeing f32.
void narrow_signature(OnnxModel& model, Element dtype);

/// Puts the factors of products and the tables of gathers in that type, and lets what only moves such
/// elements move them narrow. Arithmetic and sums stay in f32.
void narrow_floats(TensorGraph& graph, Element dtype);

}  // namespace ptolab::graphs
