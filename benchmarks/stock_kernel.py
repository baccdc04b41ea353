"""Boots the distribution's own kernel under QEMU, on this machine's files, with Linux's default limits."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pubsublab")
EARLY_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]
MODULE_FOLDERS = ["net", "lib", "crypto", "fs/9p", "fs/netfs", "fs/fscache", "fs/overlayfs", "drivers/virtio"]
MODULE_FOLDERS += ["drivers/net/veth*", "drivers/net/tun*"]

# The machine's root is read-only, under a layer of memory. Only the given folder can be written.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
set -e
for module in /early/*; do insmod "$module"; done
mkdir /lower /layer /new
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro machine /lower
mount -t tmpfs -o mode=755 layer /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/lower,upperdir=/layer/upper,workdir=/layer/work root /new
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t devtmpfs dev /new/dev
mkdir -p /new/dev/pts /new/dev/shm /new/usr/lib/modules
ln -s /proc/self/fd /new/dev/fd
mount -t devpts pts /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount --bind /lower{modules} /new/usr/lib/modules
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap folder /new{folder}
cp /bin/busybox /new/busybox
exec switch_root /new /busybox sh -c {script}
"""


def run(*command: str | Path, **options: Any) -> str:
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=900, **options
    ).stdout


def kernel_packages() -> list[str]:
    """Debian's kernel is one package, and Ubuntu's two."""
    found = run(
        "apt-cache", "depends", "--recurse", "--important", "linux-image-amd64", "linux-image-generic"
    )
    return sorted(set(re.findall(r"(?m)^linux-(?:image|modules|binary)-\d\S+$", found)))


def unpacked_kernel() -> Path:
    if not kernel_packages():
        run("apt-get", "-qq", "update")
    packages = kernel_packages()
    if not (home := CACHE / packages[0]).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=CACHE) as draft:
            run(
                "apt-get",
                "-qq",
                "-o",
                "APT::Sandbox::User=root",
                "download",
                *packages,
                "busybox-static",
                cwd=draft,
            )
            (root := Path(draft, "root")).mkdir()
            for package in Path(draft).glob("*.deb"):
                run("dpkg-deb", "--extract", package, root)
            if not (root / "lib").exists():
                (root / "lib").symlink_to("usr/lib")
            keep_needed_modules(next(root.glob("lib/modules/*")))
            root.rename(home)
    return home


def keep_needed_modules(modules: Path) -> None:
    """depmod reads every module that it finds."""
    kept = {path for folder in MODULE_FOLDERS for path in modules.glob(f"kernel/{folder}")}
    for module in list(modules.rglob("*.ko*")):
        if not kept & {module, *module.parents}:
            module.unlink()
    run("depmod", "--basedir", modules.parents[2], modules.name)


def write_initramfs(kernel: Path, file: Path, folder: Path, script: str) -> None:
    (modules,) = kernel.glob("lib/modules/*")
    needed = run("modprobe", "-d", kernel, "-S", modules.name, "--show-depends", "-a", *EARLY_MODULES)
    with TemporaryDirectory() as root:
        for name in ("bin", "early"):
            Path(root, name).mkdir()
        shutil.copy(next(kernel.glob("**/bin/busybox")), Path(root, "bin"))
        for number, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", needed))):
            shutil.copy(module, Path(root, "early", f"{number:02}-{Path(module).name}"))
        fields = {"modules": modules.parent.resolve(), "folder": folder, "script": script}
        Path(root, "init").write_text(
            INIT.format_map({key: shlex.quote(str(v)) for key, v in fields.items()})
        )
        Path(root, "init").chmod(0o755)
        names = "".join(f"{path.relative_to(root)}\n" for path in Path(root).rglob("*"))
        run("cpio", "--create", "--quiet", "--format=newc", "-O", file, input=names, cwd=root)


def run_in_guest(command: Sequence[str | Path], folder: Path, seconds: float) -> str:
    """The guest has no network card. Returns what its console showed."""
    kernel, initramfs = unpacked_kernel(), folder / "initramfs"
    script = (
        f"cd {shlex.quote(str(folder))}; HOME=/root LANG=C.UTF-8 PATH=/usr/bin:/usr/sbin:/bin:/sbin "
        f"{shlex.join(map(str, command))}; echo status $?; /busybox sync; /busybox poweroff -f"
    )
    write_initramfs(kernel, initramfs, folder, script)
    console = subprocess.run(
        [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Westmere", "-m", "6G", "-nic", "none"),
            *("-smp", str(min(4, len(os.sched_getaffinity(0)))), "-nographic", "-no-reboot"),
            *("-kernel", next(kernel.glob("**/vmlinuz*")), "-initrd", initramfs),
            *("-append", "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable"),
            *("-virtfs", "local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap"),
            *("-virtfs", f"local,path={folder},mount_tag=folder,security_model=none"),
        ],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
    )
    if "status 0" not in console.stdout:
        raise RuntimeError(f"the command failed in the guest:\n{console.stdout[-5000:]}{console.stderr}")
    return console.stdout
