# What a kubelet in a container needs besides the node's layers, since it cannot see the OS's /usr.
format: 1
version: "1"
sources:
  - deb: [mount, util-linux, e2fsprogs, xfsprogs, iptables, dash, coreutils, grep, sed, mawk]
    minimal: true
    commands:
      # For volumes.
      [mount, umount, losetup, blkid, blockdev, findmnt, flock, nsenter, fsck, e2fsck, fsck.ext4, mke2fs, mkfs.ext4, resize2fs,
      dumpe2fs, mkfs.xfs, xfs_growfs, xfs_io, xtables-nft-multi,
      # For scripts: ours, mount helpers and flexvolume drivers.
      dash, basename, cat, cut, dirname, env, ln, ls, mkdir, readlink, rm, sleep, stat, touch, tr, uname, wc, grep, sed, mawk]
    include: [/usr/lib/*/xtables]
    omit: [/usr/lib/systemd, /usr/lib/udev]
  # kubelet stays byte for byte as released, so it looks for the C library in the usual place.
  - deb: [libc6]
    minimal: true
    omit: [/etc, /usr/share, /usr/lib/*/gconv]
  - dir: files
links:
  /usr/bin/sh: dash
  /usr/bin/awk: mawk
  /usr/bin/iptables: xtables-nft-multi
  /usr/bin/ip6tables: xtables-nft-multi
