#!/bin/sh
# Creates TEMPORAL_NAMESPACE at TEMPORAL_ADDRESS unless it exists.
set -eu

# The server opens its port before it answers.
for _ in $(seq 60); do
    if temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1; then
        exit 0
    fi
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 72h || true
    sleep 1
done

echo "Namespace $TEMPORAL_NAMESPACE could not be created. See: docker compose logs temporal" >&2
exit 1
