#!/bin/sh
# Serves site.model in the current folder, and makes it on the first start. The arguments go to `warmstart serve`.
set -eu
[ -s site.model ] || warmstart init site.model ${WARMSTART_ITEMS:+--items "$WARMSTART_ITEMS"}
exec warmstart serve site.model "$@"
