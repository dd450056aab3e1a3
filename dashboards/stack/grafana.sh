#!/bin/sh
# Makes up the admin's password on the first start, then runs Grafana.
set -eu

file=/var/lib/grafana/admin-password
if [ ! -s "$file" ]; then
    (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' ' >"$file")
fi
GF_SECURITY_ADMIN_PASSWORD=$(cat "$file")
export GF_SECURITY_ADMIN_PASSWORD
exec "$@"
