#!/usr/bin/env bash
# Installs ptolab in three ways, outside the checkout, and does the main job with each: with cmake --install,
# from a wheel, and from a git URL. It needs a finished build, whose objects ccache hands to the other two.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
build=$source/build
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH PTOLAB_PYTHON
export PTOLAB_CACHE_DIR=$scratch/cache PIP_DISABLE_PIP_VERSION_CHECK=1

cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
# The same compiler and flags, or ccache would not know the objects.
CXX=$(cached CMAKE_CXX_COMPILER)
export CXX CMAKE_ARGS="-DPTOLAB_WERROR=$(cached PTOLAB_WERROR)"

# The files as they are now, committed or not, and without what git ignores.
git init -q --bare repository.git
in_copy() { git --git-dir=repository.git --work-tree="$source" -c user.name=test -c user.email= "$@"; }
in_copy add -A
in_copy commit -q --no-gpg-sign -m "The sources under test"

# Not `grep -q`: it stops reading at the first match, and a program that still writes dies of SIGPIPE.
gives_a_time() { python3 -c 'import json, sys; assert json.load(sys.stdin)["time_us"] > 0'; }

# use_command PROGRAM PREFIX
use_command() {
  local shared=$2/share/ptolab
  "$1" run "$shared/kernels/softmax.pto" --arg rows=64 --chip "$shared/chips/910b3.toml" --json | gives_a_time
  "$1" compile "$shared/graphs/add.onnxtxt" --emit lib -o add.so
  grep -qF "$2/lib/libptolab_runtime.so" add.so
  [[ -x $2/bin/ptolab-lift ]]
  "$1" compile "$shared/kernels/add.pto" --emit cpp -o add.cpp
  "$1" run add.cpp --arg n=65536 --json | gives_a_time
  [[ $("$2/bin/ptolab-pgo-runner" 2>&1 || true) == *DEVICE_ID* ]]
  "$1" report "$shared/kernels/softmax.pto" --arg rows=64 -o page.html >/dev/null
  grep -q 'data:image/png' page.html
  rm -rf page.html plugin
  cmake -S "$source/docs/example-plugin" -B plugin -DCMAKE_PREFIX_PATH="$2" >/dev/null
  cmake --build plugin >/dev/null
  "$1" run "$shared/kernels/gemm.pto" --arg m=128 --arg n=256 --arg k=256 --model plugin/slow_cube.so >/dev/null
}

use_package() {
  local package
  package=$(env/bin/python -c 'import ptolab; print(ptolab.__path__[0])')
  [[ $package == "$scratch"/env/* ]]
  use_command env/bin/ptolab "$package"
  env/bin/python "$source/tests/install/main_job.py"
}

python3 -m venv env
# With the build's own nanobind, even the module comes from the cache. The git URL gets a fresh one.
"$source/.venv/bin/pip" wheel -q --no-deps --no-build-isolation --wheel-dir wheels "$source"
rm -rf "$source/build-wheel"
env/bin/pip install -q --no-compile wheels/ptolab-*.whl
use_package
echo "ok: pip install from a wheel"

env/bin/pip uninstall -q -y ptolab
env/bin/pip install -q "git+file://$scratch/repository.git"
use_package
echo "ok: pip install from a git URL"

env/bin/pip uninstall -q -y ptolab
cmake --install "$build" --prefix "$scratch/prefix" >/dev/null
PTOLAB_PYTHON=$scratch/env/bin/python use_command prefix/bin/ptolab "$scratch/prefix"
echo "ok: cmake --install"
