#!/bin/sh
# Builds bin from src. None of it needs libc's headers or files, so one compiler serves both architectures.
set -eu
cd "$(dirname "$0")/src"

compile() {
  output=../bin/$architecture-$1
  shift
  clang-22 --target="$processor-linux-gnu" -O2 -Wall -Werror -ffreestanding -mno-outline-atomics -Wno-option-ignored -fno-stack-protector -fvisibility=hidden \
    -fno-ident -nostdlib -fuse-ld=lld -Wl,--strip-all,--build-id=none -o "$output" "$@"
  llvm-objcopy-22 --remove-section=.comment "$output"
  chmod 644 "$output"
}

for pair in amd64:x86_64 arm64:aarch64; do
  architecture=${pair%:*} processor=${pair#*:}
  compile tool.so -fPIC -shared -Wl,--no-undefined tool.c
  compile network.so -fPIC -shared -Wl,--no-undefined network.c
  set -- -fPIC -shared -fno-plt -funwind-tables -Wl,--no-undefined,-Bsymbolic,--hash-style=gnu,--version-script=preload.map \
    link.c ask.c files.c folders.c process.c agent.c streams.c node.c
  compile preload.so "$@"
  compile tracing.so "$@" -DTRACING calls.c leaks.c
  compile keeper -static keeper.c
  compile witness -static witness.c
done
