format: 1
description: A cache on the local disk for NFS and CephFS mounts that have the option fsc
sources:
  - deb: [cachefilesd]
    commands: [cachefilesd]
  - dir: files
start: [cachefilesd.service]
modules: [cachefiles]
tests:
  - name: the kernel has taken the cache
    run: until grep -E ' A +mycache' /proc/fs/fscache/caches; do sleep 1; done
    timeout: 1m
