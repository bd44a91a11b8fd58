"""Boots Debian's kernel under QEMU with 11 vivid cameras, and runs the `kernel` tests inside it.

Arguments go to pytest, and its exit status comes back. The guest sees this machine's files read-only.
"""

import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / "build/kernel"
CAMERAS = 11
LIMIT_S = 1800
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "vivid")
TOOLS = {"qemu-system-x86_64": "qemu-system-x86", "cpio": "cpio", "apt-get": "apt", "dpkg-deb": "dpkg"}


def each(value):
    return ",".join([value] * CAMERAS)


# Input 0 is a webcam with a few fixed sizes; input 1 is HDMI, with a scaler.
VIVID = f"n_devs={CAMERAS} node_types={each('0x1')} num_inputs={each('2')} input_types={each('0xc')}"

# The scratch folder hides nothing of the host's, whose /tmp may hold the project.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mkdir /dev/shm /dev/pts
mount -t tmpfs scratch /dev/shm
mount -t devpts pts /dev/pts
modprobe -a virtio_pci 9pnet_virtio 9p
modprobe vivid {vivid}
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
for folder in dev proc sys; do mount -o rbind /$folder /host/$folder; done
chroot /host /bin/sh -c {command}
echo $? > /dev/ttyS1
poweroff -f
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=LIMIT_S, **options)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def check_machine():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The kernel test needs Debian on x86-64, since the guest runs this machine's Python.")
    if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        sys.exit(f"The kernel test needs these Debian packages: {' '.join(missing)}")


def unpack_packages():
    """The kernel and busybox, fetched once and never installed."""
    unpacked = BUILD / "unpacked"
    if not unpacked.exists():
        depends = subprocess.run(["apt-cache", "depends", "linux-image-amd64"], capture_output=True, text=True)
        kernel = re.search(r"Depends: (linux-image-\S+)", depends.stdout)
        if not kernel:
            sys.exit("apt does not know linux-image-amd64. The kernel test needs Debian, after `apt-get update`.")
        print(f"Fetching {kernel[1]} and busybox-static into {BUILD}", flush=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            run("apt-get", "download", kernel[1], "busybox-static", cwd=folder)
            for package in Path(folder).glob("*.deb"):
                run("dpkg-deb", "-x", package, "files", cwd=folder)
            files = Path(folder, "files")
            for name in ("bin", "lib"):  # under /usr from Debian 13
                if not (files / name).exists():
                    (files / name).symlink_to(f"usr/{name}")
            (modules,) = (files / "lib/modules").iterdir()
            run(files / "bin/busybox", "depmod", "-b", files, modules.name)
            files.rename(unpacked)
    return unpacked


def pack_initramfs(unpacked, folder, pytest_arguments):
    root = folder / "root"
    for name in ("bin", "dev", "proc", "sys", "host"):
        (root / name).mkdir(parents=True)
    shutil.copy(unpacked / "bin/busybox", root / "bin")
    (modules,) = (unpacked / "lib/modules").iterdir()
    copied = root / "lib/modules" / modules.name
    for line in (modules / "modules.dep").read_text().splitlines():
        needed = line.replace(":", "").split()
        if Path(needed[0]).name.split(".")[0] in MODULES:
            for module in needed:
                (copied / module).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(modules / module, copied / module)
    shutil.copy(modules / "modules.dep", copied)

    pytest = [sys.executable, "-m", "pytest", "-m", "kernel", "-o", "testpaths=tests/kernel"]
    # These two plug-ins write to the project's folder, which is read-only here.
    pytest += ["-p", "no:cacheprovider", "-p", "no:hypothesispytest", "--color=no", *pytest_arguments]
    environment = "PATH=/usr/bin:/bin HOME=/dev/shm TMPDIR=/dev/shm LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1"
    command = f"cd {shlex.quote(str(PROJECT))} && {environment} {shlex.join(pytest)}"
    (root / "init").write_text(INIT.format(vivid=VIVID, command=shlex.quote(command)))
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    run("cpio", "-o", "-H", "newc", "-O", folder / "initramfs", input=names, cwd=root)


def boot(unpacked, folder):
    """The first serial port is the console, and the second carries the exit status."""
    (kernel,) = (unpacked / "boot").glob("vmlinuz-*")
    machine = "-accel tcg -cpu Nehalem -smp 2 -m 2048 -nic none -display none -no-reboot -initrd initramfs"
    ports = "-monitor none -serial stdio -serial file:status"
    share = "-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
    qemu = ["qemu-system-x86_64", *f"{machine} {ports} {share}".split(), "-kernel", kernel]
    qemu += ["-append", "console=ttyS0 loglevel=1 panic=-1"]
    try:
        subprocess.run(qemu, cwd=folder, stdin=subprocess.DEVNULL, timeout=LIMIT_S)
    except subprocess.TimeoutExpired:
        sys.exit(f"The guest was still running after {LIMIT_S} s.")
    status = folder / "status"
    if not status.exists() or not status.read_text().strip().isdecimal():
        sys.exit("The guest stopped before the tests ended.")
    return int(status.read_text())


def main():
    check_machine()
    BUILD.mkdir(parents=True, exist_ok=True)
    unpacked = unpack_packages()
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        pack_initramfs(unpacked, Path(folder), sys.argv[1:])
        return boot(unpacked, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
