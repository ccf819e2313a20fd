format: 1
description: A runtime for WebAssembly
sources:
  - deb: [wasmedge]
    commands: [wasmedge]
tests:
  - name: a module adds two numbers
    run: |
      printf '\0asm\1\0\0\0\1\7\1\140\2\177\177\1\177\3\2\1\0\7\7\1\3add\0\0\n\t\1\7\0 \0 \1j\v' >add.wasm
      wasmedge --reactor add.wasm add 40 2
    output: ^42$
