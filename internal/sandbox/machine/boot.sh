# Turns a process in new namespaces into a machine's first process. It starts in the machine's disk.

# No mount below is seen outside the machine.
mount --make-rprivate /

# A new disk gets the image store's databases. Its blobs and layers never change, so machines share them.
store=lib/containerd layers=io.containerd.snapshotter.v1.overlayfs
if [ ! -d var ]; then
	rm -rf var.new
	mkdir -p "var.new/$store/$layers" var.new/log
	ln -s /run var.new/run
	if [ -n "${IMAGES:-}" ]; then
		cp -al "$IMAGES/io.containerd.content.v1.content" "var.new/$store"
		cp -a "$IMAGES/io.containerd.metadata.v1.bolt" "var.new/$store"
		cp -a "$IMAGES/$layers/metadata.db" "var.new/$store/$layers"
	fi
	tr -d - </proc/sys/kernel/random/uuid >upper/etc/machine-id
	mv var.new var
fi
for layer in ${IMAGES:+$(ls "$IMAGES/$layers/snapshots")}; do
	mount --mkdir --bind -o ro "$IMAGES/$layers/snapshots/$layer" "var/$store/$layers/snapshots/$layer"
done

# /var is not part of the overlay, since containerd builds overlays of its own in it.
mkdir -p lower work root
mount --bind -o ro "$ROOT" lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root
mount --rbind var root/var
mount -t tmpfs -o mode=755 run root/run
if [ -p initctl ]; then
	touch root/run/initctl
	mount --bind initctl root/run/initctl
fi
for program in kubelet kube-proxy; do
	touch "root/usr/local/bin/$program"
	mount --bind -o ro "$BIN/$program" "root/usr/local/bin/$program"
done

# The machine has none of the real devices. The kubelet insists on reading kmsg.
mount -t tmpfs -o mode=755 dev root/dev
for device in null zero full random urandom tty; do cp -a "/dev/$device" root/dev/; done
ln -s null root/dev/kmsg
ln -s /proc/self/fd root/dev/fd
# containerd starts no pod in the machine's IPC namespace without this.
mount --mkdir -t tmpfs shm root/dev/shm

# The kernel's settings are the real machine's, but for those of the network. The kubelet finds the
# values that it would otherwise write.
mount -t proc proc root/proc
mount --bind root/proc/sys/net root/proc/sys/net
mount --rbind -o ro root/proc/sys root/proc/sys
test ! -w root/proc/sys/vm/overcommit_memory
[ ! -e root/proc/sysrq-trigger ] || mount --bind root/dev/null root/proc/sysrq-trigger
pretend() {
	echo "$2" >"root/run/sysctl.${1##*/}"
	mount --bind "root/run/sysctl.${1##*/}" "root/proc/sys/$1"
}
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000
pretend kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"

mount -t sysfs -o ro sys root/sys
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	# A cgroup that has processes cannot pass controllers on to its children.
	mount -t cgroup2 cgroup root/sys/fs/cgroup
	mkdir -p root/sys/fs/cgroup/init
	echo 0 >root/sys/fs/cgroup/init/cgroup.procs
else
	mount -t tmpfs -o mode=755 cgroup root/sys/fs/cgroup
	for controllers in $(cut -d : -f 2 /proc/self/cgroup | grep -v name=); do
		mkdir "root/sys/fs/cgroup/$controllers"
		mount -t cgroup -o "$controllers" cgroup "root/sys/fs/cgroup/$controllers"
	done
fi

cd root
pivot_root . mnt
umount --lazy mnt
mount --make-rshared /
hostname "$MACHINE"
ip link set lo up
exec tini -- sh -eu "/etc/sandbox/$ROLE.sh"
