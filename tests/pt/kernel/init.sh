#!/bin/sh
# The guest's first process. It runs each line that comes on the second serial port, and answers
# with one line: the status, then the two outputs in base64.
set -u
if [ $# -eq 0 ]; then
    # Confinement needs a root that can be unmounted, which the kernel's first is not.
    mkdir /new
    mount -t tmpfs -o mode=755 root /new
    cp -a /bin /etc /init /lib* /usr /files /new
    exec switch_root /new /init switched
fi
mkdir -p /proc /sys /dev /tmp
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/shm
chmod 1777 /tmp /dev/shm
insmod /files/overlay.ko

exec 3<>/dev/ttyS1
stty raw -echo <&3
echo ready >&3
# In a subshell, since orphans that end would interrupt the first process's `read`.
(while read -r line <&3; do
    timeout -s KILL 100 sh -c "$line" >/out 2>/err 3>&-
    echo "$?,$(base64 -w 0 /out),$(base64 -w 0 /err)" >&3
done) &
wait
