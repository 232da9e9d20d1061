#!/bin/bash
# enter.sh ROOT COMMAND...: runs a command as root in the system under ROOT.
#
# The kernel denies user namespaces inside a chroot, so ROOT becomes the root of a mount namespace.
# No folder of the host is mounted into it, not even /dev, and its mounts and processes end with
# the command. So nothing that is removed in ROOT, from inside or outside, can belong to the host.
set -eu

if [ $$ != 1 ]; then
    exec unshare --mount --propagation private --pid --fork --kill-child "$0" "$@"
fi

root=$(realpath -e "$1")
shift
mount --bind "$root" "$root"
cd "$root"

mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/{null,zero,full,random,urandom,tty} dev
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

pivot_root . mnt
export PATH=/usr/sbin:/usr/bin
hash -r
umount --lazy /mnt

# This shell stays as process 1, to reap orphans.
env -i PATH="$PATH" LANG=C.UTF-8 "$@"
