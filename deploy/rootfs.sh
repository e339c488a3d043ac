#!/usr/bin/env bash
# Lays out all that the image holds: the binary, its libraries and the public certificate
# authorities. Usage: deploy/rootfs.sh BINARY DIR
set -euo pipefail

install -D "$1" "$2/byleave"
for library in $(ldd "$1" | grep -o '/[^ ]*'); do
  install -D "$library" "$2$library"
done
install -D -m 644 {,"$2"}/etc/ssl/certs/ca-certificates.crt
echo 'hosts: files dns' >"$2/etc/nsswitch.conf"
