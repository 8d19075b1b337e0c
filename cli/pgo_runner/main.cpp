#include "hw/pgo/runner.h"

int main(int argc, char** argv) { return ptolab::run_pgo_runner({argv + 1, argv + argc}); }
