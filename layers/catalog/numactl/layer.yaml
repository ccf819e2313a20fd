format: 1
description: Binds programs to processors and memory
sources:
  - deb: [numactl]
    commands: [numactl, numastat, migratepages]
tests:
  - name: it binds a program to one processor
    run: numactl --physcpubind 0 --membind 0 grep Cpus_allowed_list /proc/self/status
    output: :\s+0$
