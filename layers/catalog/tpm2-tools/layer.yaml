format: 1
description: Commands for a TPM 2.0
sources:
  - deb: [tpm2-tools]
    commands: [tpm2]
    loads: [libtss2-tcti-device.so.0]
tests:
  - name: it reads a register of the TPM if the guest has one, and else only starts (that needs hardware)
    run: if test -e /dev/tpmrm0; then tpm2 pcrread sha256:0; else tpm2 pcrread --version; fi
    output: ' 0 *: 0x[0-9A-F]{64}|^tool="pcrread"'
