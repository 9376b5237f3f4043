# shellcheck shell=bash
# Stand-ins for the public base images, made from packages so that no container registry is needed.
# Each base_NAME fills the directory that it is given with a root filesystem.

base_busybox() {
  local root=$1 applet
  # The `busybox` package has the same program, linked to libraries that the image lacks.
  dpkg-query --status busybox-static &>/dev/null || need_packages busybox-static=busybox-static
  install -D /bin/busybox "$root/bin/busybox"
  for applet in $(/bin/busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
  done
  mkdir -p "$root/usr/bin"
  ln -s /bin/busybox "$root/usr/bin/env"
  install -d -m 1777 "$root/tmp"
}

base_node() {
  local root=$1 program
  need_packages mmdebstrap=mmdebstrap
  # In a mount namespace, so that an interrupted run leaves no /dev or /proc mounted in the tree.
  unshare --mount mmdebstrap --quiet --mode=root --variant=minbase \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
    trixie "$root" 'deb http://deb.debian.org/debian trixie main'
  micromamba create --quiet --yes --prefix "$root/opt/node" --relocate-prefix /opt/node \
    --always-copy --override-channels --channel conda-forge nodejs=22.22.3
  for program in node npm npx; do
    ln -s "../../../opt/node/bin/$program" "$root/usr/local/bin/"
  done
  # Builds trust what this machine trusts, which behind a company proxy includes the proxy.
  install -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/build-ca.crt"
  printf '[global]\ncert = /etc/build-ca.crt\n' >"$root/etc/pip.conf"
  echo 'cafile=/etc/build-ca.crt' >"$root/root/.npmrc"
}

# base_import NAME: makes the image from base_NAME unless the engine has it, and prints its name.
base_import() (
  image=agentflow-base-$1:$(declare -f "base_$1" | fingerprint)
  if ! docker image inspect "$image" &>/dev/null; then
    say "making $image"
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    "base_$1" "$root" >&2
    tar -C "$root" --numeric-owner -c . | docker import - "$image" >/dev/null
  fi
  echo "$image"
)
