// Reads many ONNX files in one process. Writes beside each what the compiler's first stage gets, or its
// refusal.
#include <fstream>
#include <span>

#include "compiler/graph/onnx/reader.h"
#include "support/files.h"

int main(int count, char** words) {
  using namespace ptolab;
  const Limits limits;
  for (const std::string path : std::span(words, count).subspan(1)) {
    std::ofstream result(path + ".read");
    try {
      const std::string bytes = read_file(path, limits.text_bytes, "--max-text-bytes");
      result << to_string(graphs::read_onnx({bytes, path.ends_with(".onnxtxt"), path}, limits));
    } catch (const InputError& error) {
      result << "refused: " << error.what();
    }
  }
}
