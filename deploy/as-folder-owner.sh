#!/bin/sh
# Runs a command as the owner of the working folder, which is mounted from the host. So it can read
# that user's files, and what it writes belongs to that user. Compose cannot look the user up itself.
set -eu

[ "$(id -u)" = 0 ] || exec "$@" # the user was chosen, with `run --user`
export HOME=/tmp
exec setpriv --reuid="$(stat -c %u .)" --regid="$(stat -c %g .)" --clear-groups --no-new-privs "$@"
